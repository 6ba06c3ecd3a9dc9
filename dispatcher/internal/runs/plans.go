package runs

import (
	"maps"
	"slices"
	"strings"

	"github.com/terraweft/weft/locks"
	"github.com/terraweft/weft/protocol"
)

func (m *Machine) newPlan(mr *mr, found protocol.Found) *Plan {
	plan := &Plan{MR: mr.ID, Project: found.Project, Unaffected: !found.Affected}
	mr.plans[plan.Project] = plan
	m.setPlan(plan, PlanMissing, ReasonNotPlanned)
	return plan
}

func (m *Machine) deletePlan(plan *Plan) {
	delete(m.mrs[plan.MR].plans, plan.Project)
	m.remove(plan)
}

// setPlan is the only place where a plan's state changes. It lets go of a lock that the new state has no use for.
func (m *Machine) setPlan(plan *Plan, state PlanState, reason Reason) {
	mr := m.mrs[plan.MR]
	if plan.State == PlanDue {
		mr.due--
	}
	if state == PlanDue {
		mr.due++
	}
	plan.State, plan.Reason = state, reason
	m.save(plan)
	m.touch(mr, Progress)
	if !m.needsLock(plan) {
		m.leave(plan)
	}
}

func (m *Machine) needsLock(plan *Plan) bool {
	switch plan.State {
	case PlanWaiting, PlanDue, PlanPlanning, PlanReady, PlanApplying, PlanUnknown:
		return true
	default:
	}
	// A plan that is only out of date keeps the lock for its successor.
	outdated := plan.State == PlanMissing && slices.Contains([]Reason{ReasonPushed, ReasonReplaced, ReasonStale}, plan.Reason)
	return m.mrs[plan.MR].isOpen() && (m.hasApplied(plan) || outdated && m.holds(plan))
}

// discard throws away a plan, or the work towards one. What an apply has done, or is doing, stays on record.
func (m *Machine) discard(plan *Plan, reason Reason) {
	m.stopJobOf(plan, reason)
	switch plan.State {
	case PlanApplying, PlanUnknown:
	case PlanApplied, PlanApplyFailed, PlanEmpty:
		m.setPlan(plan, plan.State, plan.Reason)
	default:
		m.setPlan(plan, PlanMissing, reason)
	}
}

// stoppableJob returns the job that is making the plan, or that is about to apply it.
func (m *Machine) stoppableJob(plan *Plan) *job {
	switch {
	case plan.State == PlanPlanning:
		return m.jobs[plan.Job]
	case plan.State == PlanApplying && !m.isApplying(plan):
		return m.jobs[plan.ApplyJob]
	}
	return nil
}

func (m *Machine) stopJobOf(plan *Plan, reason Reason) {
	if job := m.stoppableJob(plan); job != nil {
		m.skip(job, reason)
	}
}

// isApplying reports whether the plan's apply has started and not ended.
func (m *Machine) isApplying(plan *Plan) bool {
	return plan.State == PlanApplying && m.jobs[plan.ApplyJob].State == JobStarted
}

func lockID(plan *Plan) locks.ID { return locks.ID{Repo: plan.MR.Repo, Project: plan.Project} }

func (m *Machine) holds(plan *Plan) bool {
	lock, held := m.locks.Get(lockID(plan))
	return held && lock.Holder.MR == plan.MR.Number
}

func (m *Machine) holdsOrWaits(plan *Plan) bool { return plan.State == PlanWaiting || m.holds(plan) }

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
