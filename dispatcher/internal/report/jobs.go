package report

import (
	"cmp"

	"github.com/terraweft/weft/dispatcher/internal/command"
	"github.com/terraweft/weft/dispatcher/internal/runs"
	"github.com/terraweft/weft/protocol"
)

// applyReply is the lasting record of an apply.
func (w Writer) applyReply(v runs.View, run runs.RunView, rows []row, space *room) string {
	if len(rows) == 0 {
		return blocks("Nothing was applied, because no plan with changes is ready.", w.waitingNotes(v.Plans), w.nextOrPlan(v, run))
	}
	head, sum := "**Apply of "+commit(run.Source.Head)+": "+rows[0].kind+"**", ""
	if len(rows) > 1 {
		var counts []*protocol.Counts
		for _, job := range run.Jobs {
			if job.State == runs.JobSucceeded {
				counts = append(counts, job.Result.Counts)
			}
		}
		head = "**Apply of " + commit(run.Source.Head) + ": " + tally(rows) + "**"
		if sum = total(counts, past); sum != "" {
			sum = "In the applied projects: " + sum + "."
		}
	}
	return blocks(
		head, sum,
		overview(rows, space, "The plan comment has their state."),
		unknownWarning(ofKind(rows, kindUnknown)),
		skips(run),
		w.waitingNotes(v.Plans),
		problems(rows, space),
		outputs(rows, space, "This is the end of the output. Read the whole:"),
		w.nextSteps(v),
	)
}

// skips says once for each reason why jobs did not run, and what to do.
func skips(run runs.RunView) string {
	var notes []string
	for _, g := range groupBy(run.Jobs, func(job runs.Job) runs.Reason { return skipReason(run, job) }) {
		rows := make([]row, len(g))
		for i, job := range g {
			rows[i].project = job.Project
		}
		reason := skipReason(run, g[0])
		words := explain(reason)
		if reason == runs.ReasonLocked {
			words.advice = "" // the notes on waiting plans have it
		}
		if words.replan {
			words.advice = pick(len(g), "It needs a new plan.", "They need new plans.")
		}
		notes = append(notes, join(" ", names(rows)+pick(len(g), " was", " were")+" not "+outcomeOf(run.Command.Verb)+", because "+words.why+".", words.advice))
	}
	return blocks(notes...)
}

func skipReason(run runs.RunView, job runs.Job) runs.Reason {
	if job.State == runs.JobSkipped {
		return cmp.Or(job.Reason, run.Reason)
	}
	if job.State == runs.JobFailed {
		return job.Reason
	}
	return ""
}

func (w Writer) jobRows(run runs.RunView) []row {
	rows := make([]row, len(run.Jobs))
	for i, job := range run.Jobs {
		rows[i] = w.jobRow(run, job)
	}
	return byRank(rows)
}

func (w Writer) jobRow(run runs.RunView, job runs.Job) row {
	verb, result := run.Command.Verb, job.Result
	r := row{project: job.Project, links: []string{w.log(job.Attempt)}}
	switch job.State {
	case runs.JobUnknown:
		r.rank, r.kind, r.status = rankUnknown, kindUnknown, "⚠️ Apply outcome unknown"
	case runs.JobFailed:
		r.rank, r.kind, r.status, r.problem = rankFailed, kindFailed, "❌ Failed", result.Error
	case runs.JobSkipped:
		r.rank, r.kind, r.status = rankBlocked, "skipped", "Skipped"
		if verb == command.Plan && job.Reason == runs.ReasonLocked {
			r.kind, r.status = "waiting", "🔒 Waiting"
		}
	case runs.JobSucceeded:
		r.rank, r.kind, r.status = rankDone, "done", "Done"
		switch {
		case verb == command.Apply:
			r.kind, r.status, r.changes = "applied", "✅ Applied", changes(result.Counts, past)
		case verb == command.Plan && result.Changes:
			r.rank, r.kind, r.status, r.changes = rankReady, "with changes", "Planned", changes(result.Counts, future)
			r.links = []string{w.output("plan", job.Attempt, protocol.ArtifactPlanText), w.log(job.Attempt)}
		case verb == command.Plan:
			r.rank, r.kind, r.status = rankEmpty, kindEmpty, "No changes"
		}
	default:
		r.rank, r.kind, r.status = rankWorking, "not finished", "⏳ Not finished"
	}
	// An apply's reply gives its reasons below the table.
	if reason := skipReason(run, job); reason != "" && verb != command.Apply {
		r.status += ": " + explain(reason).why
	}
	if verb == command.Apply || verb == command.Version && job.State == runs.JobSucceeded {
		r.output, r.partial = fence("text", result.Excerpt), result.Truncated
	}
	return r
}
