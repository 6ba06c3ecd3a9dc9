package runs

import (
	"slices"

	"github.com/terraweft/weft/protocol"
)

func (m *Machine) audit(entry protocol.AuditEntry) {
	entry.ID, entry.Time = m.world.NewID(), m.world.Now()
	m.pending.audit = append(m.pending.audit, entry)
}

func (r *run) auditEntry(kind protocol.AuditKind, result string) protocol.AuditEntry {
	return protocol.AuditEntry{
		Kind: kind, Result: result, User: r.Trigger.User.Name, Command: string(r.Command.Verb), MR: r.MR, Run: r.ID, Commit: r.Source.Head,
	}
}

func (j *job) auditEntry(kind protocol.AuditKind, result string) protocol.AuditEntry {
	entry := j.run.auditEntry(kind, result)
	entry.Project, entry.Worker, entry.Plan = j.Project, j.Worker, j.Bundle
	if plan := j.run.mr.plans[j.Project]; plan != nil && j.Bundle != "" && plan.bundle() == j.Bundle {
		entry.Commit, entry.Target = plan.Head, plan.Target
	}
	if j.Asker != "" {
		entry.User = j.Asker
	}
	if j.Decision != nil {
		entry.Rule, entry.Reason = j.Decision.Rule, j.Decision.Reason
	}
	return entry
}

func (j *job) interruptedBy(by *run) protocol.AuditEntry {
	entry := by.auditEntry(protocol.AuditOutcome, "interrupted")
	entry.Project, entry.Worker, entry.Plan = j.Project, j.Worker, j.Bundle
	return entry
}

// auditPlan records what a command without jobs of its own did to a project.
func (m *Machine) auditPlan(by *run, plan *Plan, kind protocol.AuditKind, result string, rules map[protocol.Project]string) {
	entry := by.auditEntry(kind, result)
	entry.Project, entry.Plan, entry.Rule = plan.Project, plan.bundle(), rules[plan.Project]
	m.audit(entry)
}

// rules maps the projects of a run's decisions to the rules that allowed them.
func (r *run) allowingRules() map[protocol.Project]string {
	rules := map[protocol.Project]string{}
	for _, job := range slices.Backward(r.jobs) {
		if job.Decision != nil {
			rules[job.Project] = job.Decision.Rule
		}
	}
	return rules
}

func (p *Plan) bundle() protocol.Digest {
	if p.Result.Bundle == nil {
		return ""
	}
	return p.Result.Bundle.SHA256
}
