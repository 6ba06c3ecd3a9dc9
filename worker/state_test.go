package worker_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/terraweft/weft/protocol"
	"github.com/terraweft/weft/worker"
)

// stateServer is Terraform's http backend. It never takes a state.
type stateServer struct {
	mu   sync.Mutex
	lock string
}

func (s *stateServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case r.Method == "LOCK" && s.lock != "":
		http.Error(w, s.lock, http.StatusLocked)
	case r.Method == "LOCK":
		info, _ := io.ReadAll(r.Body)
		s.lock = string(info)
	case r.Method == "UNLOCK":
		s.lock = ""
	case r.Method == http.MethodGet:
		w.WriteHeader(http.StatusNotFound)
	default:
		w.WriteHeader(http.StatusForbidden)
	}
}

func (s *stateServer) swapLock(lock string) (before string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before, s.lock = s.lock, lock
	return before
}

// newBackendFleet has a project in a, which is a unit too. Its apply runs the file OUT/script.
func newBackendFleet(t *testing.T) (*fleet, *stateServer) {
	states := &stateServer{}
	server := httptest.NewServer(states)
	t.Cleanup(server.Close)
	f := newUnitFleet(t, map[string]string{"a/terragrunt.hcl": `terraform { source = "./" }`, "a/main.tf": fmt.Sprintf(`terraform {
  backend "http" {
    address        = %[1]q
    lock_address   = %[1]q
    unlock_address = %[1]q
  }
}
resource "terraform_data" "it" {
  input = sensitive(upper("hidden"))
  provisioner "local-exec" { command = ". OUT/script" }
}
`, server.URL)})
	f.write("script", "")
	return f, states
}

// planned returns two plans of a: by Terraform, and through Terragrunt.
func (f *fleet) planned() (plain, unit *job) {
	plain, unit = f.job(protocol.JobPlan, "a"), f.unitJob(protocol.JobPlan, "a")
	f.run(plain, protocol.Succeeded)
	f.run(unit, protocol.Succeeded)
	return plain, unit
}

func TestBackendThatIsLockedOrRefusesTheState(t *testing.T) {
	f, states := newBackendFleet(t)
	data := t.TempDir()
	f.worker("a", func(c *worker.Config) { c.DataDir = data })
	plain, unit := f.planned()
	const scripted = "terraform apply $PLANFILE"

	f.subtest("a left-over lock is named and cleared", func(t *testing.T) {
		const lock = `{"ID":"left-over","Who":"author@host","Created":"2026-01-02T03:04:05Z"}`
		states.swapLock(lock)
		imported := f.job(protocol.JobImport, "a")
		imported.spec.Operands = []string{"terraform_data.it", "id"}
		for _, j := range []*job{f.applyOf(plain), f.applyOf(plain).with(f.sh(scripted)), imported} {
			if result := f.run(j, protocol.Failed); result.StateLock == nil || result.StateLock.ID != "left-over" {
				t.Errorf("the lock is %+v in: %s", result.StateLock, result.Error)
			}
		}
		for _, tool := range []protocol.Tool{{}, {Terragrunt: true, Distribution: protocol.OpenTofu}} {
			states.swapLock(lock)
			unlock := f.job(protocol.JobForceUnlock, "a")
			unlock.spec.Tool, unlock.spec.Operands = tool, []string{"left-over"}
			contains(t, f.run(unlock, protocol.Succeeded).Excerpt, "successfully unlocked")
			if left := states.swapLock(""); left != "" || unlock.calls[protocol.CallStart] != 0 {
				t.Errorf("the lock is %q after the calls %v", left, unlock.calls)
			}
		}
	})
	rescues := func(t *testing.T, j *job) {
		result := f.run(j, protocol.Failed)
		lacks(t, fmt.Sprint(result)+f.artifact(j, protocol.ArtifactLog), "HIDDEN")
		if !result.Rescued {
			t.Fatalf("nothing was rescued: %s", result.Error)
		}
		var state struct{ Resources []struct{ Name string } }
		text := f.artifact(j, protocol.ArtifactErroredState)
		if err := json.Unmarshal([]byte(text), &state); err != nil || len(state.Resources) != 1 {
			t.Errorf("the state gives %v: %s", err, text)
		}
	}
	f.subtest("errored.tfstate is uploaded from Terragrunt's cache", func(t *testing.T) {
		const printsAnother = `printf '{\n  "version": 4,\n  "terraform_version": "1.5.0"\n}\n'`
		rescues(t, f.applyOf(unit).with(f.sh(printsAnother), builtIn(protocol.StepApply)))
	})
	f.subtest("a printed state is uploaded and never shown", func(t *testing.T) {
		f.write("script", "mkdir errored.tfstate")
		rescues(t, f.applyOf(plain))
		rescues(t, f.applyOf(plain).with(f.sh(scripted)))
		rescues(t, f.applyOf(unit).with(f.sh("terragrunt apply $PLANFILE")))
	})
	f.subtest("the disk keeps only a state that has no other copy", func(t *testing.T) {
		f.storeStatus.Store(http.StatusForbidden)
		result := f.run(f.stateChange("echo unsaved >errored.tfstate"), protocol.Failed)
		kept, err := filepath.Glob(filepath.Join(data, "rescued", "*"))
		if check(t, err); len(kept) != 1 || result.Rescued || !strings.HasSuffix(result.Error, kept[0]) {
			t.Fatalf("the disk has %v, and the result is %+v", kept, result)
		}
		state, err := os.ReadFile(kept[0])
		check(t, err)
		contains(t, string(state), "unsaved")
	})
}

func (f *fleet) interruptAtGate(j *job) {
	check(f.t, os.RemoveAll(filepath.Join(f.out, "waiting")))
	f.queue(j, protocol.LaneUrgent)
	f.awaitGate()
	f.locked(func() {
		j.interrupt = true
		f.nudge(protocol.Nudge{Revoked: []protocol.AttemptID{j.attempt, j.attempt}})
	})
}

func TestInterruptLetsTerraformSaveItsStateAndRunsNoFurtherStep(t *testing.T) {
	f := newUnitFleet(t, map[string]string{"a/terragrunt.hcl": "", "a/main.tf": project("timestamp()", gate)})
	f.worker("a")
	plain, unit := f.planned()
	after := f.sh("echo ran >OUT/after")
	for name, j := range map[string]*job{
		"built in":               f.applyOf(plain).with(builtIn(protocol.StepApply), after),
		"through Terragrunt":     f.applyOf(unit).with(builtIn(protocol.StepApply), after),
		"in a shell":             f.applyOf(plain).with(f.sh("terraform apply $PLANFILE; true"), after),
		"Terragrunt, in a shell": f.applyOf(unit).with(f.sh("terragrunt apply $PLANFILE; true"), after),
	} {
		check(t, os.RemoveAll(filepath.Join(f.out, "state")))
		f.interruptAtGate(j)
		contains(t, f.ends(j, protocol.Failed).Error, "interrupted by cancel --force")
		log := f.artifact(j, protocol.ArtifactLog)
		if strings.Contains(log, "Two interrupts") || !strings.Contains(f.read("state"), "tainted") || f.read("after") != "" {
			t.Errorf("%s: the state is %q, and the log:\n%s", name, f.read("state"), log)
		}
	}

	// A program that finishes its work has succeeded, unless a step is left.
	const finishes = "trap 'echo INT >>OUT/signals' INT; echo $$ >OUT/waiting; until [ -e OUT/signals ]; do sleep 0.05; done; sleep 0.3"
	last := f.stateChange(finishes)
	f.interruptAtGate(last)
	if f.ends(last, protocol.Succeeded); f.read("signals") != "INT\n" {
		t.Errorf("the signals were %q", f.read("signals"))
	}
	check(t, os.Remove(filepath.Join(f.out, "signals")))
	first := f.stateChange(finishes, "true")
	f.interruptAtGate(first)
	contains(t, f.ends(first, protocol.Failed).Error, "step 2", "not run")
}
