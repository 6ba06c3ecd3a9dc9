package chaos

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/terraweft/weft/internal/testkit/fakegitlab"
)

const (
	// settleFor is how long the forge may stay behind once the last fault is over.
	settleFor = time.Minute
	// planTime tells a plan that a fault killed from one that was cancelled earlier.
	planTime = 3 * time.Second
)

// storm is a run under random faults. It lasts until enough merge requests are opened and every lane has had a round.
type storm struct {
	mrs, people int
	rest        time.Duration // in one round of a lane
	oneRound    bool
}

func (s storm) run(t *testing.T, c *cluster) {
	seed, began, lanes := cmp.Or(*seedFlag, rand.Uint64()), time.Now(), c.lanes()
	t.Logf("seed %d", seed)
	c.lostWebhooks.Store(0)
	var opened, stormy atomic.Int64
	wanted := func() bool { return opened.Load() < int64(s.mrs) }

	group, ctx := errgroup.WithContext(t.Context())
	for i, lane := range lanes {
		stormy.Add(1)
		group.Go(func() error {
			defer stormy.Add(-1)
			dice := rand.New(rand.NewPCG(seed, ^uint64(i)))
			err := lane.round(ctx, c, dice, s.rest)
			for err == nil && wanted() && !s.oneRound {
				err = lane.round(ctx, c, dice, s.rest)
			}
			return err
		})
	}
	for range s.people {
		group.Go(func() error {
			for wanted() || stormy.Load() > 0 {
				p, err := c.newPerson(rand.New(rand.NewPCG(seed, uint64(opened.Add(1)))))
				if err == nil {
					err = p.work(ctx)
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	err := group.Wait()
	t.Logf("seed %d, %s\n%s", seed, time.Since(began).Round(time.Second), c.figures(lanes, began))
	defer func() {
		if t.Failed() {
			t.Log(timeline(lanes))
		}
	}()
	must(t, err)
	c.judge(t)
}

// judge checks every rule on all that has happened since it was last called. Every merge request must have ended.
func (c *cluster) judge(t *testing.T) {
	t.Helper()
	mrs := c.mrs[c.judged:]
	_ = poll(t.Context(), settleFor, func() bool { // Check says what is left
		return !slices.ContainsFunc(mrs, func(m *mr) bool { return len(CheckMR(m.evidence())) > 0 })
	})
	last, err := c.open(projects...)
	must(t, err)
	var evidence Evidence
	until(t, "the last merge request is planned, or waits", func() bool {
		evidence.Last = last.look()
		return len(last.in(waiting)) > 0 || last.all(ready, unplanned)
	})
	must(t, last.end(t.Context(), last.Close))

	evidence.Runs, evidence.Locks = c.runs(func(Run) bool { return true }), c.locks
	for _, m := range mrs {
		evidence.MRs = append(evidence.MRs, m.evidence())
	}
	for _, violation := range Check(evidence) {
		t.Error(violation)
	}
	c.judged = len(c.mrs)
}

func timeline(lanes []*lane) string {
	var text strings.Builder
	for _, lane := range lanes {
		for _, f := range lane.faults {
			fmt.Fprintf(&text, "\n%s to %s: %s of %s", f.from.Format(time.StampMilli), f.until.Format(time.StampMilli), f.kind, f.victim)
		}
	}
	return text.String()
}

func (c *cluster) figures(lanes []*lane, since time.Time) string {
	var mrs, merged, commands, unknowns int
	for _, m := range c.mrs {
		if m.opened.After(since) {
			mrs, commands, unknowns = mrs+1, commands+len(m.commands), unknowns+m.unknowns
			if m.State() == fakegitlab.Merged {
				merged++
			}
		}
	}
	count := func(step Step) int {
		return len(c.runs(func(r Run) bool { return r.Step == step && r.Start.After(since) }))
	}
	var text strings.Builder
	fmt.Fprintf(&text, "merge requests: %d, of which %d merged\ncommands: %d\nplans: %d\napplies: %d\nunknown outcomes: %d\nlost webhooks: %d\n",
		mrs, merged, commands, count(Plan), count(Apply), unknowns, c.lostWebhooks.Load())
	var faults []fault
	for _, lane := range lanes {
		var counts []string
		for _, kind := range lane.kinds {
			counts = append(counts, fmt.Sprintf("%d %s", len(slices.DeleteFunc(slices.Clone(lane.faults), func(f fault) bool { return f.kind != kind })), kind))
		}
		fmt.Fprintf(&text, "faults of %s: %s\n", lane.tier, strings.Join(counts, ", "))
		faults = append(faults, lane.faults...)
	}
	fmt.Fprintf(&text, "leader takeovers: %s\nlost plans run elsewhere: %s\nworkers have their own work roots: %t",
		summary(c.takeovers(faults)), summary(c.replans(faults)), c.ownRoots)
	return text.String()
}

func summary(spans []time.Duration) string {
	if len(spans) == 0 {
		return "none"
	}
	slices.Sort(spans)
	return fmt.Sprintf("%d, median %.1f s, longest %.1f s", len(spans), spans[len(spans)/2].Seconds(), spans[len(spans)-1].Seconds())
}

// takeovers are the times from a leader's fault to the nexl logLine. There is none if the leader came back and went on.
func (c *cluster) takeovers(faults []fault) (spans []time.Duration) {
	terms := c.terms()
	for _, f := range faults {
		next := slices.IndexFunc(terms, func(l logLine) bool { return l.Time.After(f.from) })
		if !f.onLeader || next < 0 {
			continue
		}
		began := terms[next].Time
		if !c.leaderWorked(f.until, began) {
			spans = append(spans, began.Sub(f.from))
		}
	}
	return spans
}

// leaderWorked reports whether a result was stored between two times.
func (c *cluster) leaderWorked(from, to time.Time) bool {
	return slices.ContainsFunc(c.logged("job finished"), func(l logLine) bool { return l.Time.After(from) && l.Time.Before(to) })
}

// replans are the times from a worker's death in a plan to the next start of that plan.
func (c *cluster) replans(faults []fault) (spans []time.Duration) {
	plans := c.runs(func(r Run) bool { return r.Step == Plan })
	for _, f := range faults {
		for i, lost := range plans {
			if f.kind != kill || lost.Worker != f.victim || !lost.End.IsZero() || f.from.Sub(lost.Start).Abs() > planTime {
				continue
			}
			if next := slices.IndexFunc(plans[i+1:], func(r Run) bool { return r.MR == lost.MR && r.Project == lost.Project }); next >= 0 {
				spans = append(spans, plans[i+1+next].Start.Sub(f.from))
			}
		}
	}
	return spans
}
