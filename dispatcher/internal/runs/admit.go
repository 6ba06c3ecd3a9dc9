package runs

import (
	"cmp"
	"slices"

	"github.com/terraweft/weft/dispatcher/internal/command"
	"github.com/terraweft/weft/protocol"
)

func (r *run) search() *protocol.Search {
	search := &protocol.Search{Select: r.Command.Select}
	for project, plan := range r.mr.plans {
		if plan.Unaffected {
			search.Also = append(search.Also, project)
		}
	}
	slices.SortFunc(search.Also, compareProjects)
	return search
}

// admit turns what a run's discovery found into its jobs.
func (m *Machine) admit(run *run, discovery protocol.Discovery) {
	run.State, run.Source.Target = RunWorking, discovery.Target
	m.save(&run.Run)
	switch run.Command.Verb {
	case command.Plan:
		m.reconcile(run, discovery.Projects)
		m.admitPlans(run, discovery.Projects)
	case command.Apply:
		m.reconcile(run, discovery.Projects)
		m.admitApplies(run)
	default:
		for _, found := range discovery.Projects {
			if run.asksFor(found) {
				m.newJob(run, protocol.JobVersion, found.Project)
			}
		}
	}
	if len(run.jobs) == 1 && run.Trigger.Kind == TriggerComment && !run.plansAll() {
		run.Reason = ReasonNoMatch
	}
}

func (r *run) asksFor(found protocol.Found) bool {
	if r.Command.Select.IsZero() {
		return found.Affected
	}
	return r.Command.Select.Matches(found.Project)
}

// reconcile makes the list of plans true to the run's commits, so that no
// status is green while an affected project lacks a plan of its present inputs.
func (m *Machine) reconcile(run *run, projects []protocol.Found) {
	mr := run.mr
	present := make(map[protocol.Project]bool, len(projects))
	for _, found := range projects {
		plan := mr.plans[found.Project]
		switch {
		case plan == nil && !found.Affected:
			continue
		case plan == nil:
			plan = m.newPlan(mr, found)
		case run.plansAll() && !found.Affected && !m.hasApplied(plan):
			continue // a plan of everything drops what was only named before
		case plan.Inputs == found.Inputs:
		case m.planLater(plan):
		case plan.State.hasResult():
			m.stopJobOf(plan, ReasonStale)
			m.setPlan(plan, PlanMissing, ReasonStale)
		}
		present[found.Project] = true
		if plan.Unaffected == found.Affected {
			plan.Unaffected = !found.Affected
			m.save(plan)
		}
	}
	for _, plan := range mr.sortedPlans() {
		if !present[plan.Project] {
			m.depart(plan)
		}
	}
	// A later plan command has its own discovery to wait for.
	if mr.Searched.Reason != ReasonDiscovering || mr.Searched.Run == run.ID {
		mr.Searched = &Searched{Run: run.ID, Head: run.Source.Head, Target: run.Source.Target, Attempt: run.jobs[0].Attempt}
		m.save(&mr.MR)
	}
}

// hasResult reports whether the state says something of the inputs that were planned.
func (s PlanState) hasResult() bool {
	return s == PlanEmpty || s == PlanReady || s == PlanApplying || s == PlanApplied
}

// depart handles a project that the merge request no longer affects. If it was
// applied, it is planned once more, since taking the change back is a change too.
func (m *Machine) depart(plan *Plan) {
	switch {
	case !m.hasApplied(plan):
		m.discard(plan, ReasonReplaced)
		m.leave(plan)
		m.deletePlan(plan)
	case !plan.Unaffected:
		plan.Unaffected = true
		m.save(plan)
		if !m.planLater(plan) {
			m.discard(plan, ReasonReplaced)
			m.setPlan(plan, PlanDue, "")
		}
	case plan.State != PlanApplied:
		m.discard(plan, ReasonNoMatch) // its folder is gone
	}
}

// planLater reports whether an apply stands in the way of a new plan, which then follows its end.
func (m *Machine) planLater(plan *Plan) bool {
	blocked := plan.State == PlanUnknown || m.isApplying(plan)
	if blocked {
		plan.Again = true
		m.save(plan)
	}
	return blocked
}

func (m *Machine) admitPlans(run *run, projects []protocol.Found) {
	for _, found := range projects {
		plan := run.mr.plans[found.Project]
		switch {
		case run.spares(found.Project):
		case run.Trigger.Kind == TriggerTurn:
			if plan != nil && plan.State == PlanDue {
				m.plan(run, found, plan.ExtraArgs)
			}
		case run.asksFor(found), run.plansAll() && plan != nil:
			m.plan(run, found, run.Command.ExtraArgs)
		}
	}
}

// plan replaces a project's plan with one that the run makes, or with a place in line.
func (m *Machine) plan(run *run, found protocol.Found, extraArgs []string) {
	job := m.newJob(run, protocol.JobPlan, found.Project)
	plan := run.mr.plans[found.Project]
	if plan == nil {
		plan = m.newPlan(run.mr, found)
	}
	if m.planLater(plan) {
		plan.ExtraArgs = extraArgs
		m.skip(job, applyObstacle(plan))
		return
	}
	m.stopJobOf(plan, ReasonReplaced)
	*plan = Plan{
		MR: plan.MR, Project: plan.Project, State: plan.State, Unaffected: !found.Affected, ExtraArgs: extraArgs,
		Job: job.ID, Head: run.Source.Head, Target: run.Source.Target, Inputs: found.Inputs,
	}
	switch {
	case found.Error != "":
		job.Result = protocol.Result{Outcome: protocol.Failed, Error: found.Error}
		plan.Result = job.Result
		m.move(job, JobFailed)
		m.setPlan(plan, PlanFailed, "")
	case m.acquire(plan):
		m.setPlan(plan, PlanPlanning, "")
	default:
		m.setPlan(plan, PlanWaiting, "")
		m.skip(job, ReasonLocked)
	}
}

func (m *Machine) admitApplies(run *run) {
	for _, plan := range run.selectedPlans() {
		nothingToDo := plan.State == PlanEmpty || plan.State == PlanApplied && run.Command.Select.IsZero()
		if nothingToDo || run.spares(plan.Project) {
			continue
		}
		job := m.newJob(run, protocol.JobApply, plan.Project)
		switch {
		case plan.State != PlanReady:
			m.skip(job, applyObstacle(plan))
		case plan.ShownAt.IsZero() || !plan.ShownAt.Before(run.Trigger.Written):
			m.skip(job, ReasonNotShown)
		default:
			plan.ApplyJob, plan.ApplyAttempt = job.ID, ""
			m.setPlan(plan, PlanApplying, "")
		}
	}
}

// applyObstacle says why a plan that is not ready cannot be applied.
func applyObstacle(plan *Plan) Reason {
	switch plan.State {
	case PlanWaiting:
		return ReasonLocked
	case PlanDue, PlanPlanning:
		return ReasonNotShown
	case PlanApplying:
		return ReasonApplying
	case PlanApplied, PlanApplyFailed:
		return ReasonSpent
	case PlanUnknown:
		return ReasonInDoubt
	case PlanMissing:
		if plan.Reason == ReasonStale {
			return ReasonStale
		}
	default:
	}
	return ReasonNotPlanned
}

// failDiscovery ends a run that could not tell which projects it is about.
func (m *Machine) failDiscovery(job *job) {
	run, mr := job.run, job.run.mr
	run.Error = job.Result.Error
	reason := cmp.Or(job.Reason, ReasonDiscoveryFailed)
	if run.Command.Verb == command.Plan {
		for _, plan := range mr.sortedPlans() {
			if run.plansAll() || plan.State == PlanDue && run.Trigger.Kind == TriggerTurn {
				m.discard(plan, ReasonDiscoveryFailed)
			}
		}
		if mr.Searched.Reason != ReasonDiscovering || mr.Searched.Run == run.ID {
			mr.Searched = &Searched{Run: run.ID, Head: run.Source.Head, Reason: reason, Error: run.Error, Attempt: job.Attempt}
			m.save(&mr.MR)
		}
	}
	m.cut(run, reason)
}
