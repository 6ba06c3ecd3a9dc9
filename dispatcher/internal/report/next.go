package report

import (
	"fmt"
	"slices"

	"github.com/terraweft/weft/dispatcher/internal/command"
	"github.com/terraweft/weft/dispatcher/internal/runs"
)

// nextSteps ends a note with what a person can do now, the most likely step last.
func (w Writer) nextSteps(v runs.View) string {
	switch doubt(v.MR) {
	case "":
	case runs.ReasonClosed:
		return w.unknownSteps(v)
	case runs.ReasonDiscovering:
		return w.underWay()
	default:
		return blocks(w.unknownSteps(v), w.step("To plan the latest commit, comment:", command.Command{Verb: command.Plan}))
	}
	steps := blocks(w.unknownSteps(v), w.deadlockStep(v.Plans), w.manualStep(v.Plans), w.partialStep(v.Plans), w.replanStep(v), w.policyStep(v.Plans), w.applyStep(v), w.overCapStep(v.Plans))
	switch {
	case steps != "":
		return steps
	case slices.ContainsFunc(v.Plans, planning):
		return w.underWay()
	case len(inState(v.Plans, runs.PlanApplying)) > 0:
		return "Weft will reply when the apply ends."
	case slices.ContainsFunc(v.Plans, func(p runs.PlanView) bool { return p.HolderInDoubt }):
		return w.aside("To leave the line, comment", command.Unlock)
	case len(inState(v.Plans, runs.PlanWaiting)) > 0:
		return join(" ", "There is nothing to do but wait.", w.aside("To leave the line, comment", command.Unlock))
	case w.Shadow || len(inState(v.Plans, runs.PlanEmpty, runs.PlanApplied)) < len(counted(v.Plans)):
		return ""
	case v.ApplyHooksDue || v.PlanHooksDue:
		return "The post-workflow hooks have yet to finish."
	case len(inState(v.Plans, runs.PlanApplied)) > 0:
		return "Everything is applied. Merge to free the locks."
	case len(counted(v.Plans)) > 0:
		return "There is nothing to apply."
	}
	return ""
}

// nextAfter does not answer a denied command by suggesting an apply: the reason says what to do.
func (w Writer) nextAfter(v runs.View, run runs.RunView) string {
	if !anyDenied(run) || doubt(v.MR) != "" {
		return w.nextSteps(v)
	}
	return blocks(w.unknownSteps(v), w.deadlockStep(v.Plans), w.replanStep(v), w.policyStep(v.Plans))
}

func (w Writer) underWay() string {
	return join(" ", "Weft is planning, and keeps the plan comment current.", w.aside("To stop it, comment", command.Cancel))
}

func (w Writer) manualStep(plans []runs.PlanView) string {
	manual := where(missing(plans, runs.ReasonManual), audible)
	switch len(manual) {
	case 0:
		return ""
	case 1:
		return w.step("To plan "+name(manual[0].Project)+", comment:", w.commandFor(command.Plan, manual[0].Project))
	}
	return w.step("To plan all projects, also those with autoplan off, comment:", command.Command{Verb: command.Plan})
}

func (w Writer) partialStep(plans []runs.PlanView) string {
	done := partial(plans, runs.PlanEmpty, runs.PlanApplied)
	if len(done) == 0 {
		return ""
	}
	next := command.Command{Verb: command.Plan}
	if len(done) == 1 {
		next = w.commandFor(command.Plan, done[0].Project)
	}
	return w.step("The options given for "+names(projectRows(done))+" may have left out some of the change. Before you merge, plan without them:", next)
}

func (w Writer) overCapStep(plans []runs.PlanView) string {
	waiting := missing(plans, runs.ReasonOverCap)
	if len(waiting) == 0 {
		return ""
	}
	lead := "This merge request affects more projects than Weft plans unasked. If that is meant, plan them all with:"
	return w.step(lead, command.Command{Verb: command.Plan})
}

func inDoubt(p runs.PlanView) bool {
	return p.State == runs.PlanUnknown || p.State == runs.PlanMissing && p.Reason == runs.ReasonInDoubt
}

func (w Writer) deadlockStep(plans []runs.PlanView) string {
	if !slices.ContainsFunc(plans, func(p runs.PlanView) bool { return p.State == runs.PlanWaiting && p.Deadlocked }) {
		return ""
	}
	return w.step("To end the deadlock, comment on the merge request that gives way. The other's plans may then undo what it applied:", command.Command{Verb: command.Unlock})
}

func (w Writer) replanStep(v runs.View) string {
	broken := slices.DeleteFunc(inState(counted(v.Plans), runs.PlanFailed, runs.PlanMissing, runs.PlanApplyFailed), func(p runs.PlanView) bool {
		return inDoubt(p) || p.Outdated || isMissing(p, runs.ReasonOverCap, runs.ReasonDenied)
	})
	broken = append(broken, where(v.Plans, hasPolicyError)...)
	lead := "Plan"
	if slices.ContainsFunc(broken, hasPolicyError) {
		lead = "When the policy is mended, plan"
	}
	if v.MR.PlanFault != nil || len(inState(broken, runs.PlanFailed, runs.PlanApplyFailed)) > 0 {
		lead = "Push a fix, or plan"
	}
	switch {
	case v.MR.PlanFault != nil:
	case len(planStateLocks(broken)) == len(broken):
		lead = "When the state lock is gone, plan"
	case !slices.ContainsFunc(broken, func(p runs.PlanView) bool { return p.Reason != runs.ReasonOutage }):
		lead = "When the outage is over, plan"
	}
	switch {
	case v.MR.PlanFault != nil || len(broken) > 1:
		return w.step(lead+" all projects again with:", command.Command{Verb: command.Plan})
	case len(broken) == 0:
		return ""
	}
	one := w.commandFor(command.Plan, broken[0].Project)
	one.ExtraArgs, one.Destroy = broken[0].ExtraArgs, broken[0].Destroy
	return w.step(lead+" "+name(broken[0].Project)+" again with:", one)
}

func (w Writer) applyStep(v runs.View) string {
	ready := where(inState(v.Plans, runs.PlanReady), func(p runs.PlanView) bool { return !p.Outdated && !p.Result.Mocked && p.PassesPolicies() })
	all := command.Command{Verb: command.Apply}
	if len(ready) == 0 {
		if v.MR.ApplyFault == nil || slices.ContainsFunc(v.Plans, failsPolicies) {
			return ""
		}
		return w.step("When the cause of the apply run's failure is mended, comment:", all)
	}
	// The example should be one that can go first, and that the comment shows.
	first := slices.Concat(where(unblocked(ready), audible), unblocked(ready), ready)[0]
	one := w.commandFor(command.Apply, first.Project)
	switch {
	case !w.offers(all) && len(ready) > 1:
		return w.step(fmt.Sprintf("To apply the %d ready plans, name each with `-d` or `-p`, as in:", len(ready)), one)
	case w.offers(all) && len(v.Plans) == 1:
		return w.step("To apply this plan, comment:", all)
	case w.offers(all) && !audible(first):
		return w.step("To apply "+pick(len(ready), "the ready plan", fmt.Sprintf("the %d ready plans", len(ready)))+", comment:", all)
	case len(ready) == 1:
		return w.step("To apply "+name(first.Project)+", comment:", one)
	}
	// Not code(), which may shorten: a command has no backtick or control character.
	return w.step(fmt.Sprintf("To apply one project, name it, as in `%s`. To apply the %d ready plans, comment:", w.command(one), len(ready)), all)
}
