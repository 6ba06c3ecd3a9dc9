package leader

import (
	"context"
	"errors"
	"slices"

	"go.opentelemetry.io/otel/attribute"

	"github.com/terraweft/weft/dispatcher/internal/forge"
	"github.com/terraweft/weft/dispatcher/internal/runs"
	"github.com/terraweft/weft/observability"
	"github.com/terraweft/weft/protocol"
)

const commentMarker = "plan"

// shown is how far show got.
type shown struct {
	all  bool // false if it left progress for later
	busy bool
}

// show makes the forge agree with the stored state, and returns only errors
// that may pass. The comment goes first: whoever sees a green status or a reply
// can rely on the plans having been shown.
func (r *reporter) show(ctx context.Context, mr protocol.MR, withProgress bool) (result shown, err error) {
	var view runs.View
	var known bool
	if err := r.do(ctx, func(m *runs.Machine) { view, known = m.View(mr) }); err != nil || !known {
		return shown{all: true}, err
	}
	ctx, span := observability.Start(observability.WithParent(ctx, view.Trace), "comment", attribute.String("weft.mr", mr.String()))
	defer func() { observability.End(span, err) }()

	statuses := r.Writer.Statuses(view)
	result = shown{busy: view.Busy, all: withProgress || !view.Busy || len(view.Replies) > 0 ||
		slices.ContainsFunc(unposted(view, statuses), func(s forge.Status) bool { return s.State != forge.StatusRunning })}
	if result.all {
		if err := r.showComment(ctx, &view); r.isFinal(ctx, mr, "post the plan comment", err) {
			statuses = r.Writer.Unshown(statuses, err)
		} else if err != nil {
			return result, err
		}
		for _, run := range view.Replies {
			if err := r.showReply(ctx, view, run); err != nil {
				return result, err
			}
		}
	}
	if err := r.showStatuses(ctx, view, statuses); err != nil || !result.all {
		return result, err
	}
	return result, r.do(ctx, func(m *runs.Machine) { m.AllShown(view) })
}

// isFinal reports, and logs, an error that would only come again.
func (r *reporter) isFinal(ctx context.Context, mr protocol.MR, what string, err error) bool {
	final := errors.Is(err, forge.ErrNotFound) || errors.Is(err, forge.ErrRefused)
	if final {
		r.Log.ErrorContext(ctx, "the forge refuses to let Weft "+what, "mr", mr.String(), "error", err)
	}
	return final
}

func (r *reporter) showComment(ctx context.Context, view *runs.View) error {
	body := r.Writer.Comment(*view)
	if body == "" {
		return nil
	}
	note, err := r.putNote(ctx, view.MR.ID, view.MR.Shown.Comment, commentMarker, body)
	if err != nil {
		return err
	}
	view.MR.Shown.Comment = note
	return r.do(ctx, func(m *runs.Machine) { m.CommentShown(*view, note) })
}

func (r *reporter) showReply(ctx context.Context, view runs.View, run runs.RunView) (err error) {
	ctx, span := observability.Start(observability.WithParent(ctx, run.Trigger.Trace), "reply")
	defer func() { observability.End(span, err) }()
	note, err := r.putNote(ctx, run.MR, run.Reply, "reply-"+string(run.ID), r.Writer.Reply(view, run))
	if err != nil && !r.isFinal(ctx, run.MR, "reply", err) {
		return err
	}
	return r.do(ctx, func(m *runs.Machine) { m.ReplyShown(run, note) })
}

func (r *reporter) putNote(ctx context.Context, mr protocol.MR, last runs.Note, marker, body string) (runs.Note, error) {
	digest := protocol.DigestOf([]byte(body))
	if digest == last.Body {
		return last, nil
	}
	posted, err := r.Forge.PutNote(ctx, mr, forge.Note{ID: last.ID, Marker: marker, Body: body})
	return runs.Note{ID: posted.ID, URL: posted.URL, At: posted.At, Body: digest}, err
}

func (r *reporter) showStatuses(ctx context.Context, view runs.View, wanted []forge.Status) error {
	mr, before := view.MR.ID, view.MR.Shown
	sameCommit := before.Commit == view.MR.Live.Head
	// A status that nothing will finish any more would keep its pipeline running forever.
	var abandoned, kept []forge.Status
	for _, status := range before.Statuses {
		if sameCommit && slices.ContainsFunc(wanted, func(s forge.Status) bool { return s.Name == status.Name }) {
			continue
		}
		if status.State == forge.StatusRunning {
			status = r.Writer.Abandoned(status)
			abandoned = append(abandoned, status)
		}
		if sameCommit {
			kept = append(kept, status)
		}
	}
	changed := unposted(view, wanted)
	if sameCommit && len(abandoned)+len(changed) == 0 {
		return nil
	}
	if err := r.setStatuses(ctx, mr, before.Commit, abandoned); err != nil {
		return err
	}
	if err := r.setStatuses(ctx, mr, view.MR.Live.Head, changed); err != nil {
		return err
	}
	return r.do(ctx, func(m *runs.Machine) { m.StatusesShown(mr, view.MR.Live.Head, append(kept, wanted...)) })
}

func (r *reporter) setStatuses(ctx context.Context, mr protocol.MR, commit protocol.Commit, statuses []forge.Status) error {
	if len(statuses) == 0 {
		return nil
	}
	if err := r.Forge.SetStatuses(ctx, mr, commit, statuses); !r.isFinal(ctx, mr, "set a status", err) {
		return err
	}
	return nil
}

// unposted returns those of the statuses that the live head lacks. One that is
// running cannot be changed but by ending it, and a link alone is not worth a call.
func unposted(view runs.View, statuses []forge.Status) []forge.Status {
	return slices.DeleteFunc(slices.Clone(statuses), func(want forge.Status) bool {
		return view.MR.Shown.Commit == view.MR.Live.Head && slices.ContainsFunc(view.MR.Shown.Statuses, func(have forge.Status) bool {
			return have.Name == want.Name && have.State == want.State && (have.State == forge.StatusRunning || have.Description == want.Description)
		})
	})
}
