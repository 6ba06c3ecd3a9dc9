package planpolicy

import (
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/terraweft/weft/protocol"
)

const defaultNamespace = "main"

// request is what one policy_check step asks for, in conftest's flags.
type request struct {
	namespaces    []string
	allNamespaces bool
	data          []string
	failOnWarn    bool
}

func (r request) covers(namespace string) bool {
	return r.allNamespaces || slices.Contains(r.namespaces, namespace)
}

// requestsOf returns at least one request, since leaving the step out does not switch the policies off.
func requestsOf(steps []protocol.Step) ([]request, error) {
	var requests []request
	for _, step := range steps {
		if step.Kind != protocol.StepPolicyCheck {
			continue
		}
		next, err := parseArgs(step.ExtraArgs)
		if err != nil {
			return nil, fmt.Errorf("the policy_check step's extra_args: %w", err)
		}
		if !slices.ContainsFunc(requests, func(r request) bool { return reflect.DeepEqual(r, next) }) {
			requests = append(requests, next)
		}
	}
	switch {
	case len(requests) == 0:
		return []request{{namespaces: []string{defaultNamespace}}}, nil
	case len(requests) > maxRequests:
		return nil, fmt.Errorf("there are more than %d different policy_check steps; join them", maxRequests)
	}
	return requests, nil
}

func parseArgs(args []string) (r request, err error) {
	flags := pflag.NewFlagSet("conftest", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringSliceVarP(&r.namespaces, "namespace", "n", []string{defaultNamespace}, "")
	flags.BoolVar(&r.allNamespaces, "all-namespaces", false, "")
	flags.StringSliceVarP(&r.data, "data", "d", nil, "")
	flags.BoolVar(&r.failOnWarn, "fail-on-warn", false, "")
	// These shape only what conftest prints, and its exit status, which Atlantis does not go by.
	flags.StringP("output", "o", "", "")
	for _, name := range []string{"no-color", "no-fail", "quiet", "trace", "suppress-exceptions", "junit-hide-message", "show-builtin-errors"} {
		flags.Bool(name, false, "")
	}

	const advice = "Weft evaluates policies itself, and takes --namespace, --all-namespaces, --data and --fail-on-warn"
	if err := flags.Parse(args); err != nil {
		return r, fmt.Errorf("%w; %s", err, advice)
	}
	if flags.NArg() > 0 {
		return r, fmt.Errorf("%q is not a flag; %s", flags.Arg(0), advice)
	}
	for _, value := range slices.Concat(r.namespaces, r.data) {
		if strings.Contains(value, "$") {
			return r, fmt.Errorf("%q has a variable, and the dispatcher does not have the job's; write out its value", value)
		}
	}
	for _, path := range r.data {
		if !filepath.IsAbs(path) {
			return r, fmt.Errorf("--data %q is not an absolute path; data is read on the dispatcher's host, not from the repository", path)
		}
	}
	return r, nil
}
