// Package catchup polls the forge for what its webhooks should have told, and
// stores that as events. GitLab sends no webhook twice, so one that met a dead
// dispatcher is otherwise lost.
//
// A poll cannot tell which webhooks came, and need not. A comment gets the id
// that its webhook has, so the leader runs it once. Anything else is found by
// comparing the forge with the record, and only makes the leader look.
package catchup

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/terraweft/weft/dispatcher/internal/forge"
	"github.com/terraweft/weft/dispatcher/internal/runs"
	"github.com/terraweft/weft/protocol"
)

// Poller catches up on every allowed repository that has a merge request on record, or once had.
type Poller struct {
	Forge    forge.Archive
	JS       jetstream.JetStream
	Interval time.Duration // zero turns polling off
	Allowed  func(protocol.Repo) bool
	// Store keeps an event for the leader. It is given prose too, and may be given an event twice.
	Store func(context.Context, forge.Event) error
	Log   *slog.Logger
}

// records are one repository's, by number.
type records map[int]runs.Known

// Run polls for one term, starting at once. It returns when ctx ends, or known or the first read from NATS fails.
func (p Poller) Run(ctx context.Context, known func(context.Context) (map[protocol.MR]runs.Known, error)) error {
	if p.Interval <= 0 {
		<-ctx.Done()
		return ctx.Err()
	}
	marks, err := openWatermarks(ctx, p.JS)
	if err != nil {
		return err
	}
	marked, err := marks.repos(ctx, p.Log)
	if err != nil {
		return err
	}
	var polling sync.WaitGroup
	defer polling.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	repos := map[protocol.Repo]*repository{}
	for ticks := time.Tick(p.Interval); ; {
		all, err := known(ctx)
		if err != nil {
			return err
		}
		shares := byRepo(all, marked)
		for id := range shares {
			if repos[id] == nil && p.Allowed(id) {
				repos[id] = newRepository(p, marks, id)
			}
		}
		for id, repo := range repos {
			// One that is still busy misses its turn, and holds up no other.
			if repo.busy.CompareAndSwap(false, true) {
				polling.Go(func() {
					defer repo.busy.Store(false)
					repo.report(ctx, repo.poll(ctx, shares[id]))
				})
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticks:
		}
	}
}

func byRepo(all map[protocol.MR]runs.Known, others []protocol.Repo) map[protocol.Repo]records {
	shares := map[protocol.Repo]records{}
	for _, repo := range others {
		shares[repo] = records{}
	}
	for mr, record := range all {
		if shares[mr.Repo] == nil {
			shares[mr.Repo] = records{}
		}
		shares[mr.Repo][mr.Number] = record
	}
	return shares
}
