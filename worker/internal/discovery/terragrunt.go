package discovery

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/terraweft/weft/worker/internal/excerpt"
	"github.com/terraweft/weft/worker/internal/graph"
)

const (
	terragruntTimeout = 3 * time.Minute
	maxAnswer         = 16 << 20 // bytes
	maxComplaint      = 1 << 10  // bytes
)

// AskTerragrunt gets the answer for graph.Options.Terragrunt. Run starts the program at the tree's root.
func AskTerragrunt(ctx context.Context, run func(ctx context.Context, stdout, stderr io.Writer, args ...string) error) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, terragruntTimeout, fmt.Errorf("it took longer than %s", terragruntTimeout))
	defer cancel()
	stdout, stderr := &excerpt.Tail{Limit: maxAnswer}, &excerpt.Tail{Limit: maxComplaint}
	err := run(ctx, stdout, stderr, graph.FindArgs()...)
	answer, omitted := stdout.Text()
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		complaint, _ := stderr.Text()
		return nil, fmt.Errorf("%w%s", err, strings.TrimRight("\n"+complaint, "\n"))
	case omitted > 0:
		return nil, fmt.Errorf("its answer passes the limit of %d MiB", maxAnswer>>20)
	}
	return []byte(answer), nil
}
