package runs

import (
	"maps"
	"slices"
	"strings"

	"github.com/terraweft/weft/internal/repoconfig"
	"github.com/terraweft/weft/locks"
	"github.com/terraweft/weft/protocol"
)

func (p *Plan) locksOnPlan() bool { return p.Locking == "" || p.Locking == repoconfig.LockOnPlan }

// wantsLock reports whether a plan in this state may yet lead to an apply, or has.
func (s PlanState) wantsLock() bool {
	return s == PlanWaiting || s == PlanDue || s == PlanPlanning || s == PlanReady || s == PlanApplying || s == PlanUnknown
}

func (m *Machine) needsLock(plan *Plan) bool {
	switch {
	case plan.State == PlanWaiting || plan.State == PlanApplying || plan.State == PlanUnknown, plan.State.wantsLock() && plan.locksOnPlan():
		return true
	case plan.Locking == repoconfig.LockDisabled || !m.mrs[plan.MR].isOpen():
		return false
	}
	// The lock is kept for the plan that must follow one that is out of date, or that looked at only a part.
	outdated := plan.State == PlanMissing && slices.Contains([]Reason{ReasonPushed, ReasonReplaced, ReasonStale}, plan.Reason)
	return m.hasApplied(plan) || plan.locksOnPlan() && m.holds(plan) && (outdated || plan.State == PlanEmpty && plan.Partial())
}

func lockID(plan *Plan) locks.ID { return locks.ID{Repo: plan.MR.Repo, Project: plan.Project} }

func (m *Machine) holds(plan *Plan) bool {
	lock, held := m.locks.Get(lockID(plan))
	return held && lock.Holder.MR == plan.MR.Number
}

func (m *Machine) hasApplied(plan *Plan) bool {
	lock, _ := m.locks.Get(lockID(plan))
	return lock.Applied && lock.Holder.MR == plan.MR.Number
}

func (m *Machine) acquire(plan *Plan) bool {
	mr := m.mrs[plan.MR]
	if mr.Ticket.IsZero() {
		mr.Ticket = m.world.Now()
		m.save(&mr.MR)
	}
	held := m.locks.Acquire(lockID(plan), locks.Party{MR: mr.ID.Number, Ticket: mr.Ticket}, m.world.Now())
	if !held {
		m.lineMoved(lockID(plan))
	}
	return held
}

func (m *Machine) leave(plan *Plan) {
	if m.locks.Leave(lockID(plan), plan.MR.Number, m.world.Now()) {
		m.lineMoved(lockID(plan))
	}
}

// lineMoved gives a lock's new holder its turn, and tells those who still wait.
func (m *Machine) lineMoved(id locks.ID) {
	lock, held := m.locks.Get(id)
	if !held {
		return
	}
	if plan := m.mrs[protocol.MR{Repo: id.Repo, Number: lock.Holder.MR}].plans[id.Project]; plan.State == PlanWaiting {
		m.setPlan(plan, PlanDue, "")
	}
	for _, waiter := range lock.Line {
		m.touch(m.mrs[protocol.MR{Repo: id.Repo, Number: waiter.MR}], Progress)
		m.pending.tangled[id.Repo] = struct{}{}
	}
}

// untangle takes locks from merge requests that would otherwise wait for each other forever.
func (m *Machine) untangle() {
	byKey := func(a, b protocol.Repo) int { return strings.Compare(a.Key(), b.Key()) }
	for _, repo := range slices.SortedFunc(maps.Keys(m.pending.tangled), byKey) {
		handovers := m.locks.Untangle(repo, m.world.Now())
		for _, handover := range handovers {
			plan := m.mrs[protocol.MR{Repo: repo, Number: handover.From}].plans[handover.ID.Project]
			// It waits from now on, so stopping its job must not cost it the place in line.
			job := m.stoppableJob(plan)
			m.setPlan(plan, PlanWaiting, "")
			if job != nil {
				m.skip(job, ReasonLocked)
			}
		}
		for _, handover := range handovers {
			m.lineMoved(handover.ID)
		}
		// What is left of a cycle needs a person, and all who are in it must be told.
		for number := range m.locks.Deadlocked(repo) {
			m.touch(m.mrs[protocol.MR{Repo: repo, Number: number}], Progress)
		}
		delete(m.pending.tangled, repo)
	}
}
