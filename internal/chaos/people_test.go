package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

const (
	// quietFor is how long a person sees no Terraform before believing that it has stopped.
	quietFor = 3 * time.Second
	// maxCommands is far more than any series of faults calls for.
	maxCommands = 20
)

// person takes a merge request to its end, by what its comments and statuses show.
type person struct {
	*mr
	// Each habit shows once.
	cancels, pushes, abandons, repeats, closesEarly bool
}

func (c *cluster) newPerson(dice *rand.Rand) (*person, error) {
	chance := func(percent int) bool { return dice.IntN(100) < percent }
	order := dice.Perm(len(projects))
	chosen := []string{projects[order[0]]}
	if chance(20) {
		chosen = append(chosen, projects[order[1]])
	}
	m, err := c.open(chosen...)
	return &person{mr: m, cancels: chance(12), pushes: chance(15), abandons: chance(10), repeats: chance(20), closesEarly: chance(8)}, err
}

func (p *person) work(ctx context.Context) error {
	for ended := false; !ended; {
		if len(p.commands) > maxCommands {
			return fmt.Errorf("!%d gets nowhere:\n%s", p.Number, p.transcript())
		}
		var act func() error
		if err := p.await(ctx, "there is something to do", func() bool { act, ended = p.next(ctx); return act != nil }); err != nil {
			return err
		}
		if err := act(); err != nil {
			return err
		}
	}
	return nil
}

// next returns what to do now, if anything, and whether that ends the merge request.
func (p *person) next(ctx context.Context) (act func() error, ends bool) {
	comment := p.look()
	title, _, _ := strings.Cut(comment, "\n")
	planAll := func() error { return p.ask(ctx, "weft plan") }
	switch head := p.Head().Short(); {
	case len(p.in(unknown)) > 0:
		return func() error { return p.unlockUnknown(ctx) }, false
	case p.cancels && comment != "":
		p.cancels = false
		return sequence(func() error { return p.giveUp(ctx, "weft cancel", p.projects...) }, planAll), false
	case strings.Contains(comment, "Weft could not find the affected projects"):
		return planAll, false
	case !strings.HasPrefix(title, "### Plan for "+head):
		return nil, false
	case strings.Contains(comment, "**Deadlock:**"):
		return func() error { return p.end(ctx, p.Close) }, true
	case len(p.in(unplanned)) > 0:
		return func() error { return p.ask(ctx, "weft plan -d "+p.in(unplanned)[0]) }, false
	case p.all(applied, empty) && p.green():
		return func() error { return p.end(ctx, p.Merge) }, true
	case len(p.in(ready)) == 0 || !p.all(ready, applied, empty):
		return nil, false
	}
	return p.onReady(ctx)
}

func (p *person) onReady(ctx context.Context) (act func() error, ends bool) {
	closeIt := func() error { return p.end(ctx, p.Close) }
	switch {
	case p.pushes:
		p.pushes = false
		return p.push, false
	case p.abandons:
		return closeIt, true
	case p.closesEarly:
		return sequence(func() error { return p.say("weft apply") }, func() error { return pause(ctx, rand.N(2*time.Second)) }, closeIt), true
	case p.repeats:
		p.repeats = false
		return func() error { return p.ask(ctx, "weft apply", "weft apply") }, false
	}
	return func() error { return p.ask(ctx, "weft apply") }, false
}

func sequence(acts ...func() error) func() error {
	return func() error {
		for _, act := range acts {
			if err := act(); err != nil {
				return err
			}
		}
		return nil
	}
}

// unlockUnknown does as the comment says. A frozen worker may be about to start Terraform, so it waits for that too.
func (m *mr) unlockUnknown(ctx context.Context) error {
	busy := time.Now()
	err := m.await(ctx, "Terraform has stopped", func() bool {
		if slices.ContainsFunc(m.c.runs(m.did(Apply)), alive) || slices.ContainsFunc(m.c.workers, func(w *member) bool { return w.frozen.Load() }) {
			busy = time.Now()
		}
		m.look()
		return len(m.in(unknown)) == 0 || time.Since(busy) > quietFor
	})
	if doubtful := m.in(unknown); err == nil && len(doubtful) > 0 {
		return m.giveUp(ctx, "weft unlock -d "+doubtful[0], doubtful[0])
	}
	return err
}

// end merges or closes, and stays until the comment shows that no apply keeps a lock.
func (m *mr) end(ctx context.Context, how func() error) error {
	began := time.Now()
	if err := m.c.send(how); err != nil {
		return fmt.Errorf("!%d: %w", m.Number, err)
	}
	for {
		err := m.await(ctx, "the comment shows the end", func() bool {
			comment := m.look()
			return (strings.HasPrefix(comment, "### Merged") || strings.HasPrefix(comment, "### Closed")) && !strings.Contains(comment, "⏳")
		})
		if err != nil {
			return err
		}
		if len(m.in(unknown)) == 0 {
			m.note(Frees, string(m.State()), began, m.projects...)
			return nil
		}
		if err := m.unlockUnknown(ctx); err != nil {
			return err
		}
	}
}
