package runs_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/terraweft/weft/dispatcher/internal/command"
	"github.com/terraweft/weft/dispatcher/internal/forge"
	"github.com/terraweft/weft/dispatcher/internal/runs"
	"github.com/terraweft/weft/protocol"
)

func TestOnlyPlansWithChangesKeepTheirLocks(t *testing.T) {
	w := newWorld(t)
	w.push(1, "a", "broken", "empty")
	w.succeed(w.take())
	w.finish(w.take(), protocol.Result{Outcome: protocol.Failed})
	w.drain()
	is(t, w.plans(1), "a ready, broken failed, empty empty")
	is(t, w.locks(), "a 1")
}

func TestRepeatedAndLateEventsRunNothing(t *testing.T) {
	w := newWorld(t)
	w.ready(1, "a")
	comment := w.comment(1, command.Plan, "")
	w.send(comment)
	is(t, w.drain(), "plan a")
	w.restart()
	w.send(comment)
	w.send(w.event(1, forge.EventOpened))
	is(t, w.drain(), "")

	late := w.event(1, forge.EventChanged)
	w.end(1, forge.Closed)
	w.send(late)
	is(t, w.drain(), "")
	is(t, w.locks(), "")
}

func TestAutoplanSkipsDraftsAndForks(t *testing.T) {
	w := newWorld(t)
	w.edit(1, func(live *forge.MergeRequest) { live.Draft = true })
	w.push(1, "a")
	is(t, w.drain(), "")
	w.edit(1, func(live *forge.MergeRequest) { live.Draft = false })
	w.send(w.event(1, forge.EventChanged))
	is(t, w.drain(), "plan a")

	w.edit(2, func(live *forge.MergeRequest) { live.Fork = true })
	w.push(2, "b")
	w.say(2, command.Plan)
	is(t, w.drain(), "")
	is(t, w.lastReply(2), "fork")
}

func TestRetargetAndReopenPlanAgain(t *testing.T) {
	w := newWorld(t)
	w.ready(1, "a")
	w.edit(1, func(live *forge.MergeRequest) { live.TargetBranch = "release" })
	w.send(w.event(1, forge.EventChanged))
	is(t, w.drain(), "plan a")
	w.end(1, forge.Closed)
	w.edit(1, func(live *forge.MergeRequest) { live.State = forge.Open })
	w.send(w.event(1, forge.EventReopened))
	is(t, w.drain(), "plan a")
}

func TestPushReplacesRunningPlansAndKeepsTheLock(t *testing.T) {
	w := newWorld(t)
	w.push(1, "a", "b")
	old := w.take()
	w.push(2, "a")
	w.commit(1, "a")
	w.machine.Handle(w.event(1, forge.EventChanged))
	is(t, w.flush().Revoked[protocol.DefaultPool][0], old.Attempt)
	is(t, w.succeed(old), protocol.VerdictGone)
	is(t, w.drain(), "plan a")
	is(t, w.plans(1), "a ready")
	is(t, w.locks(), "a 1<2")
}

func TestPlanOfOneProjectLeavesTheOthersMissing(t *testing.T) {
	w := newWorld(t)
	w.edit(1, func(live *forge.MergeRequest) { live.Draft = true })
	w.push(1, "a", "b")
	w.send(w.comment(1, command.Plan, "a"))
	w.send(w.comment(1, command.Plan, "other"))
	is(t, w.drain(), "plan a, plan other")
	is(t, w.plans(1), "a ready, b missing not_planned, other ready")
	w.say(1, command.Plan)
	w.drain()
	is(t, w.plans(1), "a ready, b ready")
}

func TestFailedDiscoveryDiscardsPlans(t *testing.T) {
	w := newWorld(t)
	w.ready(1, "a")
	w.push(1, "a")
	discovery, _ := w.next()
	w.finish(discovery, protocol.Result{Outcome: protocol.Failed, Error: "merge conflict"})
	view, _ := w.machine.View(mrOf(1))
	is(t, view.MR.Searched.Reason, runs.ReasonDiscoveryFailed)
	is(t, view.MR.Searched.Error, "merge conflict")
	is(t, w.locks(), "")
}

func TestLostPlanRunsElsewhereThenFails(t *testing.T) {
	w := newWorld(t)
	w.push(1, "a")
	first := w.take()
	_, verdict := w.tryClaim(first.Job)
	is(t, verdict, protocol.VerdictTaken)
	w.silence()
	w.take()
	is(t, w.succeed(first), protocol.VerdictTaken)
	w.silence()
	w.take()
	w.silence()
	is(t, w.plans(1), "a failed worker_lost")
}

func TestCancelStopsPlans(t *testing.T) {
	w := newWorld(t)
	w.push(1, "a", "b", "c")
	w.succeed(w.take())
	running := w.take()
	w.say(1, command.Cancel)
	is(t, w.succeed(running), protocol.VerdictGone)
	is(t, w.drain(), "")
	is(t, w.plans(1), "a ready, b missing cancelled, c missing cancelled")
	is(t, w.show(1)[0].Tally, runs.Tally{Stopped: 2})
}

func TestCancelOfOneProjectReachesARunThatHasNotFoundItYet(t *testing.T) {
	w := newWorld(t)
	w.push(1, "a", "b")
	w.send(w.comment(1, command.Cancel, "a"))
	is(t, w.drain(), "plan b")
}

func TestLargeRunIsReleasedAWindowAtATime(t *testing.T) {
	w := newWorld(t)
	var dirs []string
	for n := range 900 {
		dirs = append(dirs, fmt.Sprint("p", n))
	}
	w.push(1, dirs...)
	w.succeed(w.take())
	is(t, len(w.queue), 16)
	is(t, w.queue[0].Lane, protocol.LaneBulk)
	is(t, strings.Count(w.drain(), "plan"), 899)
}

func TestOldRecordsAreForgotten(t *testing.T) {
	w := newWorld(t)
	for range 30 {
		w.ready(1, "a")
	}
	is(t, len(w.stored), 1+1+1+20*3) // the MR, its plan and lock, and each run with two jobs
	w.end(1, forge.Merged)
	w.now = w.now.Add(8 * 24 * time.Hour)
	w.machine.Collect()
	w.flush()
	is(t, len(w.stored), 0)
}
