package report_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terraweft/weft/dispatcher/internal/forge"
	"github.com/terraweft/weft/dispatcher/internal/runs"
	"github.com/terraweft/weft/protocol"
)

func TestStatuses(t *testing.T) {
	of := func(states ...runs.PlanState) runs.View {
		v := view()
		for _, state := range states {
			v.Plans = append(v.Plans, plan(string(state), state))
		}
		return v
	}
	greenAt := func(commit protocol.Commit) runs.View {
		v := of(runs.PlanReady)
		v.MR.Shown.Commit, v.MR.Shown.Statuses = commit, []forge.Status{{Name: "weft/apply", State: forge.StatusSuccess}}
		return v
	}
	closed, moved := of(runs.PlanReady), of(runs.PlanEmpty)
	closed.MR.Live.State, moved.MR.Live.Head = forge.Closed, "0123abcd"

	hook := &runs.Fault{Reason: runs.ReasonHookFailed}
	targeted, mergedMidApply, failedAfterMerge := of(runs.PlanEmpty), of(runs.PlanApplying), of(runs.PlanApplyFailed)
	targeted.Plans[0].ExtraArgs = []string{"-target=typo.x"}
	mergedMidApply.MR.Live.State, failedAfterMerge.MR.Live.State = forge.Merged, forge.Merged

	running := map[string]forge.Status{}
	for name, c := range map[string]struct {
		view runs.View
		want string
	}{
		"empty under -target": {targeted, "plan=success"},
		"merged mid-apply":    {mergedMidApply, "apply=running"},
		"failed after merge":  {failedAfterMerge, "apply=failed"},
		"never planned":       {runs.View{}, ""},
		"closed":              {closed, ""},
		"discovering":         {doubted(runs.ReasonDiscovering), "plan=running"},
		"waiting":             {of(runs.PlanFailed, runs.PlanWaiting), "plan=running"},
		"due":                 {of(runs.PlanDue), "plan=running"},
		"planning":            {of(runs.PlanPlanning, runs.PlanApplied), "plan=running apply=running"},
		"discovery failed":    {doubted(runs.ReasonDiscoveryFailed), "plan=failed"},
		"head moved":          {moved, "plan=failed"},
		"failed":              {of(runs.PlanFailed, runs.PlanEmpty), "plan=failed"},
		"missing":             {of(runs.PlanMissing), "plan=failed"},
		"no projects":         {of(), "plan=success apply=success"},
		"ready":               {of(runs.PlanReady, runs.PlanEmpty), "plan=success"},
		"applying":            {of(runs.PlanApplying), "plan=success apply=running"},
		"half applied":        {of(runs.PlanApplied, runs.PlanReady), "plan=success apply=running"},
		"applied":             {of(runs.PlanApplied, runs.PlanEmpty), "plan=success apply=success"},
		"apply failed":        {of(runs.PlanApplyFailed, runs.PlanApplying), "plan=success apply=failed"},
		"unknown":             {of(runs.PlanUnknown), "plan=success apply=failed"},
		"stale":               {view(plan("a", runs.PlanMissing, because(runs.ReasonStale))), "plan=failed apply=failed"},
		"not started":         {view(plan("a", runs.PlanReady, because(runs.ReasonNotStarted))), "plan=success apply=failed"},
		"green before":        {greenAt(head), "plan=success apply=running"},
		"manual, deleted":     {view(unplanned("a", runs.ReasonManual), unplanned("b", runs.ReasonDeleted), plan("c", runs.PlanApplied)), "plan=success apply=success"},
		"over the cap":        {view(unplanned("a", runs.ReasonOverCap)), "plan=running"},
		"outdated":            {view(plan("a", runs.PlanApplied), plan("b", runs.PlanEmpty, outdated)), "plan=running apply=running"},
		"plan fault":          {edited(of(runs.PlanEmpty), func(v *runs.View) { v.MR.PlanFault = hook }), "plan=failed"},
		"apply fault":         {edited(of(runs.PlanApplied), func(v *runs.View) { v.MR.ApplyFault = hook }), "plan=success apply=failed"},
		"plan hooks due":      {edited(of(runs.PlanEmpty), func(v *runs.View) { v.PlanHooksDue = true }), "plan=running"},
		"apply hooks due":     {edited(of(runs.PlanApplied), func(v *runs.View) { v.ApplyHooksDue = true }), "plan=success apply=running"},
		"green elsewhere":     {greenAt("0123abcd"), "plan=success"},
	} {
		var got []string
		for _, s := range writer.Statuses(c.view) {
			got = append(got, strings.TrimPrefix(s.Name, "weft/")+"="+string(s.State))
			if s.State != forge.StatusRunning {
				continue
			}
			if other, ok := running[s.Name]; ok && other != s {
				t.Errorf("a running status changes: %s", cmp.Diff(other, s))
			}
			running[s.Name] = s
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}
