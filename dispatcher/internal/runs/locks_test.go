package runs_test

import (
	"testing"

	"github.com/terraweft/weft/dispatcher/internal/command"
	"github.com/terraweft/weft/dispatcher/internal/forge"
	"github.com/terraweft/weft/protocol"
)

func TestLockPassesToTheNextInLineAfter(t *testing.T) {
	for name, happen := range map[string]func(*world){
		"merge":                 func(w *world) { w.end(1, forge.Merged) },
		"close":                 func(w *world) { w.end(1, forge.Closed) },
		"unlock":                func(w *world) { w.say(1, command.Unlock) },
		"the project's leaving": func(w *world) { w.push(1) },
		"deletion":              func(w *world) { w.machine.Deleted(mrOf(1)); w.flush() },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.ready(1, "a")
			w.ready(2, "a")
			w.ready(3, "a")
			is(t, w.locks(), "a 1<2<3")
			happen(w)
			is(t, w.drain(), "plan a")
			is(t, w.plans(2), "a ready")
			is(t, w.locks(), "a 2<3")
		})
	}
}

func TestYoungerMergeRequestEndsACycle(t *testing.T) {
	w := newWorld(t)
	w.ready(1, "a")
	w.ready(2, "b", "c")
	w.ready(1, "a", "b")
	w.ready(2, "a", "b", "c")
	is(t, w.locks(), "a 1<2, b 1<2, c 2")
	is(t, w.plans(1), "a ready, b ready")
	w.end(1, forge.Merged)
	w.drain()
	is(t, w.plans(2), "a ready, b ready, c ready")
}

func TestCycleOfAppliedProjectsAsksPeople(t *testing.T) {
	w := newWorld(t)
	for mr, dir := range []string{"a", "b"} {
		w.ready(mr+1, dir)
		w.say(mr+1, command.Apply)
		w.drain()
	}
	w.ready(1, "a", "b")
	w.ready(2, "a", "b")
	is(t, w.locks(), "a 1<2, b 2<1")
	view, _ := w.machine.View(mrOf(1))
	is(t, view.Plans[1].Deadlocked, true)
}

func TestDiscoveryThatAMergeOvertookStartsAgain(t *testing.T) {
	w, apply := applying(t)
	w.succeed(apply)
	w.push(2, "a")
	behind, _ := w.next()
	w.end(1, forge.Merged)
	is(t, w.succeed(behind), protocol.VerdictTaken)
	is(t, w.drain(), "plan a")
}
