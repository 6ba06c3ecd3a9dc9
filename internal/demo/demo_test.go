package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terraweft/weft/internal/testkit/fleet"
)

// runDemo also checks that the demo leaves no file behind.
func runDemo(t *testing.T, binary string) (output string, err error) {
	t.Helper()
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	var out strings.Builder
	err = run(t.Context(), binary, &out)
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("the demo left %v behind (%v)", left, err)
	}
	return out.String(), err
}

func TestDemoShowsPlanApplyAndMerge(t *testing.T) {
	binary, err := fleet.Build(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	output, err := runDemo(t, binary)
	if err != nil {
		t.Fatalf("%s\n%v", output, err)
	}
	rest := output
	for _, want := range []string{"### Plan for", "module.web.random_pet.replica[1]", "reviewer comments", "2 applied", "### Merged", "Done."} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("%q is missing, or out of order, in:\n%s", want, output)
		}
	}
	if strings.Contains(output, "live/dns") {
		t.Errorf("a project that did not change was planned:\n%s", output)
	}
}

func TestDemoFailsWithTheLogs(t *testing.T) {
	broken := filepath.Join(t.TempDir(), "weft")
	if err := os.WriteFile(broken, []byte("#!/bin/sh\necho the disk is full >&2\nexit 1\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	if _, err := runDemo(t, broken); err == nil || !strings.Contains(err.Error(), "the disk is full") {
		t.Fatalf("the demo ended with %v, want an error with the dispatcher's log", err)
	}
}
