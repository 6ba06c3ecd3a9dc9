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
		return ""
	case runs.ReasonDiscovering:
		return w.underWay()
	default:
		return blocks(w.unlockStep(v.Plans), w.step("To plan the latest commit, comment:", command.Command{Verb: command.Plan}))
	}
	if steps := blocks(w.unlockStep(v.Plans), w.deadlockStep(v.Plans), w.replanStep(v.Plans), w.applyStep(v.Plans)); steps != "" {
		return steps
	}
	switch {
	case len(inState(v.Plans, runs.PlanPlanning, runs.PlanDue)) > 0:
		return w.underWay()
	case len(inState(v.Plans, runs.PlanApplying)) > 0:
		return "Weft will reply when the apply ends."
	case len(inState(v.Plans, runs.PlanWaiting)) > 0:
		return "There is nothing to do but wait. To leave the line, comment " + code(w.command(command.Command{Verb: command.Unlock})) + "."
	case len(inState(v.Plans, runs.PlanApplied)) > 0:
		return "Everything is applied. Merge to free the locks."
	case len(v.Plans) > 0:
		return "There is nothing to apply."
	}
	return ""
}

func (w Writer) underWay() string {
	return "Weft is planning, and keeps the plan comment current. To stop it, comment " + code(w.command(command.Command{Verb: command.Cancel})) + "."
}

func inDoubt(p runs.PlanView) bool {
	return p.State == runs.PlanUnknown || p.State == runs.PlanMissing && p.Reason == runs.ReasonInDoubt
}

// unlockStep names one project, since a bare unlock would discard every other plan too.
func (w Writer) unlockStep(plans []runs.PlanView) string {
	doubtful := where(plans, inDoubt)
	if len(doubtful) == 0 {
		return ""
	}
	lead := fmt.Sprintf("Make sure that Terraform has stopped for %s, and check the state. Then unlock %s and plan it again:",
		names(projectRows(doubtful)), pick(len(doubtful), "the project", "each project like this,"))
	return w.step(lead, commandFor(command.Unlock, doubtful[0].Project))
}

func (w Writer) deadlockStep(plans []runs.PlanView) string {
	if !slices.ContainsFunc(plans, func(p runs.PlanView) bool { return p.State == runs.PlanWaiting && p.Deadlocked }) {
		return ""
	}
	return w.step("To end the deadlock, comment on the merge request that gives way. The other's plans may then undo what it applied:", command.Command{Verb: command.Unlock})
}

func (w Writer) replanStep(plans []runs.PlanView) string {
	broken := slices.DeleteFunc(inState(plans, runs.PlanFailed, runs.PlanMissing, runs.PlanApplyFailed), inDoubt)
	if len(broken) == 0 {
		return ""
	}
	first := broken[0]
	one := commandFor(command.Plan, first.Project)
	one.ExtraArgs = first.ExtraArgs
	lead := "Plan"
	if len(inState(broken, runs.PlanFailed, runs.PlanApplyFailed)) > 0 {
		lead = "Push a fix, or plan"
	}
	if len(broken) == 1 {
		return w.step(lead+" "+name(first.Project)+" again with:", one)
	}
	return w.step(lead+" all projects again with:", command.Command{Verb: command.Plan})
}

func (w Writer) applyStep(plans []runs.PlanView) string {
	ready := inState(plans, runs.PlanReady)
	all := command.Command{Verb: command.Apply}
	switch {
	case len(ready) == 0:
		return ""
	case len(plans) == 1:
		return w.step("To apply this plan, comment:", all)
	case len(ready) == 1:
		return w.step("To apply "+name(ready[0].Project)+", comment:", commandFor(command.Apply, ready[0].Project))
	}
	// Not code(), which may shorten: a command has no backtick or control character.
	one := "`" + w.command(commandFor(command.Apply, ready[0].Project)) + "`"
	return w.step(fmt.Sprintf("To apply one project, name it, as in %s. To apply the %d ready plans, comment:", one, len(ready)), all)
}
