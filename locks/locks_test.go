package locks_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/terraweft/weft/locks"
	"github.com/terraweft/weft/protocol"
)

var (
	repo = protocol.Repo{Forge: protocol.GitLab, Path: "org/infra"}
	now  = time.Unix(0, 0)
)

func id(dir string) locks.ID {
	return locks.ID{Repo: repo, Project: protocol.Project{Dir: dir, Workspace: "default"}}
}

// want has a merge request ask for locks. A lower number has an older ticket.
func want(table *locks.Table, mr int, dirs ...string) {
	for _, dir := range dirs {
		table.Acquire(id(dir), locks.Party{MR: mr, Ticket: now.Add(time.Duration(mr))}, now)
	}
}

func check(t *testing.T, table *locks.Table, dir, want string) {
	t.Helper()
	got := "free"
	if lock, held := table.Get(id(dir)); held {
		got = fmt.Sprint(lock.Holder.MR)
		for _, waiter := range lock.Line {
			got += fmt.Sprint("<", waiter.MR)
		}
	}
	if got != want {
		t.Errorf("lock %s is %s, want %s", dir, got, want)
	}
}

func TestLineIsOrderedByTicket(t *testing.T) {
	table := locks.NewTable(nil)
	for _, mr := range []int{3, 4, 1, 2, 4, 3} {
		want(table, mr, "a")
	}
	check(t, table, "a", "3<1<2<4")
	for _, step := range []struct {
		leaves int
		then   string
	}{{2, "3<1<4"}, {9, "3<1<4"}, {3, "1<4"}, {1, "4"}, {4, "free"}} {
		table.Leave(id("a"), step.leaves, now)
		check(t, table, "a", step.then)
	}
}

// ring has 1 wait for 2, 2 for 3, and 3 for 1.
func ring(applied ...string) *locks.Table {
	table := locks.NewTable(nil)
	want(table, 1, "a")
	want(table, 2, "b")
	want(table, 3, "c", "own", "a")
	want(table, 1, "b")
	want(table, 2, "c")
	for _, dir := range applied {
		table.MarkApplied(id(dir))
	}
	return table
}

func TestYoungestThatCanGivesWay(t *testing.T) {
	for _, c := range []struct {
		applied []string
		want    []locks.Handover
	}{
		{nil, []locks.Handover{{ID: id("c"), From: 3}}},
		{[]string{"c"}, []locks.Handover{{ID: id("b"), From: 2}}},
		{[]string{"b", "c"}, []locks.Handover{{ID: id("a"), From: 1}}},
		{[]string{"a", "b", "c"}, nil},
	} {
		table := ring(c.applied...)
		if diff := cmp.Diff(c.want, table.Untangle(repo, now)); diff != "" {
			t.Errorf("with %v applied (-want +got):\n%s", c.applied, diff)
		}
		if stuck := len(table.Deadlocked(repo)) > 0; stuck != (c.want == nil) {
			t.Errorf("with %v applied, deadlocked is %t", c.applied, stuck)
		}
		check(t, table, "own", "3")
	}
}
