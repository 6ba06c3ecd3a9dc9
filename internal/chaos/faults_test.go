package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/terraweft/weft/internal/testkit/fleet"
)

type faultKind string

const (
	kill   faultKind = "SIGKILL"
	freeze faultKind = "SIGSTOP"
	cut    faultKind = "cut link"
)

var faultKinds = []faultKind{kill, freeze, cut}

// fault is one that was caused.
type fault struct {
	kind        faultKind
	victim      string
	from, until time.Time
	onLeader    bool
}

// lane causes one fault at a time in one tier, so that two NATS nodes are never down together.
type lane struct {
	tier  string
	kinds []faultKind
	aim   func(context.Context, *rand.Rand) *member
	// A fault lasts up to short or, every other time, long: past the time after which Weft gives the victim up.
	short, long time.Duration

	faults []fault
}

func (c *cluster) lanes() []*lane {
	s3 := &member{Process: &fleet.Process{Name: "s3"}, links: []*fleet.Link{c.s3}}
	return []*lane{
		{tier: "workers", kinds: faultKinds, aim: c.busyWorker, short: 4 * time.Second, long: 25 * time.Second},
		{tier: "dispatchers", kinds: faultKinds, aim: c.likelyLeader, short: 4 * time.Second, long: 14 * time.Second},
		{tier: "NATS", kinds: faultKinds, aim: func(_ context.Context, dice *rand.Rand) *member { return pick(dice, c.nodes) }, short: 4 * time.Second, long: 10 * time.Second},
		{tier: "S3", kinds: []faultKind{cut}, aim: func(context.Context, *rand.Rand) *member { return s3 }, short: 2 * time.Second, long: 5 * time.Second},
	}
}

func pick[T any](dice *rand.Rand, among []T) T { return among[dice.IntN(len(among))] }

// busyWorker waits a little for one that runs a step, since most instants find a worker idle.
func (c *cluster) busyWorker(ctx context.Context, dice *rand.Rand) *member {
	victim, step := pick(dice, c.workers), pick(dice, []Step{Plan, Apply})
	_ = poll(ctx, 10*time.Second, func() bool {
		running := c.runs(func(r Run) bool { return r.Step == step && alive(r) })
		if len(running) > 0 {
			victim = c.worker(running[0].Worker)
		}
		return len(running) > 0
	})
	return victim
}

func (c *cluster) likelyLeader(_ context.Context, dice *rand.Rand) *member {
	if either := pick(dice, c.dispatchers); dice.IntN(2) == 0 {
		return either
	}
	return c.leader()
}

// round causes each kind of fault once, in any order, with rests between that fill about the given time.
// It leaves its victim whole, unless ctx has ended.
func (l *lane) round(ctx context.Context, c *cluster, dice *rand.Rand, rest time.Duration) error {
	for _, i := range dice.Perm(len(l.kinds)) {
		span := time.Duration(dice.Int64N(int64(l.short)))
		if len(l.faults)%2 == 0 {
			span = l.long
		}
		if err := pause(ctx, time.Duration(dice.Int64N(2*int64(rest)/int64(len(l.kinds))))); err != nil {
			return err
		}
		if err := l.cause(ctx, c, l.kinds[i], l.aim(ctx, dice), span); err != nil {
			return err
		}
	}
	return nil
}

func (l *lane) cause(ctx context.Context, c *cluster, kind faultKind, victim *member, span time.Duration) error {
	harm, heal := victim.cut, victim.mend
	switch kind {
	case kill:
		harm, heal = victim.Kill, victim.start
	case freeze:
		harm, heal = victim.freeze, victim.thaw
	case cut:
	}
	if err := victim.Err(); err != nil {
		return err
	}
	f := fault{kind: kind, victim: victim.Name, onLeader: victim == c.leader(), from: time.Now()}
	err := sequence(harm, func() error { return pause(ctx, span) }, heal)()
	f.until = time.Now()
	l.faults = append(l.faults, f)
	if err == nil && slices.Contains(c.nodes, victim) {
		err = c.awaitNATS(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s of %s: %w", kind, victim.Name, err)
	}
	return nil
}

// awaitNATS waits until every node has caught up.
func (c *cluster) awaitNATS(ctx context.Context) error {
	return poll(ctx, patience, func() bool {
		return !slices.ContainsFunc(c.nodes, func(node *member) bool {
			_, err := fleet.Get(node.URL + "/healthz")
			return err != nil
		})
	})
}
