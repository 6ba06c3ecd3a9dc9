package catchup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/terraweft/weft/dispatcher/internal/forge"
	"github.com/terraweft/weft/protocol"
)

const idDigits = 16

// reading is how a merge request stood when its history was last read.
type reading struct {
	state     forge.EventID
	updatedAt time.Time
	comments  int
	suspect   bool // its record was missing or behind
	final     bool // nothing more could turn up without a new update
	waited    bool // it was put off for one poll
	stored    map[forge.EventID]bool
}

// covers reports whether reading the history again would find nothing new.
func (r reading) covers(next reading) bool {
	return r.state == next.state && r.comments >= next.comments && (r.suspect || !next.suspect) && (r.final || !next.final)
}

// differs reports whether the forge shows a change that the record lacks.
func (p *poll) differs(s forge.Summary) bool {
	record, onRecord := p.known[s.MR.Number]
	return onRecord && record.Live.Differs(s.Live) && !record.Live.UpdatedAt.After(s.Live.UpdatedAt)
}

// examine stores the events that one merge request may have missed.
func (p *poll) examine(ctx context.Context, s forge.Summary) error {
	record, onRecord := p.known[s.MR.Number]
	open := s.Live.State == forge.Open
	if !onRecord && !open {
		return nil // it holds nothing, and no command could run on it
	}
	last := p.readings[s.MR.Number]
	this := reading{
		state: stateID(s.Live), updatedAt: s.Live.UpdatedAt, comments: s.Comments, stored: map[forge.EventID]bool{},
		suspect: !onRecord || p.differs(s) || record.Unheard && open, final: s.Live.UpdatedAt.Add(overlap).Before(p.now),
	}
	if last.covers(this) {
		return nil
	}
	if p.reads++; p.reads > maxReads {
		return errEnough
	}
	// What no list has shown as a difference may be of any age. For one that is older than the floor, one such search will do.
	since := p.mark.Since
	if (!onRecord || record.Unheard) && s.Live.CreatedAt.After(p.mark.Floor) || record.Unheard && !last.suspect {
		since = p.mark.Floor
	}
	history, err := p.Forge.History(ctx, s, since)
	if errors.Is(err, forge.ErrNotFound) {
		return nil // deleted just now, which is for the audit
	} else if err != nil {
		return err
	}
	pushed := open && p.differs(s) && record.Live.Head != s.Live.Head
	if pushed && history.Push.By == (forge.User{}) && !this.final && !last.waited {
		// The forge says who pushed a moment after the head has moved.
		p.readings[s.MR.Number], p.waiting = reading{updatedAt: s.Live.UpdatedAt, stored: last.stored, waited: true}, true
		return nil
	}
	var change forge.Deed
	if this.suspect {
		if change, err = p.lastChange(ctx, s, history, pushed); err != nil {
			return err
		}
	}
	for _, event := range p.events(s, history.Comments, change) {
		if !last.stored[event.ID] {
			if err := p.Store(ctx, event); err != nil {
				return fmt.Errorf("store an event of %s: %w", s.MR, err)
			}
		}
		this.stored[event.ID] = true
	}
	p.readings[s.MR.Number] = this
	return nil
}

// lastChange finds who brought a merge request to where it is, and when. That is zero if it was before the floor.
func (p *poll) lastChange(ctx context.Context, s forge.Summary, history forge.History, pushed bool) (forge.Deed, error) {
	if s.Live.State != forge.Open {
		return forge.Deed{At: s.Live.UpdatedAt}, nil
	}
	change := history.Push
	// The access policy judges a plan by who pushed, so a lost push is never put down to someone who came after.
	record, onRecord := p.known[s.MR.Number]
	pushHeard := onRecord && !record.Unheard && !pushed
	if pushHeard || !pushed && !change.At.After(p.mark.Floor) {
		change = history.Edit
	}
	if !pushed && !change.At.After(p.mark.Floor) {
		if !pushHeard && s.Live.CreatedAt.After(p.mark.Floor) {
			return forge.Deed{By: s.Live.Author, At: s.Live.CreatedAt}, nil
		}
		var err error
		if change, err = p.Forge.Reopened(ctx, s.MR); err != nil {
			return forge.Deed{}, err
		}
	}
	switch {
	case change.At.After(p.mark.Floor):
		return change, nil
	case p.differs(s):
		return forge.Deed{At: s.Live.UpdatedAt}, nil
	}
	return forge.Deed{}, nil
}

// events puts the change, if there is one, in its place among the comments that count.
func (p *poll) events(s forge.Summary, comments []forge.Comment, change forge.Deed) []forge.Event {
	var events []forge.Event
	before := 0
	for _, comment := range comments {
		if comment.Written.After(p.mark.Floor) && !comment.Written.Before(p.mark.Since) {
			if events = append(events, comment.Event); comment.Written.Before(change.At) {
				before++
			}
		}
	}
	if change.At.IsZero() {
		return events
	}
	return slices.Insert(events, before, changeEvent(s, change.By))
}

// changeEvent is never an opening or a reopening: those force a reply or a plan, and their webhook may yet come.
func changeEvent(s forge.Summary, by forge.User) forge.Event {
	event := forge.Event{ID: stateID(s.Live), Kind: forge.EventChanged, MR: s.MR, Actor: by, Head: s.Live.Head, At: s.Live.UpdatedAt}
	if s.Live.State != forge.Open {
		event.Kind = forge.EventEnded
	}
	return event
}

// stateID is the same for every leader that finds the merge request so.
func stateID(live forge.MergeRequest) forge.EventID {
	state := fmt.Appendf(nil, "%s %t %s %s %d", live.State, live.Draft, live.Head, live.TargetBranch, live.UpdatedAt.UnixMilli())
	return forge.EventID("poll-" + protocol.DigestOf(state)[:idDigits])
}
