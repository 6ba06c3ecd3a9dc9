package catchup

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/terraweft/weft/dispatcher/internal/forge"
	"github.com/terraweft/weft/protocol"
)

const (
	// overlap is how long after its time a change may still turn up: for a late
	// commit, a lagging replica, and the minute in which a comment dates nothing.
	overlap = 2 * time.Minute
	// batchesPerPoll and maxReads leave most of a rate limit to the work itself after a long outage.
	batchesPerPoll = 3
	maxReads       = 200
	// maxFailures lets a poll pass a few merge requests that the forge fails on, and still end soon in an outage.
	maxFailures = 3
	// auditEvery is how many polls go by between checks that the open merge requests still exist.
	auditEvery = 20
)

// errEnough ends a poll that has had its share. The next one goes on from there.
var errEnough = errors.New("enough for one poll")

// repository is what a term remembers of one. It only saves calls: the watermark is all that must last.
type repository struct {
	Poller
	id    protocol.Repo
	marks watermarks
	busy  atomic.Bool

	readings map[int]reading
	polls    int
	audited  int // the number of the last merge request that was checked
	failing  bool
}

func newRepository(p Poller, marks watermarks, id protocol.Repo) *repository {
	return &repository{Poller: p, id: id, marks: marks, readings: map[int]reading{}}
}

// poll is one turn of a repository.
type poll struct {
	*repository
	known records
	mark  watermark
	now   time.Time // by the forge's clock
	reads int
	// waiting keeps the watermark where it is, for a merge request that is left to the next poll.
	waiting bool
}

func (r *repository) poll(ctx context.Context, known records) error {
	mark, err := r.marks.load(ctx, r.id, known)
	if err != nil {
		return err
	}
	p := &poll{repository: r, known: known, mark: mark}
	listed, err := p.round(ctx)
	// Without a list, Weft may have lost its access, and every merge request would seem deleted.
	if !p.now.IsZero() && !errors.Is(err, errEnough) {
		err = errors.Join(err, p.examineAll(ctx, p.unheard(listed)))
		if r.polls++; r.polls%auditEvery == 0 {
			err = errors.Join(err, p.audit(ctx))
		}
	}
	maps.DeleteFunc(r.readings, func(number int, read reading) bool {
		return read.updatedAt.Before(p.mark.Since.Truncate(time.Second)) && !known[number].Unheard
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// report logs when polls begin to fail and when they work again.
func (r *repository) report(ctx context.Context, err error) {
	switch {
	case ctx.Err() != nil:
	case err != nil && !r.failing:
		r.Log.WarnContext(ctx, "cannot catch up on lost webhooks; trying again at every poll", "repo", r.id.Path, "error", err)
	case err == nil && r.failing:
		r.Log.InfoContext(ctx, "catching up on lost webhooks works again", "repo", r.id.Path)
	}
	r.failing = err != nil
}

// round takes the list further, and moves the watermark past each batch once its events are stored.
func (p *poll) round(ctx context.Context) (listed map[int]bool, err error) {
	listed = map[int]bool{}
	for range batchesPerPoll {
		batch, err := p.Forge.Updated(ctx, p.id, later(p.mark.Since, p.mark.Resume))
		if err != nil {
			return listed, err
		}
		p.now = batch.At
		if p.mark.Began.IsZero() {
			if len(batch.MRs) == 0 {
				return listed, nil
			}
			p.mark.Began = batch.At
		}
		for _, summary := range batch.MRs {
			listed[summary.MR.Number] = true
		}
		if err := p.examineAll(ctx, batch.MRs); err != nil || p.waiting {
			return listed, err
		}
		if p.mark.Resume = batch.Next; batch.Next.IsZero() {
			p.mark.Since, p.mark.Began = later(p.mark.Since, p.mark.Began.Add(-overlap)), time.Time{}
		}
		if err := p.marks.save(ctx, &p.mark); err != nil || batch.Next.IsZero() {
			return listed, err
		}
	}
	return listed, errEnough
}

func (p *poll) examineAll(ctx context.Context, summaries []forge.Summary) error {
	var failures []error
	for _, summary := range summaries {
		err := p.examine(ctx, summary)
		if errors.Is(err, errEnough) {
			return cmp.Or(errors.Join(failures...), err)
		} else if err != nil {
			failures = append(failures, err)
		}
		if len(failures) == maxFailures {
			break
		}
	}
	return errors.Join(failures...)
}

// unheard gives the open merge requests that may still need an event, though the list did not have them.
func (p *poll) unheard(listed map[int]bool) []forge.Summary {
	var summaries []forge.Summary
	for _, number := range p.open() {
		if record := p.known[number]; record.Unheard && !listed[number] {
			summaries = append(summaries, forge.Summary{MR: protocol.MR{Repo: p.id, Number: number}, Live: record.Live})
		}
	}
	return summaries
}

// open gives the numbers of the merge requests that are on record as open, in order.
func (p *poll) open() []int {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.known)), func(number int) bool { return p.known[number].Live.State != forge.Open })
}

// audit checks the next few open merge requests by number, since a deleted one is in no list of updates.
func (p *poll) audit(ctx context.Context) error {
	numbers := p.open()
	next, _ := slices.BinarySearch(numbers, p.audited+1)
	if numbers = slices.Concat(numbers[next:], numbers[:next]); len(numbers) == 0 {
		return nil
	}
	numbers = numbers[:min(len(numbers), forge.MaxSummaries)]
	found, err := p.Forge.Summaries(ctx, p.id, numbers)
	if err != nil {
		return err
	}
	p.audited = numbers[len(numbers)-1]
	for _, number := range numbers {
		if slices.ContainsFunc(found, func(s forge.Summary) bool { return s.MR.Number == number }) {
			continue
		}
		// The leader asks for itself before it believes this.
		gone := forge.Summary{MR: protocol.MR{Repo: p.id, Number: number}, Live: p.known[number].Live}
		gone.Live.State = forge.Closed
		if err := p.Store(ctx, changeEvent(gone, forge.User{})); err != nil {
			return err
		}
	}
	return p.examineAll(ctx, slices.DeleteFunc(found, func(s forge.Summary) bool { return !p.differs(s) }))
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
