package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

const (
	// searchLimit ends a search that has found no order. That counts as a violation.
	searchLimit = time.Minute
	// eventsShown is how much of a broken history is printed.
	eventsShown = 12
)

// LockAct is what a merge request did with a lock.
type LockAct string

// The acts.
const (
	// Holds means that it had the lock, and kept it until a Frees.
	Holds LockAct = "holds"
	// Borrows means that it had the lock, and may have given it up unseen, to end a cycle.
	Borrows LockAct = "borrows"
	// Frees means that it gave up the lock, if it had it.
	Frees LockAct = "frees"
)

// LockEvent happened at some instant between two times.
type LockEvent struct {
	Project  string
	MR       int
	Act      LockAct
	Why      string
	From, To time.Time
}

func (e LockEvent) String() string {
	const clock = "15:04:05.000"
	return fmt.Sprintf("%s to %s: !%d %s (%s)", e.From.Format(clock), e.To.Format(clock), e.MR, e.Act, e.Why)
}

const nobody = 0

// mutex has the holder's number as its state.
var mutex = porcupine.Model{
	Init: func() any { return nobody },
	Step: func(state, input, _ any) (bool, any) {
		holder, event := state.(int), input.(LockEvent)
		switch {
		case holder != nobody && holder != event.MR:
			return event.Act == Frees, holder
		case event.Act == Holds:
			return true, event.MR
		case event.Act == Frees:
			return true, nobody
		}
		return true, holder
	},
}

// CheckLocks looks for an order of each project's events that a lock allows. An apply needs the lock at
// its start and at its end. A plan proves nothing by running: a worker may not know yet that its job is gone.
func CheckLocks(runs []Run, events []LockEvent) (found []Violation) {
	histories := map[string][]LockEvent{}
	for _, event := range slices.Concat(events, heldForApplies(runs)) {
		histories[event.Project] = append(histories[event.Project], event)
	}
	for _, project := range slices.Sorted(maps.Keys(histories)) {
		history := histories[project]
		slices.SortStableFunc(history, func(a, b LockEvent) int { return a.To.Compare(b.To) })
		operations := make([]porcupine.Operation, len(history))
		for i, event := range history {
			operations[i] = porcupine.Operation{Input: event, Call: event.From.UnixNano(), Return: event.To.UnixNano()}
		}
		if result, info := porcupine.CheckOperationsVerbose(mutex, operations, searchLimit); result != porcupine.Ok {
			found = append(found, broken(OneHolder, "the history of %s is %s near:\n%s", project, strings.ToLower(string(result)), near(history, info)))
		}
	}
	return found
}

func heldForApplies(runs []Run) (events []LockEvent) {
	for _, run := range runs {
		if run.Step != Apply {
			continue
		}
		events = append(events, LockEvent{run.Project, run.MR, Holds, "apply starts on " + run.Worker, run.Start, run.Start})
		if !run.End.IsZero() {
			events = append(events, LockEvent{run.Project, run.MR, Holds, "apply ends", run.End, run.End})
		}
	}
	return events
}

// near lists the events around the end of the longest order that was found.
func near(history []LockEvent, info porcupine.LinearizationInfo) string {
	longest := 0
	for _, order := range slices.Concat(info.PartialLinearizations()...) {
		longest = max(longest, len(order))
	}
	var text strings.Builder
	for _, event := range history[max(0, longest-eventsShown/2):min(len(history), longest+eventsShown/2)] {
		fmt.Fprintln(&text, event)
	}
	return text.String()
}
