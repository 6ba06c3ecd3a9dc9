package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/terraweft/weft/dispatcher/internal/command"
	"github.com/terraweft/weft/dispatcher/internal/forge"
	"github.com/terraweft/weft/dispatcher/internal/runs"
	"github.com/terraweft/weft/protocol"
)

// policyRunning never changes, like the other running statuses.
const policyRunning = "Waiting for plans to check"

// failsPolicies reports whether policies keep a plan from being applied.
func failsPolicies(p runs.PlanView) bool {
	return p.State == runs.PlanReady && !p.Outdated && !p.PassesPolicies()
}

// finding is what one policy set says of one plan.
type finding struct {
	runs.PolicyResult
	project protocol.Project
	rank    int
	verdict string // a format for the set and the projects
	tally   string // of approvals
}

func findingsOf(plans []runs.PlanView) []finding {
	var findings []finding
	for _, p := range plans {
		for _, result := range p.Policies {
			f := finding{PolicyResult: result, project: p.Project}
			switch {
			case result.Error != "":
				f.rank, f.verdict = rankUnknown, "❌ **The policy set %s could not be evaluated** for %s. No approval makes up for that."
			case result.Failed > 0 && p.State == runs.PlanEmpty:
				f.rank, f.verdict = rankDone, "⚠️ The policy set %s fails for %s, where there is nothing to apply."
			case !p.Passes(result):
				f.rank, f.verdict, f.tally = rankFailed, "❌ **The policy set %s fails** for %s.", approvals(p, result)
			case result.Failed > 0:
				f.rank, f.verdict, f.tally = rankReady, "✅ Owners have accepted that the policy set %s fails for %s.", approvals(p, result)
			case result.Warned > 0:
				f.rank, f.verdict = rankDone, "⚠️ The policy set %s has warnings for %s."
			default:
				continue
			}
			findings = append(findings, f)
		}
	}
	slices.SortStableFunc(findings, func(a, b finding) int { return a.rank - b.rank })
	return findings
}

func approvals(p runs.PlanView, result runs.PolicyResult) string {
	users := p.Approvers(result)
	text := fmt.Sprintf("Approvals: %d of %d", len(users), max(1, result.Needs))
	if len(users) > 0 {
		text += ", from " + code(strings.Join(users, ", "))
	}
	return text + "."
}

// details is plain text.
func (f finding) details() string {
	list := func(label string, messages []string, all int) string {
		var lines []string
		for _, message := range messages {
			lines = append(lines, label+": "+message)
		}
		if more := all - len(messages); more > 0 {
			lines = append(lines, fmt.Sprintf("%s: and %d more", label, more))
		}
		return strings.Join(lines, "\n")
	}
	return join("\n", f.Error, list("FAIL", f.Failures, f.Failed), list("WARN", f.Warnings, f.Warned))
}

// policyNotes shows each different finding once, those that stop an apply first.
func (w Writer) policyNotes(plans []runs.PlanView, space *room) string {
	checked := where(inState(plans, runs.PlanReady, runs.PlanEmpty), func(p runs.PlanView) bool { return p.Checked && !p.Outdated })
	var parts []string
	hidden := 0
	for _, g := range groupBy(findingsOf(checked), func(f finding) [4]string { return [4]string{f.Set, f.verdict, f.tally, f.details()} }) {
		rows := make([]row, len(g))
		for i, f := range g {
			rows[i].project = f.project
		}
		part := blocks(join(" ", fmt.Sprintf(g[0].verdict, code(g[0].Set), names(rows)), g[0].tally), errorText(g[0].details()))
		if space.take(part) {
			parts = append(parts, part)
		} else {
			hidden += len(g)
		}
	}
	if len(parts) > maxErrors {
		parts = append(parts[:maxErrors], fold(count(len(parts)-maxErrors, "more policy result"), blocks(parts[maxErrors:]...), false))
	}
	if hidden > 0 {
		parts = append(parts, "**There is no room for "+count(hidden, "more policy result")+".** To see a project's, plan it with `-d`.")
	}
	if passed := where(checked, faultless); len(passed) > 0 && !w.QuietPolicies {
		parts = append(parts, "✅ All policies pass for "+names(projectRows(passed))+".")
	}
	return blocks(blocks(parts...), w.policyOutputs(checked, space))
}

func faultless(p runs.PlanView) bool {
	return !slices.ContainsFunc(p.Policies, func(r runs.PolicyResult) bool { return r.Failed > 0 || r.Error != "" })
}

// policyOutputs shows what the workflows' own policy steps printed, that of failing plans first.
func (w Writer) policyOutputs(checked []runs.PlanView, space *room) string {
	plans := where(checked, func(p runs.PlanView) bool { return !faultless(p) })
	if !w.QuietPolicies {
		plans = append(plans, where(checked, faultless)...)
	}
	var parts []string
	for _, p := range plans {
		if text := errorText(p.Result.PolicyOutput); text != "" && !p.Silent && len(parts) < maxInline {
			parts = append(parts, space.fitting(fold("Output of the policy steps of "+htmlName(p.Project), text, false)))
		}
	}
	return blocks(parts...)
}

// policyStep gives the narrowest command that approves all that an approval can mend.
func (w Writer) policyStep(plans []runs.PlanView) string {
	open := where(findingsOf(where(plans, failsPolicies)), func(f finding) bool { return f.rank == rankFailed })
	if len(open) == 0 {
		return ""
	}
	approve := command.Command{Verb: command.ApprovePolicies}
	if !slices.ContainsFunc(open, func(f finding) bool { return f.project != open[0].project }) {
		approve = w.commandFor(command.ApprovePolicies, open[0].project)
	}
	if !slices.ContainsFunc(open, func(f finding) bool { return f.Set != open[0].Set }) {
		approve.PolicySet = open[0].Set
	}
	return cmp.Or(w.step("Push a fix for the policy failures, or ask an owner of the policies to accept them with:", approve), "Push a fix for the policy failures.")
}

func hasPolicyError(p runs.PlanView) bool {
	return failsPolicies(p) && slices.ContainsFunc(p.Policies, func(r runs.PolicyResult) bool { return r.Error != "" })
}

func (w Writer) approveReply(v runs.View, run runs.RunView, space *room) string {
	t := run.Tally
	var parts []string
	say := func(n int, format string) {
		if n > 0 {
			parts = append(parts, fmt.Sprintf(format, count(n, "failed policy check")))
		}
	}
	say(t.Approved, "Recorded your approval of %s.")
	say(t.Cleared, "Cleared the approvals of %s.")
	say(t.NotOwned, "You have no say on %s: that takes an owner of the policy set and, under `prevent_self_approve`, not the author.")
	say(t.NotShown, "Your comment does not cover %s published after it was written. Read the plan comment, then write the command again.")
	if len(parts) == 0 {
		parts = append(parts, "No ready plan that this command covers has policy failures to approve.")
		if set := run.Command.PolicySet; set != "" {
			parts = append(parts, "Check the name "+code(set)+" against the plan comment.")
		}
	}
	return blocks(strings.Join(parts, " "), decisions(run, space), w.nextSteps(v))
}

// policyStatus is nil where no policy applies. It is not green while a plan that needs a check is lacking.
func (w Writer) policyStatus(v runs.View) []forge.Status {
	status := forge.Status{Name: w.StatusName + "/policy_check", URL: v.MR.Live.URL}
	checked := where(v.Plans, func(p runs.PlanView) bool { return p.Checked })
	if !w.PolicyChecks && len(checked) == 0 && !isShown(v.MR, status.Name) {
		return nil
	}
	failing := len(where(v.Plans, failsPolicies))
	lacking := len(inState(checked, runs.PlanFailed)) + len(inState(v.Plans, runs.PlanMissing))
	switch plan, _ := planStatus(v); {
	case plan == forge.StatusRunning:
		status.State, status.Description = forge.StatusRunning, policyRunning
	case doubt(v.MR) != "":
		status.State, status.Description = forge.StatusFailed, "No current plan to check"
	case failing > 0:
		status.State, status.Description = forge.StatusFailed, fmt.Sprintf("%d of %s did not pass", failing, count(len(checked), "project"))
	case lacking > 0:
		status.State, status.Description = forge.StatusFailed, "No plan to check for "+count(lacking, "project")
	case len(checked) == 0:
		status.State, status.Description = forge.StatusSuccess, "Nothing to check"
	default:
		status.State, status.Description = forge.StatusSuccess, count(len(checked), "project")+" checked"
	}
	return []forge.Status{status}
}
