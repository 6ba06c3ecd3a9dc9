package e2e

import (
	"testing"

	"github.com/terraweft/weft/internal/testkit/fakegitlab"
)

func TestPlanAfterWaitingKeepsTheMergedHoldersResources(t *testing.T) {
	t.Parallel()
	w := withFleet(t, setup{workers: []string{"a", "b"}})
	w.commit("main", files{"net/backend.tf": w.backend("net")})
	holder := w.open(files{"net/first.tf": resource("first", "of-the-holder")})
	holder.planned()
	waiter := w.open(files{"net/second.tf": resource("second", "of-the-waiter")})
	waiter.shows("Waiting for", holder.ref())
	waiter.reaches("weft/plan", running)

	holder.apply()
	w.has(waiter.ask("weft apply"), "another merge request holds the lock")
	w.ran(plan, "net")
	holder.merge()

	w.has(waiter.planned("of-the-waiter"), "1 to add, 0 to change, 0 to destroy")
	waiter.apply()
	w.has(w.state("net"), "of-the-holder", "of-the-waiter")
}

func TestTwoMergeRequestsThatWantEachOthersLocksBothFinish(t *testing.T) {
	t.Parallel()
	w := withFleet(t, setup{workers: []string{"a", "b"}})
	w.commit("main", files{"x/backend.tf": w.backend("x"), "y/backend.tf": w.backend("y")})
	older := w.open(files{"x/older.tf": resource("older", "older-in-x")})
	older.planned()
	younger := w.open(files{"y/younger.tf": resource("younger", "younger-in-y")})
	younger.planned()

	younger.push(files{"x/younger.tf": resource("younger", "younger-in-x")})
	younger.shows("Waiting for", older.ref())
	older.push(files{"y/older.tf": resource("older", "older-in-y")})

	older.planned("older-in-x", "older-in-y")
	younger.shows("2 waiting")
	older.apply()
	older.merge()
	younger.planned("younger-in-x", "younger-in-y")
	younger.apply()
	younger.merge()
	w.has(w.state("x"), "older-in-x", "younger-in-x")
	w.has(w.state("y"), "older-in-y", "younger-in-y")
}

func TestLockPassesToTheNextInLine(t *testing.T) {
	t.Parallel()
	for name, letGo := range map[string]func(*mr){
		"on close": func(holder *mr) { holder.w.must(holder.Close()) },
		"on unlock": func(holder *mr) {
			holder.w.has(holder.ask("weft unlock"), "Unlocked 1 project")
			holder.w.has(holder.ask("weft apply"), "not applied")
		},
		"when the project leaves the merge request": func(holder *mr) {
			holder.w.must(holder.Push(fakegitlab.Change{Delete: []string{"a/holder.tf"}}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := withServer(t, setup{})
			w.commit("main", files{"a/backend.tf": w.backend("a")})
			holder := w.open(files{"a/holder.tf": resource("holder", "first")})
			holder.planned()
			next := w.open(files{"a/next.tf": resource("next", "second")})
			next.shows("Waiting for", holder.ref())
			last := w.open(files{"a/last.tf": resource("last", "third")})
			last.shows("Waiting for", holder.ref(), "1 ahead in line")

			letGo(holder)
			next.planned(`"second"`)
			last.shows("Waiting for", next.ref())
			w.ran(plan, "a", "a")
			w.ran(apply)
		})
	}
}
