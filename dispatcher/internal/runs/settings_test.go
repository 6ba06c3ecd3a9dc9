package runs_test

import (
	"testing"

	"github.com/terraweft/weft/dispatcher/internal/command"
	"github.com/terraweft/weft/dispatcher/internal/forge"
	"github.com/terraweft/weft/dispatcher/internal/runs"
	"github.com/terraweft/weft/internal/repoconfig"
	"github.com/terraweft/weft/protocol"
)

const withHooks = `
repos:
- id: /.*/
  branch: /^main$/
  pre_workflow_hooks: [{run: before}]
  post_workflow_hooks: [{run: after}]
`

func hooked(t *testing.T) *world {
	w := newWorld(t)
	w.configure(func(c *runs.Config) { c.Rules = rules(t, withHooks) })
	return w
}

func (w *world) view(mr int) runs.View {
	view, _ := w.machine.View(mrOf(mr))
	return view
}

func TestFailedPostHookIsAFaultUntilTheNextRun(t *testing.T) {
	w := hooked(t)
	w.push(1, "a")
	w.finish(w.take(), protocol.Result{Outcome: protocol.Failed})
	is(t, w.view(1).PlanHooksDue, true)
	hooks := w.take()
	is(t, hooks.spec.Hooks[0].Command, "after")
	is(t, hooks.spec.Request.Failed, true)
	w.finish(hooks, protocol.Result{Outcome: protocol.Failed, Error: "no"})
	is(t, w.view(1).MR.PlanFault.Error, "no")
	w.say(1, command.Plan)
	is(t, w.drain(), "plan a, hooks")
	is(t, w.view(1).MR.PlanFault, nil)
}

func TestHookMayRefuseAnUnlockButNotACancel(t *testing.T) {
	w := hooked(t)
	w.ready(1, "a")
	w.say(1, command.Unlock)
	hook, _ := w.next()
	is(t, hook.spec.Search, nil)
	w.finish(hook, protocol.Result{Outcome: protocol.Failed})
	is(t, w.locks(), "a 1")

	w.say(1, command.Plan)
	w.take()
	w.say(1, command.Cancel)
	is(t, w.plans(1), "a missing cancelled")
	w.ready(1, "a")
	w.say(1, command.Unlock)
	is(t, w.drain(), "hooks")
	is(t, w.locks(), "")
}

func TestHookFilesReachTheRunAndLaterCommands(t *testing.T) {
	w := newWorld(t)
	w.findings.Files = &protocol.Blob{SHA256: "files"}
	w.push(1, "a")
	plan := w.take()
	is(t, plan.spec.Files.SHA256, "files")
	w.succeed(plan)
	w.say(1, command.Apply)
	discovery, _ := w.next()
	is(t, discovery.spec.Files.SHA256, "files")
	w.push(1, "a")
	discovery, _ = w.next()
	is(t, discovery.spec.Files, nil)
}

func TestRetargetToAnUnservedBranchFreesLocks(t *testing.T) {
	w := hooked(t)
	w.ready(1, "a")
	w.edit(1, func(live *forge.MergeRequest) { live.TargetBranch = "other" })
	w.send(w.event(1, forge.EventChanged))
	w.say(1, command.Plan)
	is(t, w.drain()+w.locks(), "")
	is(t, w.lastReply(1), "branch")
}

func TestAutoplanWaitsForACommandPastTheCap(t *testing.T) {
	w := newWorld(t)
	w.configure(func(c *runs.Config) { c.MaxAutoplan = 1 })
	w.tweaks["manual"] = func(c *runs.Candidate) { c.Autoplan = false }
	w.ready(1, "a", "manual")
	is(t, w.plans(1), "a ready, manual missing manual")
	w.ready(1, "a", "b")
	is(t, w.plans(1), "a missing over_cap, b missing over_cap")
	w.say(1, command.Plan)
	is(t, w.drain(), "plan a, plan b")
}

func TestDeletedProjectIsDestroyedOnlyWhenAsked(t *testing.T) {
	w := newWorld(t)
	w.tweaks["old"] = func(c *runs.Candidate) { c.Deleted = true }
	w.ready(1, "old")
	w.say(1, command.Plan)
	w.send(w.comment(1, command.Plan, "old"))
	w.say(1, command.Apply)
	is(t, w.drain(), "")
	is(t, w.plans(1), "old missing deleted")

	destroy := w.comment(1, command.Plan, "old")
	destroy.Command.Destroy = true
	w.send(destroy)
	plan := w.take()
	is(t, plan.spec.Destroy, true)
	w.succeed(plan)
	w.show(1)
	w.say(1, command.Apply)
	is(t, w.take().spec.Destroy, true)
}

func TestLockModes(t *testing.T) {
	for mode, second := range map[repoconfig.LockMode]string{repoconfig.LockOnApply: "a skipped locked", repoconfig.LockDisabled: "a succeeded"} {
		w := newWorld(t)
		w.tweaks["a"] = func(c *runs.Candidate) { c.Locking = mode }
		w.ready(1, "a")
		w.ready(2, "a")
		is(t, w.locks(), "")
		for mr := range 2 {
			w.say(mr+1, command.Apply)
			w.drain()
		}
		is(t, w.lastReply(2), second)
	}
}

func TestImportTakesOneProjectAndDiscardsItsPlan(t *testing.T) {
	w := newWorld(t)
	w.ready(1, "a", "b")
	w.say(1, command.Import)
	w.drain()
	is(t, w.lastReply(1), "ambiguous")
	w.send(w.comment(1, command.Import, "a"))
	is(t, w.drain(), "import a")
	is(t, w.plans(1), "a missing state_changed, b ready")
	is(t, w.locks(), "a 1, b 1")
}

func TestAutomergeIsDueWhenNothingIsLeft(t *testing.T) {
	w := newWorld(t)
	w.findings.Automerge = true
	w.ready(1, "a", "b", "empty")
	for _, step := range []struct {
		dir  string
		want runs.MergeState
	}{{"a", runs.MergeWanted}, {"b", runs.MergeDue}} {
		w.send(w.comment(1, command.Apply, step.dir))
		w.drain()
		is(t, w.show(1)[0].Merge.State, step.want)
	}
}

func TestShadowModeOnlyPlans(t *testing.T) {
	w := newWorld(t)
	w.configure(func(c *runs.Config) { c.Shadow = true })
	w.ready(1, "a")
	w.say(1, command.Apply)
	is(t, w.lastReply(1), "shadow")
}

func TestSilencedProjectGetsNoReplyAndCanBeApplied(t *testing.T) {
	w := newWorld(t)
	w.tweaks["a"] = func(c *runs.Candidate) { c.SilencePlan, c.SilenceApply = true, true }
	w.push(1, "a")
	w.drain()
	w.say(1, command.Apply)
	is(t, w.drain(), "apply a")
	is(t, len(w.show(1)), 0)
}

func TestPartialPlanKeepsItsLockAndLeavesNoArgumentsBehind(t *testing.T) {
	w := newWorld(t)
	w.ready(1, "a", "empty")
	partial := w.comment(1, command.Plan, "")
	partial.Command.ExtraArgs = []string{"-target=x.y"}
	w.send(partial)
	w.drain()
	is(t, w.locks(), "a 1, empty 1")
	w.show(1)
	w.say(1, command.Apply)
	w.drain()
	w.push(1)
	is(t, len(w.take().spec.ExtraArgs), 0)
}
