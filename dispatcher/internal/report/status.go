package report

import (
	"fmt"
	"slices"

	"github.com/terraweft/weft/dispatcher/internal/forge"
	"github.com/terraweft/weft/dispatcher/internal/runs"
)

// A running status never changes its text or link, since GitLab refuses to go from running to running.
const (
	planRunning  = "Planning, or waiting for a lock"
	applyRunning = "Not everything is applied yet"
)

// Statuses are those that the live head should have, the plan's first.
func (w Writer) Statuses(v runs.View) []forge.Status {
	if v.MR.Searched == nil || ended(v.MR) {
		return nil
	}
	plan := forge.Status{Name: w.StatusName + "/plan", URL: v.MR.Live.URL}
	plan.State, plan.Description = planStatus(v)
	apply := forge.Status{Name: w.StatusName + "/apply", URL: v.MR.Live.URL}
	apply.State, apply.Description = applyStatus(v, plan.State, apply.Name)
	if apply.State == "" {
		return []forge.Status{plan}
	}
	return []forge.Status{plan, apply}
}

func planStatus(v runs.View) (forge.StatusState, string) {
	reason := doubt(v.MR)
	failed, empty := len(inState(v.Plans, runs.PlanFailed, runs.PlanMissing)), len(inState(v.Plans, runs.PlanEmpty))
	switch {
	case reason == runs.ReasonDiscovering || len(inState(v.Plans, runs.PlanWaiting, runs.PlanDue, runs.PlanPlanning)) > 0:
		return forge.StatusRunning, planRunning
	case reason != "":
		return forge.StatusFailed, "No current plan: " + explain(reason).why
	case failed > 0:
		return forge.StatusFailed, fmt.Sprintf("%d of %s failed or must be planned again", failed, count(len(v.Plans), "project"))
	case len(v.Plans) == 0:
		return forge.StatusSuccess, "No project is affected"
	}
	return forge.StatusSuccess, fmt.Sprintf("%s planned, %d with changes", count(len(v.Plans), "project"), len(v.Plans)-empty)
}

// applyStatus has no state while nobody has begun to apply.
func applyStatus(v runs.View, plan forge.StatusState, statusName string) (forge.StatusState, string) {
	have := func(states ...runs.PlanState) int { return len(inState(v.Plans, states...)) }
	refused := len(where(inState(v.Plans, runs.PlanMissing), func(p runs.PlanView) bool {
		return p.Reason == runs.ReasonStale || p.Reason == runs.ReasonSpent
	}))
	notStarted := len(where(inState(v.Plans, runs.PlanReady), func(p runs.PlanView) bool { return p.Reason == runs.ReasonNotStarted }))
	shown := v.MR.Shown.Commit == v.MR.Live.Head &&
		slices.ContainsFunc(v.MR.Shown.Statuses, func(s forge.Status) bool { return s.Name == statusName })
	switch {
	case plan == forge.StatusSuccess && have(runs.PlanEmpty) == len(v.Plans):
		return forge.StatusSuccess, "Nothing to apply"
	case plan == forge.StatusSuccess && have(runs.PlanEmpty, runs.PlanApplied) == len(v.Plans):
		return forge.StatusSuccess, count(have(runs.PlanApplied), "project") + " applied"
	case have(runs.PlanUnknown) > 0:
		return forge.StatusFailed, "Apply outcome unknown for " + count(have(runs.PlanUnknown), "project")
	case have(runs.PlanApplyFailed)+notStarted > 0:
		return forge.StatusFailed, count(have(runs.PlanApplyFailed)+notStarted, "project") + " failed to apply"
	case refused > 0:
		return forge.StatusFailed, count(refused, "project") + " must be planned again"
	case shown || have(runs.PlanApplying, runs.PlanApplied) > 0:
		return forge.StatusRunning, applyRunning
	}
	return "", ""
}
