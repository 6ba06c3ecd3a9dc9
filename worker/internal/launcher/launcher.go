// Package launcher runs a program for a job. Weft starts its own binary again
// as the launcher, which starts the program in a process group of its own and
// under the job's uid, and stays until nothing that it started is left. So one place
// decides how a job's programs start and stop, even where a library starts them.
package launcher

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/terraweft/weft/worker/internal/isolation"
)

const (
	orderVariable = "WEFT_LAUNCH"
	// envPrefix hides the program's variables from terraform-exec, which refuses
	// some, and from the launcher itself, on which they must have no effect.
	envPrefix = "WEFT_LAUNCH_ENV_"
)

// Order tells the launcher what to run. The program gets the launcher's
// arguments, folder and outputs, and the launcher ends with its exit code.
type Order struct {
	// Program is a path: the launcher has no PATH to search.
	Program string `json:"program"`
	// Env is the program's environment.
	Env map[string]string `json:"-"`
	// Extra arguments go before the last Operands arguments.
	Extra    []string `json:"extra,omitempty"`
	Operands int      `json:"operands,omitempty"`
	// Version, if set, is the launcher's own answer to `version -json`.
	Version string `json:"version,omitempty"`
	// Protected is for an apply: SIGKILL never follows SIGINT, and the program
	// runs to its end even if the worker dies.
	Protected bool `json:"protected,omitempty"`
	// Bounded is for a reader that holds whole lines and all of stderr: the launcher cuts both.
	Bounded bool `json:"bounded,omitempty"`
}

// Environ returns the environment in which the binary at Path carries out the
// order, as ctx's user. SIGINT to that process stops the program. Never kill it instead.
func (o Order) Environ(ctx context.Context) (map[string]string, error) {
	t := terms{Order: o}
	t.Hold, _ = ctx.Value(holdKey{}).(string)
	if user := isolation.From(ctx); user != nil {
		t.UID, t.Busy = user.ID, user.Busy
	}
	if o.Protected {
		t.Guard, _ = ctx.Value(guardKey{}).(Guard)
	}
	return t.environ()
}

func (t terms) environ() (map[string]string, error) {
	order, err := json.Marshal(t)
	if err != nil {
		return nil, fmt.Errorf("encode the launcher's order: %w", err)
	}
	env := map[string]string{orderVariable: string(order)}
	for name, value := range t.Env {
		env[envPrefix+name] = value
	}
	return env, nil
}

// Run runs the program in dir and waits for it. The end of ctx stops it.
func (o Order) Run(ctx context.Context, dir string, stdout, stderr io.Writer, args ...string) error {
	path, err := Path()
	if err != nil {
		return err
	}
	env, err := o.Environ(ctx)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, stdout, stderr
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.SysProcAttr = ownGroup(true)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	// To Linux, the end of the thread that started a process is its parent's death.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return cmd.Run()
}

// programEnviron is the order's Env on top of what terraform-exec has added.
func programEnviron() []string {
	added, ordered := []string{}, []string{}
	for _, entry := range os.Environ() {
		if entry, ok := strings.CutPrefix(entry, envPrefix); ok {
			ordered = append(ordered, entry)
		} else if !strings.HasPrefix(entry, orderVariable+"=") {
			added = append(added, entry)
		}
	}
	return append(added, ordered...)
}
