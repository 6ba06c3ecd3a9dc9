package runs_test

import (
	"testing"

	"github.com/terraweft/weft/dispatcher/internal/command"
	"github.com/terraweft/weft/dispatcher/internal/runs"
	"github.com/terraweft/weft/protocol"
)

// chain has shown plans for app, which depends on db, which depends on net, and for dns beside them.
func chain(t *testing.T) *world {
	w := newWorld(t)
	w.after("app", "db")
	w.after("db", "net")
	w.push(1, "app", "db", "dns", "net")
	is(t, w.drain(), "plan dns, plan net, plan db, plan app")
	w.show(1)
	return w
}

func TestDependentWithTheSameChangesGoesOn(t *testing.T) {
	w := chain(t)
	w.say(1, command.Apply)
	is(t, w.drain(), "apply dns, apply net, plan db, apply db, plan app, apply app")
	is(t, w.lastReply(1), "app succeeded, db succeeded, dns succeeded, net succeeded")
}

func TestDependentWithOtherChangesWaitsForANewApply(t *testing.T) {
	w := chain(t)
	w.outputs["db"]++
	w.say(1, command.Apply)
	is(t, w.drain(), "apply dns, apply net, plan db, plan app")
	is(t, w.lastReply(1), "app skipped parent_pending, db skipped changed, dns succeeded, net succeeded")
	w.say(1, command.Apply)
	is(t, w.drain(), "apply db, plan app, apply app")
}

func TestFailureSkipsDependents(t *testing.T) {
	w := chain(t)
	w.say(1, command.Apply)
	dns, net := w.take(), w.take()
	w.start(dns)
	w.start(net)
	w.succeed(dns)
	w.finish(net, protocol.Result{Outcome: protocol.Failed})
	is(t, w.drain(), "")
	is(t, w.lastReply(1), "app skipped parent_failed, db skipped parent_failed, dns succeeded, net failed")

	w.say(1, command.Plan)
	w.take()
	w.finish(w.take(), protocol.Result{Outcome: protocol.Failed})
	is(t, w.drain(), "")
	is(t, w.plans(1), "app missing parent_failed, db missing parent_failed, dns planning, net failed")
}

func TestDependentCannotBeAppliedBeforeItsParent(t *testing.T) {
	w := chain(t)
	w.send(w.comment(1, command.Apply, "app"))
	is(t, w.drain(), "")
	is(t, w.lastReply(1), "app skipped parent_pending")
}

func TestEmptyDependentIsPlannedAgainAndHoldsBackItsOwn(t *testing.T) {
	w := newWorld(t)
	w.after("empty", "net")
	w.after("app", "empty")
	w.ready(1, "app", "empty", "net")
	w.outputs["empty"]++
	w.say(1, command.Apply)
	is(t, w.drain(), "apply net, plan empty, plan app")
	is(t, w.plans(1), "app ready, empty ready, net applied")
}

func TestGroupsRunInAscendingOrder(t *testing.T) {
	w := newWorld(t)
	w.tweaks["a"] = func(c *runs.Candidate) { c.Group = 2 }
	w.tweaks["c"] = func(c *runs.Candidate) { c.Group = -1 }
	w.ready(1, "a", "b", "c")
	w.say(1, command.Apply)
	is(t, w.drain(), "apply c, plan b, apply b, plan a, apply a")
}

func TestPlanOnMocksIsNeverApplied(t *testing.T) {
	w := newWorld(t)
	w.push(1, "a")
	w.finish(w.take(), protocol.Result{Outcome: protocol.Succeeded, Changes: true, Mocked: true, Bundle: &protocol.Blob{}})
	w.show(1)
	w.say(1, command.Apply)
	is(t, w.drain(), "")
	is(t, w.lastReply(1), "a skipped mocked")
}

func TestPlanOnOldOutputsIsMadeAgain(t *testing.T) {
	w := newWorld(t)
	w.ready(1, "a")
	w.say(1, command.Apply)
	w.finish(w.take(), protocol.Result{Outcome: protocol.Failed, OutputsChanged: true})
	is(t, w.drain(), "plan a")
	is(t, w.lastReply(1), "a failed outputs_changed")
}

func TestSerialRunQueuesOneJobAtATime(t *testing.T) {
	w := newWorld(t)
	w.findings.SerialPlan = true
	w.push(1, "a", "b")
	first := w.take()
	is(t, len(w.queue), 0)
	w.succeed(first)
	is(t, w.drain(), "plan b")
}
