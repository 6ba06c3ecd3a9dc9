package report_test

import (
	"strings"
	"testing"

	"github.com/terraweft/weft/dispatcher/internal/command"
	"github.com/terraweft/weft/dispatcher/internal/forge"
	"github.com/terraweft/weft/dispatcher/internal/runs"
	"github.com/terraweft/weft/protocol"
)

var (
	allowed = &runs.Decision{Allow: true, Rule: "staging"}
	denied  = &runs.Decision{Rule: "production", Reason: "Only org/sre may do this.\nAsk one of its members."}

	passing = runs.PolicyResult{Set: "tags"}
	warning = runs.PolicyResult{Set: "tags", Warnings: []string{"aws_sqs_queue.jobs has no owner"}, Warned: 1}
	failing = runs.PolicyResult{Set: "network", Failures: []string{"aws_security_group.web is open"}, Failed: 3, Digest: "d", Needs: 2}
	erring  = runs.PolicyResult{Set: "cost", Error: "cost.rego:3: undefined function price"}
)

func decided(d *runs.Decision) func(*runs.PlanView) {
	return func(p *runs.PlanView) {
		if p.Decision = d; !d.Allow {
			p.Reason = runs.ReasonDenied
		}
	}
}

func checked(results ...runs.PolicyResult) func(*runs.PlanView) {
	return func(p *runs.PlanView) { p.Checked, p.Policies, p.Result.Excerpt = true, results, "" }
}

func approvedBy(users ...string) func(*runs.PlanView) {
	return func(p *runs.PlanView) {
		for _, user := range users {
			p.Approvals = append(p.Approvals, runs.Approval{Set: failing.Set, Digest: failing.Digest, User: user})
		}
	}
}

func decidedJob(dir string, kind protocol.JobKind, d *runs.Decision) runs.Job {
	j := job(dir, runs.JobSucceeded, "")
	if !d.Allow {
		j = job(dir, runs.JobSkipped, runs.ReasonDenied)
	}
	if j.Kind, j.Decision = kind, d; dir == "" {
		j.Project = protocol.Project{}
	}
	return j
}

func TestAccessAndPolicyNotes(t *testing.T) {
	blocked := view(plan("live/app", runs.PlanReady, checked(failing, warning), approvedBy("reviewer"), func(p *runs.PlanView) { p.Result.PolicyOutput = "checkov: 1 failed" }))
	for name, got := range map[string]string{
		"comment-denied": writer.Comment(view(plan("prod/app", runs.PlanMissing, decided(denied)), plan("prod/db", runs.PlanMissing, decided(denied)),
			plan("staging/app", runs.PlanReady, decided(allowed)), plan("staging/db", runs.PlanEmpty, decided(allowed)))),
		"comment-policy-one": writer.Comment(blocked),
		"comment-policy-mixed": writer.Comment(view(plan("live/app", runs.PlanReady, checked(failing)), plan("live/cdn", runs.PlanReady, checked(passing)),
			plan("live/db", runs.PlanReady, checked(failing), destroys), plan("live/dns", runs.PlanReady, checked(erring)),
			plan("live/net", runs.PlanReady, checked(failing), approvedBy("author", "reviewer")))),
		"reply-plan-denied": writer.Reply(view(plan("prod/app", runs.PlanMissing, decided(denied))), run(command.Plan, decidedJob("prod/app", protocol.JobPlan, denied))),
		"reply-apply-denied": writer.Reply(view(plan("prod/app", runs.PlanReady), plan("staging/app", runs.PlanApplied)),
			run(command.Apply, decidedJob("prod/app", protocol.JobApply, denied), decidedJob("staging/app", protocol.JobApply, allowed))),
		"reply-apply-policy": writer.Reply(blocked, run(command.Apply, job("live/app", runs.JobSkipped, runs.ReasonPolicy))),
		"reply-unlock-mixed": writer.Reply(view(), with(run(command.Unlock, decidedJob("prod/app", runs.JobDecision, denied), decidedJob("staging/app", runs.JobDecision, allowed)),
			func(r *runs.RunView) { r.Tally.Freed = 1 })),
		"reply-cancel-denied": writer.Reply(view(), with(run(command.Cancel, decidedJob("", runs.JobDecision, denied)), func(r *runs.RunView) { r.Reason = runs.ReasonDenied })),
		"reply-approve":       writer.Reply(blocked, with(run(command.ApprovePolicies), func(r *runs.RunView) { r.Tally = runs.Tally{Approved: 1, NotOwned: 2, NotShown: 1} })),
	} {
		golden(t, name, got)
	}
}

func TestQuietPoliciesHidePassesAlone(t *testing.T) {
	quiet := writer
	quiet.QuietPolicies = true
	v := view(plan("a", runs.PlanReady, checked(passing), func(p *runs.PlanView) { p.Result.PolicyOutput = "all good" }))
	if got := quiet.Comment(v); strings.Contains(got, "polic") || !strings.Contains(writer.Comment(v), "all good") {
		t.Errorf("got:\n%s", got)
	}
	v = view(plan("a", runs.PlanReady, checked(failing), func(p *runs.PlanView) { p.Silent = true }))
	if got := quiet.Comment(v); !strings.Contains(got, failing.Failures[0]) || strings.Contains(got, "weft apply") {
		t.Errorf("got:\n%s", got)
	}
}

func TestThePolicyStatusIsNeverGreenByAccident(t *testing.T) {
	for name, c := range map[string]struct {
		always bool
		view   runs.View
		want   forge.StatusState
	}{
		"off":              {false, view(plan("a", runs.PlanReady)), ""},
		"no projects":      {true, view(), forge.StatusSuccess},
		"discovering":      {true, doubted(runs.ReasonDiscovering), forge.StatusRunning},
		"discovery failed": {true, doubted(runs.ReasonDiscoveryFailed), forge.StatusFailed},
		"denied":           {true, view(plan("a", runs.PlanMissing, decided(denied))), forge.StatusFailed},
		"planning":         {false, view(plan("a", runs.PlanPlanning, checked())), forge.StatusRunning},
		"plan failed":      {false, view(plan("a", runs.PlanFailed, checked())), forge.StatusFailed},
		"warning":          {false, view(plan("a", runs.PlanReady, checked(warning))), forge.StatusSuccess},
		"error":            {false, view(plan("a", runs.PlanReady, checked(erring))), forge.StatusFailed},
		"half approved":    {false, view(plan("a", runs.PlanReady, checked(failing), approvedBy("reviewer"))), forge.StatusFailed},
		"approved":         {false, view(plan("a", runs.PlanReady, checked(failing), approvedBy("author", "reviewer"))), forge.StatusSuccess},
	} {
		w := writer
		w.PolicyChecks = c.always
		got := map[string]forge.StatusState{}
		for _, status := range w.Statuses(c.view) {
			got[status.Name] = status.State
		}
		if got["weft/policy_check"] != c.want || len(c.view.Plans) > 0 && got["weft/apply"] == forge.StatusSuccess {
			t.Errorf("%s: got %v, want %q", name, got, c.want)
		}
	}
}
