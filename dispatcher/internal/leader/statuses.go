package leader

import (
	"context"
	"slices"

	"github.com/terraweft/weft/dispatcher/internal/forge"
	"github.com/terraweft/weft/dispatcher/internal/runs"
)

// showStatuses posts what the live head lacks. A command also has it look for a
// newer pipeline on the same commit, which starts with no statuses at all.
func (s *showing) showStatuses(ctx context.Context) error {
	before, head := s.view.MR.Shown, s.view.MR.Live.Head
	abandoned, kept := s.leftOver(before.Commit == head)
	changed := unposted(s.view, s.statuses)
	if len(abandoned)+len(changed) == 0 && (!s.commanded || len(s.statuses) == 0) {
		return nil
	}
	on, err := s.Forge.Pipeline(ctx, s.view.MR.ID, head)
	if err != nil {
		return s.giveUpOn(ctx, "list pipelines", err)
	}
	if on != before.Pipeline {
		abandoned, kept = s.leftOver(false)
		changed = s.statuses
	}
	if err := s.setStatuses(ctx, before.Pipeline, abandoned); err != nil {
		return err
	}
	if err := s.setStatuses(ctx, on, changed); err != nil {
		return err
	}
	if on.ID == 0 && len(changed) > 0 {
		if started, err := s.Forge.Pipeline(ctx, s.view.MR.ID, head); err == nil {
			on = started
		}
	}
	return s.do(ctx, func(m *runs.Machine) { m.StatusesShown(s.view.MR.ID, on, append(kept, s.statuses...)) })
}

// leftOver sorts the posted statuses that are no longer wanted where they are.
// One that nothing will finish would keep its pipeline running forever.
func (s *showing) leftOver(samePlace bool) (abandoned, kept []forge.Status) {
	for _, status := range s.view.MR.Shown.Statuses {
		if samePlace && slices.ContainsFunc(s.statuses, func(want forge.Status) bool { return want.Name == status.Name }) {
			continue
		}
		if status.State == forge.StatusRunning {
			status = s.Writer.Abandoned(status)
			abandoned = append(abandoned, status)
		}
		if samePlace {
			kept = append(kept, status)
		}
	}
	return abandoned, kept
}

func (s *showing) setStatuses(ctx context.Context, on forge.Pipeline, statuses []forge.Status) error {
	return s.giveUpOn(ctx, "set a status", s.Forge.SetStatuses(ctx, s.view.MR.ID, on, statuses))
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
