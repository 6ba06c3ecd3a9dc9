package runs

import (
	"slices"

	"github.com/terraweft/weft/locks"
	"github.com/terraweft/weft/protocol"
)

// repair makes locks and plans agree again after someone deleted a key by hand,
// or restored only one of the buckets. Weft's own writes never need it.
func (m *Machine) repair(stored []locks.Lock) {
	for _, lock := range stored {
		for _, party := range append(slices.Clone(lock.Line), lock.Holder) {
			if mr := m.mrs[protocol.MR{Repo: lock.Repo, Number: party.MR}]; mr == nil || mr.plans[lock.Project] == nil {
				m.locks.Leave(lock.ID, party.MR, m.world.Now())
			}
		}
	}
	for _, mr := range m.sortedMRs() {
		for _, plan := range mr.sortedPlans() {
			switch lock, _ := m.locks.Get(lockID(plan)); {
			case plan.State == PlanWaiting:
				if lock.Place(mr.ID.Number) < 0 && m.acquire(plan) {
					m.setPlan(plan, PlanDue, "")
				}
			case m.holds(plan) || !m.needsLock(plan):
			case plan.State == PlanUnknown || m.isApplying(plan):
				if _, held := m.locks.Get(lockID(plan)); !held && m.acquire(plan) {
					m.locks.MarkApplied(lockID(plan))
				}
			default:
				m.discard(plan, ReasonUnlocked)
			}
		}
	}
}
