package chaos

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

// begin notes the start of $step, and waits while a test holds it.
const begin = `echo "start $(date +%s%N) $$ $step $worker $MR ${PWD##*/} $hash" >>"$dir/journal"
while [ -e "$dir/$step.held" ]; do sleep 0.1; done
`

const end = `echo "end $(date +%s%N) $$" >>"$dir/journal"
`

var scripts = map[string]string{
	"prepare": "step=prepare MR=$PULL_NUM\n" + begin + end + "echo $MR\n",
	"terraform": `case $1 in
plan) ;;
apply) for file; do :; done; hash=$(sha256sum <"$file") ;;
*) exec "$terraform" "$@" ;;
esac
step=$1 hash=${hash%% *}
` + begin + `"$terraform" "$@"
status=$?
` + end + "exit $status\n",
}

// journal is the record of what really ran, which scripts on the workers' PATH keep.
type journal struct{ dir string }

func (j *journal) install(bin, worker, terraform string) error {
	err := os.MkdirAll(bin, 0o755)
	for name, script := range scripts {
		head := fmt.Sprintf("#!/bin/sh\ndir='%s' worker='%s' terraform='%s' hash=-\n", j.dir, worker, terraform)
		err = errors.Join(err, os.WriteFile(filepath.Join(bin, name), []byte(head+script), 0o755))
	}
	return err
}

func (j *journal) text() string {
	text, _ := os.ReadFile(filepath.Join(j.dir, "journal")) // there is none before the first plan
	return string(text)
}

// runs returns those that match. Only a fault in the scripts above makes the journal unreadable.
func (j *journal) runs(match func(Run) bool) []Run {
	runs, err := ParseRuns(j.text())
	if err != nil {
		panic(err)
	}
	return slices.DeleteFunc(runs, func(r Run) bool { return !match(r) })
}

// hold makes a step wait at its start, on every worker.
func (j *journal) hold(t *testing.T, step Step) (release func()) {
	t.Helper()
	file := filepath.Join(j.dir, string(step)+".held")
	must(t, os.WriteFile(file, nil, 0o600))
	release = func() { _ = os.Remove(file) }
	t.Cleanup(release)
	return release
}

func alive(r Run) bool { return r.End.IsZero() && syscall.Kill(r.PID, 0) == nil }
