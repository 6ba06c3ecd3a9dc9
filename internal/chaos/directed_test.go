package chaos

import (
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/terraweft/weft/internal/testkit"
	"github.com/terraweft/weft/internal/testkit/fakegitlab"
)

func leaderKilled(t *testing.T, c *cluster) {
	leader := c.leader()
	c.applyAcrossTakeover(t, leader.Kill, leader.start)
}

func leaderFrozen(t *testing.T, c *cluster) {
	leader := c.leader()
	c.applyAcrossTakeover(t, leader.freeze, leader.thaw)
}

// applyAcrossTakeover harms the leader during an apply, and heals it once the standby has answered.
func (c *cluster) applyAcrossTakeover(t *testing.T, harm, heal func() error) {
	m, old := c.ready(t, "app"), c.leader()
	release := c.hold(t, Apply)
	must(t, m.say("weft apply"))
	m.started(t, Apply)
	must(t, harm())
	release()
	m.answers(t, "✅ Applied")
	if c.leader() == old {
		t.Errorf("%s still leads", old.Name)
	}
	must(t, heal())
	m.seeThrough(t)
	m.appliedTimes(t, 1)
	c.judge(t)
}

func workerCutOff(t *testing.T, c *cluster) {
	m := c.ready(t, "db")
	release := c.hold(t, Apply)
	must(t, m.say("weft apply"))
	worker := c.worker(m.started(t, Apply).Worker)
	must(t, worker.cut())
	behind, err := c.open("db")
	must(t, err)
	m.answers(t, "outcome unknown")

	release()
	until(t, "Terraform finishes without NATS", func() bool { return !m.started(t, Apply).End.IsZero() })
	m.reaches(t, unknown)
	behind.reaches(t, waiting)
	if plans := c.runs(behind.did(Plan)); len(plans) > 0 {
		t.Errorf("the project was planned meanwhile: %v", plans)
	}

	must(t, worker.mend())
	m.reaches(t, applied)
	until(t, "the answer has the true result", func() bool { return strings.Contains(m.answer(m.commands[0]), "✅ Applied") })
	m.seeThrough(t)
	m.appliedTimes(t, 1)
	behind.seeThrough(t)
	c.judge(t)
}

func natsDown(t *testing.T, c *cluster) {
	m := c.ready(t, "dns")
	must(t, c.nats.Kill())
	err := m.write(m.newCommand("weft apply"))
	if refusal, ok := errors.AsType[*fakegitlab.DeliveryError](err); !ok || refusal.Status != http.StatusServiceUnavailable {
		t.Errorf("the webhook got %v, want 503", err)
	}
	must(t, c.nats.Start())
	m.answers(t, "✅ Applied")
	m.seeThrough(t)
	m.appliedTimes(t, 1)
	c.judge(t)
}

// natsLost restarts no process of Weft's.
func natsLost(t *testing.T, c *cluster) {
	m := c.ready(t, "cache", "queue")
	must(t, m.ask(t.Context(), "weft apply -d cache"))
	terms := len(c.terms())
	must(t, c.nats.Wipe())
	must(t, c.nats.Start())
	until(t, "a dispatcher leads again", func() bool { return len(c.terms()) > terms })

	must(t, m.ask(t.Context(), "weft apply"))
	m.answers(t, "Nothing was applied")
	must(t, m.ask(t.Context(), "weft plan"))
	m.seeThrough(t)
	m.appliedTimes(t, 2)
	c.judge(t)
}

// schedule is a series of faults that only one of Weft's guards stands against. It asserts nothing: the checks do.
type schedule func(*testing.T, *cluster)

// outcome runs a schedule, and returns what the checks find in Terraform's runs.
func (c *cluster) outcome(t *testing.T, s schedule) []Violation {
	t.Helper()
	began := time.Now()
	s(t, c)
	runs := c.runs(func(r Run) bool { return r.Start.After(began) })
	locks := slices.DeleteFunc(slices.Clone(c.locks), func(e LockEvent) bool { return e.From.Before(began) })
	return slices.Concat(CheckApplies(runs), CheckLocks(runs, locks))
}

func (c *cluster) survives(t *testing.T, s schedule) {
	t.Helper()
	for _, violation := range c.outcome(t, s) {
		t.Error(violation)
	}
}

// restoredBeforeApply uses the commands of docs/reliability.md to bring back a spent plan as ready, and applies it.
func restoredBeforeApply(t *testing.T, c *cluster) {
	m, backup := c.ready(t, "network"), filepath.Join(t.TempDir(), "backup")
	c.withoutDispatchers(t, func() { must(t, c.natsCLI(t, "backup", "account", "--force", "--no-consumers", backup)) })
	must(t, m.ask(t.Context(), "weft apply"))
	m.answers(t, "✅ Applied")

	c.withoutDispatchers(t, func() { c.restore(t, backup) })
	must(t, m.ask(t.Context(), "weft apply"))
	// Without the backup there would be no plan to refuse, and the schedule would show nothing.
	must(t, m.await(t.Context(), "a worker takes the restored plan", func() bool { return len(c.runs(m.did(Prepare))) > 1 }))
	must(t, m.await(t.Context(), "that apply is over", func() bool { m.look(); return m.all(unplanned, applied) }))
	must(t, m.ask(t.Context(), "weft plan"))
	m.seeThrough(t)
}

// restore starts over, as the manual says, if the CLI reaches a node before it is ready for a stream.
func (c *cluster) restore(t *testing.T, backup string) {
	t.Helper()
	const tries = 5
	var err error
	for range tries {
		must(t, c.nats.Wipe())
		must(t, c.nats.Start())
		if err = c.natsCLI(t, "backup", "restore", "account", backup); err == nil || !strings.Contains(err.Error(), "no responders") {
			break
		}
	}
	must(t, err)
}

func (c *cluster) withoutDispatchers(t *testing.T, work func()) {
	t.Helper()
	for _, d := range c.dispatchers {
		must(t, d.Stop())
	}
	work()
	for _, d := range c.dispatchers {
		must(t, d.start())
	}
}

func (c *cluster) natsCLI(t *testing.T, args ...string) error {
	t.Helper()
	cmd := exec.Command(testkit.Tool(t, "nats"), args...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "NATS_URL=nats://" + c.nats[0].Address}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("nats %s: %w\n%s", strings.Join(args, " "), err, out)
	}
	return nil
}

// answers waits for the answer to the latest command, which must have the text.
func (m *mr) answers(t *testing.T, text string) {
	t.Helper()
	must(t, m.ask(t.Context()))
	if answer := m.answer(m.commands[len(m.commands)-1]); !strings.Contains(answer, text) {
		t.Fatalf("%q is missing from:\n%s", text, answer)
	}
}

func (m *mr) appliedTimes(t *testing.T, want int) {
	t.Helper()
	if runs := m.c.runs(m.did(Apply)); len(runs) != want {
		t.Errorf("want %d applies, got %v", want, runs)
	}
}
