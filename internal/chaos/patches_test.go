package chaos

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terraweft/weft/internal/testkit"
)

// patch replaces text that a source file has exactly once.
type patch struct{ file, from, to string }

const (
	callsFile  = "dispatcher/internal/leader/calls.go"
	claimsFile = "dispatcher/internal/runs/claims.go"
)

// grantToAnyone names the bundle even for a job that is over, so that the marker still has its key.
const grantToAnyone = `func (m *Machine) Anyone(t Ticket) (Grant, protocol.Verdict) {
	j := m.jobs[t.Job]
	grant := m.grant(j)
	grant.Spec.Bundle = j.run.mr.plans[j.Project].Result.Bundle
	return grant, protocol.VerdictOK
}
`

// noStartCheck lets any worker start, whatever has become of its claim and its lock.
var noStartCheck = []patch{
	{claimsFile, "// Renew keeps", grantToAnyone + "// Renew keeps"},
	{callsFile, "ask := (*runs.Machine).Renew\n", "ask := (*runs.Machine).Renew\nif call == protocol.CallStart { ask = (*runs.Machine).Anyone }\n"},
	{callsFile, "verdict = m.Start(ticket, seen)", "m.Start(ticket, seen); verdict = protocol.VerdictOK"},
}

// noMarker neither writes nor reads the marker of a spent plan.
var noMarker = []patch{{callsFile, "markSpent(ctx, c.Objects, ticket.Attempt, spec)", "true, error(nil)"}}

// overlay writes patched copies of the sources, and returns a file for go build -overlay.
func overlay(t *testing.T, patches []patch) string {
	t.Helper()
	root, err := testkit.Root()
	must(t, err)
	dir, copies := t.TempDir(), map[string]string{}
	for _, p := range patches {
		original := filepath.Join(root, p.file)
		source := original
		if patched, ok := copies[original]; ok {
			source = patched
		}
		text, err := os.ReadFile(source)
		must(t, err)
		if n := strings.Count(string(text), p.from); n != 1 {
			t.Fatalf("%s has %q %d times: bring the patch up to date", p.file, p.from, n)
		}
		copies[original] = filepath.Join(dir, filepath.Base(p.file))
		must(t, os.WriteFile(copies[original], []byte(strings.Replace(string(text), p.from, p.to, 1)), 0o600))
	}
	data, err := json.Marshal(map[string]map[string]string{"Replace": copies})
	must(t, err)
	file := filepath.Join(dir, "overlay.json")
	must(t, os.WriteFile(file, data, 0o600))
	return file
}

// Only make chaos builds the mutants, so this tells sooner that the sources have moved on.
func TestPatchesFitTheSources(t *testing.T) {
	overlay(t, noStartCheck)
	overlay(t, noMarker)
}
