package runs_test

import (
	"testing"

	"github.com/terraweft/weft/dispatcher/internal/command"
	"github.com/terraweft/weft/dispatcher/internal/forge"
	"github.com/terraweft/weft/dispatcher/internal/runs"
	"github.com/terraweft/weft/protocol"
)

// applying returns a world in which merge request 1 has started to apply project a.
func applying(t *testing.T) (*world, claim) {
	w := newWorld(t)
	w.ready(1, "a")
	w.say(1, command.Apply)
	apply := w.take()
	is(t, w.start(apply), protocol.VerdictOK)
	return w, apply
}

func TestPlanIsAppliedOnceAndLockedUntilMerge(t *testing.T) {
	w := newWorld(t)
	w.ready(1, "a", "empty")
	w.say(1, command.Apply)
	w.say(1, command.Apply)
	is(t, w.drain(), "apply a")
	w.send(w.comment(1, command.Apply, "a"))
	is(t, w.drain(), "")
	is(t, w.lastReply(1), "a skipped spent")
	is(t, w.locks(), "a 1")
	w.end(1, forge.Merged)
	is(t, w.locks(), "")
}

func TestApplyCoversOnlyPlansShownBeforeIt(t *testing.T) {
	w := newWorld(t)
	w.push(1, "a")
	w.drain()
	early := w.comment(1, command.Apply, "")
	w.show(1)
	w.send(early)
	is(t, w.drain(), "")
	is(t, w.lastReply(1), "a skipped not_shown")
}

func TestApplyRefusesChangedInputs(t *testing.T) {
	w := newWorld(t)
	w.ready(1, "a", "b")
	w.inputs["a"]++
	w.say(1, command.Apply)
	is(t, w.drain(), "apply b")
	is(t, w.lastReply(1), "a skipped stale, b succeeded")
}

func TestStartIsRefusedAfter(t *testing.T) {
	for name, happen := range map[string]func(*world){
		"a push whose webhook is late":  func(w *world) { w.commit(1, "a") },
		"a close whose webhook is late": func(w *world) { w.edit(1, func(live *forge.MergeRequest) { live.State = forge.Closed }) },
		"cancel":                        func(w *world) { w.say(1, command.Cancel) },
		"unlock":                        func(w *world) { w.say(1, command.Unlock) },
		"the worker's silence":          (*world).silence,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.ready(1, "a")
			w.say(1, command.Apply)
			apply := w.take()
			happen(w)
			is(t, w.start(apply) == protocol.VerdictOK, false)
		})
	}
}

func TestFailureBeforeTheStartSpendsNoPlan(t *testing.T) {
	w := newWorld(t)
	w.ready(1, "a")
	w.say(1, command.Apply)
	w.finish(w.take(), protocol.Result{Outcome: protocol.Failed})
	is(t, w.plans(1), "a ready not_started")
	w.say(1, command.Apply)
	is(t, w.drain(), "apply a")
}

func TestStartedApplyOutlivesCancelUnlockAndClose(t *testing.T) {
	w, apply := applying(t)
	w.say(1, command.Cancel)
	w.say(1, command.Unlock)
	is(t, w.show(1)[1].Tally, runs.Tally{Applying: 1})
	w.end(1, forge.Closed)
	w.restart()
	is(t, w.locks(), "a 1")
	is(t, w.succeed(apply), protocol.VerdictOK)
	is(t, w.locks(), "")
}

func TestPushDuringAnApplyIsPlannedAfterIt(t *testing.T) {
	w, apply := applying(t)
	w.push(1, "a")
	is(t, w.drain(), "")
	w.succeed(apply)
	is(t, w.drain(), "plan a")
}

func TestLostApplyIsNeverRetriedAndKeepsItsLock(t *testing.T) {
	w, apply := applying(t)
	w.silence()
	is(t, w.lastReply(1), "a unknown")
	_, verdict := w.tryClaim(apply.Job)
	is(t, verdict, protocol.VerdictGone)
	w.say(1, command.Plan)
	w.say(1, command.Apply)
	w.push(2, "a")
	is(t, w.drain(), "")
	w.end(1, forge.Closed)
	is(t, w.locks(), "a 1<2")
	w.show(1)
	w.say(1, command.Unlock)
	is(t, w.show(1)[0].Tally, runs.Tally{Freed: 1, InDoubt: 1})
	is(t, w.drain(), "plan a")
}

func TestLateResultReplacesUnknown(t *testing.T) {
	w, apply := applying(t)
	w.silence()
	w.show(1)
	w.restart()
	is(t, w.succeed(apply), protocol.VerdictOK)
	is(t, w.lastReply(1), "a succeeded")
	is(t, w.plans(1), "a applied")
}

func TestAppliedProjectThatLeavesIsPlannedBack(t *testing.T) {
	w, apply := applying(t)
	w.succeed(apply)
	w.push(1, "b")
	is(t, w.drain(), "plan b, plan a")
	is(t, w.locks(), "a 1, b 1")
}
