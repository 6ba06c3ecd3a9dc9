package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/terraweft/weft/internal/testkit"
)

// step is a Terraform command that tests can count and hold.
type step string

const (
	plan  step = "plan"
	apply step = "apply"
)

// watchTerraform puts a script before the real Terraform. For a plan or an
// apply, it notes the project's folder and its own process id, and waits while the step is held.
func (w *world) watchTerraform() {
	w.t.Helper()
	script := fmt.Sprintf(`#!/bin/sh
out='%s'
case $1 in plan | apply)
	echo "${PWD##*/} $$" >>"$out/$1.started"
	while [ -e "$out/$1.held" ]; do sleep 0.2; done
esac
exec '%s' "$@"
`, w.out, testkit.Tool(w.t, "terraform"))
	w.must(os.WriteFile(filepath.Join(w.Bin, "terraform"), []byte(script), 0o755))
}

// hold makes a step wait at its start, until release is called.
func (w *world) hold(s step) (release func()) {
	w.t.Helper()
	file := filepath.Join(w.out, string(s)+".held")
	w.must(os.WriteFile(file, nil, 0o644))
	return func() { w.must(os.Remove(file)) }
}

// start is one start of a step.
type start struct {
	project string // the last part of its folder
	pid     int
}

func (s start) ended() bool { return syscall.Kill(s.pid, 0) != nil }

// starts lists the starts of a step, oldest first.
func (w *world) starts(s step) []start {
	w.t.Helper()
	var starts []start
	for line := range strings.Lines(w.read(string(s) + ".started")) {
		var one start
		_, err := fmt.Sscan(line, &one.project, &one.pid)
		w.must(err)
		starts = append(starts, one)
	}
	return starts
}

func (w *world) forgetStarts() {
	w.t.Helper()
	for _, s := range []step{plan, apply} {
		w.must(os.RemoveAll(filepath.Join(w.out, string(s)+".started")))
	}
}

// started waits until a step has started n times, and returns the nth start.
func (w *world) started(s step, n int) start {
	w.t.Helper()
	w.until(fmt.Sprintf("terraform %s has started %d times", s, n), func() bool { return len(w.starts(s)) >= n })
	return w.starts(s)[n-1]
}

// ran checks that a step has started in just these projects, as often as each is named, in any order.
func (w *world) ran(s step, want ...string) {
	w.t.Helper()
	var got []string
	for _, one := range w.starts(s) {
		got = append(got, one.project)
	}
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		w.t.Fatalf("terraform %s ran in %q, want %q", s, got, want)
	}
}

// read returns a file of the out folder, or "" if there is none.
func (w *world) read(name string) string {
	w.t.Helper()
	content, err := os.ReadFile(filepath.Join(w.out, name))
	if !errors.Is(err, fs.ErrNotExist) {
		w.must(err)
	}
	return string(content)
}

// state is a project's Terraform state in the default workspace, or "".
func (w *world) state(project string) string {
	w.t.Helper()
	return w.read(project + ".tfstate")
}

// backend keeps a project's state in the out folder.
func (w *world) backend(project string) string {
	return fmt.Sprintf(`terraform {
  backend "local" {
    path          = "%[1]s.tfstate"
    workspace_dir = "%[1]s.workspaces"
  }
}
`, filepath.Join(w.out, project))
}

// project is a main.tf that needs no provider, with one resource that holds the value.
func (w *world) project(name, value string) string {
	return w.backend(name) + resource("main", value)
}

// projects is a folder for each name, whose resource holds NAME-VALUE.
func (w *world) projects(value string, names ...string) files {
	content := files{}
	for _, name := range names {
		content[name+"/main.tf"] = w.project(name, name+"-"+value)
	}
	return content
}

// resource is one that holds the value, in which Terraform expands ${...}.
func resource(name, value string) string {
	return fmt.Sprintf("resource \"terraform_data\" %q {\n  input = %q\n}\n", name, value)
}

func numbered(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("p%02d", i+1)
	}
	return names
}
