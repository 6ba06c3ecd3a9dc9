package locks

import (
	"slices"
	"strings"
	"time"

	"github.com/terraweft/weft/protocol"
)

// Handover is a lock that its holder gave up to end a cycle. From is now in its line.
type Handover struct {
	ID   ID
	From int
}

// waits maps each merge request to the holders that it waits for, and those to the locks.
type waits map[int]map[int][]*Lock

// Untangle ends cycles of merge requests that wait for each other: the youngest
// one that can gives up the locks that another in the cycle waits for. An
// applied lock is never given up, so some cycles stay; see Deadlocked.
func (t *Table) Untangle(repo protocol.Repo, now time.Time) []Handover {
	var handovers []Handover
	// A lock moves against the order of tickets at most once per call, and that bounds the loop.
	moved := map[ID]bool{}
	for {
		graph := t.waits(repo)
		waiter, held := graph.weakestLink(moved)
		if held == nil {
			return handovers
		}
		for _, lock := range held {
			from := lock.Holder
			lock.passTo(lock.Place(waiter), now)
			lock.enqueue(from)
			moved[lock.ID] = moved[lock.ID] || compareAge(from, lock.Holder) < 0
			t.note(lock)
			handovers = append(handovers, Handover{ID: lock.ID, From: from.MR})
		}
	}
}

// Deadlocked maps each merge request that is in a cycle to the holders through
// which it is. After Untangle, only a person can end such a cycle.
func (t *Table) Deadlocked(repo protocol.Repo) map[int][]int {
	graph, cycles := t.waits(repo), map[int][]int{}
	for mr, holders := range graph {
		for holder := range holders {
			if graph.reaches(holder, mr, map[int]bool{}) {
				cycles[mr] = append(cycles[mr], holder)
			}
		}
	}
	return cycles
}

func (t *Table) waits(repo protocol.Repo) waits {
	graph := waits{}
	for _, lock := range t.contested[repo] {
		for _, waiter := range lock.Line {
			if graph[waiter.MR] == nil {
				graph[waiter.MR] = map[int][]*Lock{}
			}
			graph[waiter.MR][lock.Holder.MR] = append(graph[waiter.MR][lock.Holder.MR], lock)
		}
	}
	return graph
}

// weakestLink finds, among the waits that lie on a cycle and whose locks can all
// be given up, the one with the youngest holder; among those, the oldest waiter.
func (w waits) weakestLink(moved map[ID]bool) (waiter int, held []*Lock) {
	var bestWaiter Party
	for mr, holders := range w {
		for holder, locks := range holders {
			fixed := slices.ContainsFunc(locks, func(l *Lock) bool { return l.Applied || moved[l.ID] })
			if fixed || !w.reaches(holder, mr, map[int]bool{}) {
				continue
			}
			party := locks[0].Line[locks[0].Place(mr)]
			if held == nil || compareAge(locks[0].Holder, held[0].Holder) > 0 ||
				holder == held[0].Holder.MR && compareAge(party, bestWaiter) < 0 {
				bestWaiter, held = party, locks
			}
		}
	}
	slices.SortFunc(held, func(a, b *Lock) int { return strings.Compare(a.Key(), b.Key()) })
	return bestWaiter.MR, held
}

func (w waits) reaches(from, to int, seen map[int]bool) bool {
	if from == to {
		return true
	}
	seen[from] = true
	for next := range w[from] {
		if !seen[next] && w.reaches(next, to, seen) {
			return true
		}
	}
	return false
}
