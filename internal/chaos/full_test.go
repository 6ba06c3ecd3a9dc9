//go:build chaos

package chaos

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/terraweft/weft/internal/testkit"
	"github.com/terraweft/weft/internal/testkit/fleet"
	"github.com/terraweft/weft/protocol"
)

var mrsFlag = flag.Int("mrs", 200, "least number of merge requests in the full run")

func TestFullRun(t *testing.T) {
	storm{mrs: *mrsFlag, people: 10, rest: 3 * time.Minute}.run(t, realCluster(t))
}

// TestMutants shows that the checks can fail, and which guard stands against which fault.
func TestMutants(t *testing.T) {
	type trial struct {
		name     string
		schedule schedule
		broken   []Rule
	}
	unlocked := func(broken ...Rule) trial { return trial{"woken after an unlock", wokenAfterUnlock, broken} }
	elsewhere := func(broken ...Rule) trial { return trial{"woken after an apply elsewhere", wokenAfterApply, broken} }
	restored := func(broken ...Rule) trial {
		return trial{"restored from before the apply", restoredBeforeApply, broken}
	}
	for _, build := range []struct {
		name    string
		patches []patch
		trials  []trial
	}{
		{"as it is", nil, []trial{unlocked(), elsewhere(), restored()}},
		{"no start check", noStartCheck, []trial{elsewhere( /* the marker stands in */ ), unlocked(OneHolder)}},
		{"no marker", noMarker, []trial{elsewhere( /* the start check stands in */ ), restored(AppliedOnce)}},
		{"neither", slices.Concat(noStartCheck, noMarker), []trial{elsewhere(AppliedOnce)}},
	} {
		t.Run(build.name, func(t *testing.T) {
			t.Parallel()
			program, err := fleet.Build(t.TempDir(), "-overlay", overlay(t, build.patches))
			must(t, err)
			c := newCluster(t, program, testkit.S3(t))
			for _, trial := range build.trials {
				found := c.outcome(t, trial.schedule)
				t.Logf("%s: %d violations %v", trial.name, len(found), found)
				if !slices.Equal(rulesOf(found), trial.broken) {
					t.Errorf("%s: want to see broken: %q", trial.name, trial.broken)
				}
			}
		})
	}
}

// frozenBeforeStart has a worker ask to start the apply, unheard, and freezes it. Once woken, it asks again.
func (m *mr) frozenBeforeStart(t *testing.T) (wake func()) {
	t.Helper()
	if !m.c.ownRoots {
		t.Fatal("a frozen worker would keep the others out of a shared work root: allow `unshare --map-root-user --mount`")
	}
	release := m.c.hold(t, Prepare)
	must(t, m.say("weft apply"))
	worker := m.c.worker(m.started(t, Prepare).Worker)
	must(t, worker.cut())
	release()
	until(t, "the worker asks to start", func() bool { return worker.links[0].Dropped(worker.Name + "." + string(protocol.CallStart)) })
	must(t, worker.freeze())
	return func() {
		must(t, sequence(worker.mend, worker.thaw)())
		until(t, "the woken worker is done with the job", func() bool {
			status, err := fleet.Get(worker.URL + "/status")
			return err == nil && strings.Contains(status, `"in_progress_operations":0`)
		})
	}
}

func wokenAfterApply(t *testing.T, c *cluster) {
	m := c.ready(t, "app")
	wake := m.frozenBeforeStart(t)
	m.answers(t, "✅ Applied")
	wake()
	m.seeThrough(t)
}

func wokenAfterUnlock(t *testing.T, c *cluster) {
	m := c.ready(t, "db")
	wake := m.frozenBeforeStart(t)
	must(t, m.giveUp(t.Context(), "weft unlock", "db"))
	next := c.ready(t, "db")
	wake()
	must(t, next.end(t.Context(), next.Close))
	must(t, m.end(t.Context(), m.Close))
}
