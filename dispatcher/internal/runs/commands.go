package runs

import (
	"slices"

	"github.com/terraweft/weft/dispatcher/internal/command"
	"github.com/terraweft/weft/protocol"
)

func (m *Machine) command(mr *mr, event Event) {
	run := m.newRun(mr, event.Command, event.Trigger)
	switch verb := event.Command.Verb; {
	case event.Refusal != "":
		run.Error, run.Mistake = event.Error, event.Mistake
		m.cut(run, event.Refusal)
	case verb == command.Help:
		m.finishRun(run)
	case verb == command.Cancel:
		m.cancel(run)
	case verb == command.Unlock:
		m.unlock(run)
	case !mr.isOpen():
		m.cut(run, ReasonClosed)
	case mr.Live.Fork && !m.config.AllowForks:
		m.cut(run, ReasonFork)
	case verb == command.Plan:
		m.askForPlans(run)
	case verb == command.Apply && mr.Searched == nil:
		m.cut(run, ReasonNoMatch)
	}
	// Any other run waits for its turn to discover.
}

// plansAll reports whether the run plans everything that its merge request affects.
func (r *run) plansAll() bool {
	return r.Command.Verb == command.Plan && r.Command.Select.IsZero() && r.Trigger.Kind != TriggerTurn
}

func (m *Machine) askForPlans(asking *run) {
	mr := asking.mr
	if asking.plansAll() {
		for _, run := range mr.activeRuns() {
			if run != asking && run.Command.Verb == command.Plan {
				m.cut(run, ReasonReplaced)
			}
		}
		mr.Covered = true
	}
	mr.Searched = &Searched{Run: asking.ID, Head: mr.Live.Head, Reason: ReasonDiscovering}
	m.save(&mr.MR)
}

// cancel stops jobs, and gives up places in line, which would start jobs later.
func (m *Machine) cancel(by *run) {
	m.stopSelected(by, ReasonCancelled)
	for _, plan := range by.selectedPlans() {
		if plan.State == PlanWaiting || plan.State == PlanDue {
			m.discard(plan, ReasonCancelled)
			by.Tally.Stopped++
		}
	}
	m.finishRun(by)
}

func (m *Machine) unlock(by *run) {
	mr := by.mr
	locked := slices.DeleteFunc(by.selectedPlans(), func(p *Plan) bool { return !m.holdsOrWaits(p) })
	m.stopSelected(by, ReasonUnlocked)
	for _, plan := range locked {
		if plan.State == PlanApplying {
			continue
		}
		by.Tally.Freed++
		if plan.State == PlanUnknown {
			by.Tally.InDoubt++
		}
		m.leave(plan)
		if plan.State != PlanApplied && plan.State != PlanEmpty {
			m.setPlan(plan, PlanMissing, ReasonUnlocked)
		}
	}
	if by.Command.Select.IsZero() {
		mr.Covered = false
		m.save(&mr.MR)
	}
	m.finishRun(by)
}

// stopSelected stops what the run's command selects, and counts it in the run's tally.
func (m *Machine) stopSelected(by *run, reason Reason) {
	selector := by.Command.Select
	for _, run := range by.mr.activeRuns() {
		if run == by {
			continue
		}
		for _, job := range run.jobs {
			switch {
			case job.State.Over(), !selector.IsZero() && (job.Kind == protocol.JobDiscover || !selector.Matches(job.Project)):
			case job.State == JobStarted:
				by.Tally.Applying++
			default:
				by.Tally.Stopped++
				m.skip(job, reason)
			}
		}
		switch {
		case selector.IsZero() || run.Command.Select == selector:
			m.cut(run, reason)
		case run.State != RunWorking:
			// It has no jobs yet, and must not make one for these projects.
			run.Spared = append(run.Spared, selector)
			m.save(&run.Run)
		}
	}
	for _, plan := range by.selectedPlans() {
		if plan.Again {
			plan.Again = false
			m.save(plan)
		}
	}
}

func (r *run) selectedPlans() []*Plan {
	return slices.DeleteFunc(r.mr.sortedPlans(), func(p *Plan) bool { return !r.Command.Select.Matches(p.Project) })
}

func (r *run) spares(project protocol.Project) bool {
	return slices.ContainsFunc(r.Spared, func(s protocol.Selector) bool { return s.Matches(project) })
}
