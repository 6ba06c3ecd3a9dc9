package leader

import (
	"context"
	"slices"

	"github.com/terraweft/weft/dispatcher/internal/forge"
	"github.com/terraweft/weft/dispatcher/internal/runs"
	"github.com/terraweft/weft/protocol"
)

func (s *showing) showStatuses(ctx context.Context) error {
	view, wanted := s.view, s.statuses
	mr, before := view.MR.ID, view.MR.Shown
	sameCommit := before.Commit == view.MR.Live.Head
	// A status that nothing will finish any more would keep its pipeline running forever.
	var abandoned, kept []forge.Status
	for _, status := range before.Statuses {
		if sameCommit && slices.ContainsFunc(wanted, func(want forge.Status) bool { return want.Name == status.Name }) {
			continue
		}
		if status.State == forge.StatusRunning {
			status = s.Writer.Abandoned(status)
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
	if err := s.setStatuses(ctx, before.Commit, abandoned); err != nil {
		return err
	}
	if err := s.setStatuses(ctx, view.MR.Live.Head, changed); err != nil {
		return err
	}
	return s.do(ctx, func(m *runs.Machine) { m.StatusesShown(mr, view.MR.Live.Head, append(kept, wanted...)) })
}

func (s *showing) setStatuses(ctx context.Context, commit protocol.Commit, statuses []forge.Status) error {
	return s.giveUpOn(ctx, "set a status", s.Forge.SetStatuses(ctx, s.view.MR.ID, commit, statuses))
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
