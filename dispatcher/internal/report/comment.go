package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/terraweft/weft/dispatcher/internal/forge"
	"github.com/terraweft/weft/dispatcher/internal/runs"
	"github.com/terraweft/weft/protocol"
)

// The order of rows: what needs a person's eye comes first.
const (
	rankUnknown = iota
	rankDestroys
	rankFailed
	rankBlocked
	rankReady
	rankWorking
	rankDone
	rankEmpty
)

const (
	kindUnknown = "outcome unknown"
	kindFailed  = "failed"
	kindEmpty   = "with no changes"
)

// Comment is the plan comment, or "" if none is due.
func (w Writer) Comment(v runs.View) string {
	if !commentDue(v) {
		return ""
	}
	rows := w.planRows(v.Plans)
	next := w.nextSteps(v)
	if reason := doubt(v.MR); reason != "" {
		return w.fit(len(rows), func(space *room) string {
			return blocks(w.doubtfulHead(v, reason, space), overview(rows, space, ""), unknownWarning(ofKind(rows, kindUnknown)), next)
		})
	}
	if len(rows) == 0 {
		return blocks("### Nothing to plan", "Commit "+commit(v.MR.Searched.Head)+" affects no project.")
	}
	hint := "A command for all projects covers them too. To see one, plan it with `-d`: the reply has its links."
	return w.fit(len(rows), func(space *room) string {
		return blocks(
			planHead(v, rows),
			overview(rows, space, hint),
			unknownWarning(ofKind(rows, kindUnknown)),
			w.waitingNotes(v.Plans),
			problems(rows, space),
			outputs(rows, space, "This is only part of the plan. Read the whole:"),
			next,
		)
	})
}

func commentDue(v runs.View) bool {
	searched := v.MR.Searched
	switch {
	case searched == nil:
		return false
	case len(v.Plans) > 0, v.MR.Shown.Comment.ID != 0, searched.Reason == runs.ReasonDiscoveryFailed, searched.Reason == runs.ReasonWorkerLost:
		return true
	}
	return searched.Reason == "" && slices.ContainsFunc(v.Replies, func(r runs.RunView) bool {
		return r.ID == searched.Run && r.Trigger.Kind == runs.TriggerComment
	})
}

// doubt says why the plans are not those of the live head, if they are not.
func doubt(mr runs.MR) runs.Reason {
	switch {
	case ended(mr):
		return runs.ReasonClosed
	case mr.Searched == nil:
		return ""
	case mr.Searched.Reason == "" && mr.Live.Head != "" && mr.Searched.Head != mr.Live.Head:
		return runs.ReasonPushed
	}
	return mr.Searched.Reason
}

func ended(mr runs.MR) bool { return mr.Live.State == forge.Closed || mr.Live.State == forge.Merged }

// commit is left bare, so that the forge links it.
func commit(c protocol.Commit) string {
	if strings.Trim(c.Short(), "0123456789abcdef") != "" {
		return code(c.Short())
	}
	return c.Short()
}

func planHead(v runs.View, rows []row) string {
	var counts []*protocol.Counts
	for _, p := range v.Plans {
		if p.State == runs.PlanReady {
			counts = append(counts, p.Result.Counts)
		}
	}
	title := "### Plan for " + commit(v.MR.Searched.Head) + ": "
	if len(rows) == 1 {
		return title + strings.TrimPrefix(rows[0].kind, "with ")
	}
	if sum := total(counts, future); sum != "" {
		return blocks(title+tally(rows), "In total: "+sum+".")
	}
	return title + tally(rows)
}

func (w Writer) doubtfulHead(v runs.View, reason runs.Reason, space *room) string {
	head := commit(cmp.Or(v.MR.Live.Head, v.MR.Searched.Head))
	var caveat string
	if len(v.Plans) > 0 {
		caveat = "What follows is from an earlier run, and may not hold for the latest commit."
	}
	switch reason {
	case runs.ReasonDiscovering:
		return blocks("### Planning "+head, join(" ", "Weft is finding the affected projects.", caveat))
	case runs.ReasonDiscoveryFailed, runs.ReasonWorkerLost:
		cause := errorText(v.MR.Searched.Error)
		if reason == runs.ReasonWorkerLost {
			cause = "This is because " + explain(reason).why + "."
		}
		if !space.take(cause) {
			cause = ""
		}
		return blocks("### Plan for "+head+": failed", join(" · ", "❌ Weft could not find the affected projects", w.log(v.MR.Searched.Attempt)), cause, caveat)
	case runs.ReasonClosed:
		title := "### Closed"
		if v.MR.Live.State == forge.Merged {
			title = "### Merged"
		}
		return blocks(title, "Weft plans and applies nothing more here. Plans that were not applied are discarded.")
	default:
		return blocks("### No current plan for "+head, join(" ", "This is because "+explain(reason).why+".", caveat))
	}
}

func ofKind(rows []row, kind string) []row {
	return where(rows, func(r row) bool { return r.kind == kind })
}

func (w Writer) planRows(plans []runs.PlanView) []row {
	rows := make([]row, len(plans))
	for i, p := range plans {
		rows[i] = w.planRow(p)
	}
	byRank(rows)
	// Inline go the small plans of the table's open part, and the start of a large one if there are few.
	for i, r := range rows {
		rows[i].output = ""
		if i < openRows && (!r.partial || len(rows) <= openInline) {
			rows[i].output = diff(r.output)
		}
	}
	return rows
}

// planRow leaves the output as plain text.
func (w Writer) planRow(p runs.PlanView) row {
	r := row{project: p.Project}
	r.rank, r.kind, r.status = w.planStanding(p)
	switch p.State {
	case runs.PlanReady, runs.PlanApplying, runs.PlanApplied, runs.PlanApplyFailed, runs.PlanUnknown:
		r.changes = changes(p.Result.Counts, future)
		if p.State == runs.PlanApplied {
			r.changes = changes(p.Result.Counts, past)
		}
		r.links = []string{w.output("plan", p.Attempt, protocol.ArtifactPlanText), w.log(p.Attempt)}
		if p.State != runs.PlanReady || p.Reason == runs.ReasonNotStarted {
			r.links = append(r.links, w.output("apply log", p.ApplyAttempt, protocol.ArtifactLog))
		}
		r.output, r.partial = p.Result.Excerpt, p.Result.Truncated
	case runs.PlanFailed:
		r.links, r.problem = []string{w.log(p.Attempt)}, cmp.Or(p.Result.Error, p.Result.Excerpt)
	case runs.PlanEmpty, runs.PlanPlanning:
		r.links, r.foldAway = []string{w.log(p.Attempt)}, p.State == runs.PlanEmpty
	default:
	}
	if len(p.ExtraArgs) > 0 {
		r.status += ", with " + code(strings.Join(p.ExtraArgs, " "))
		r.foldAway = false // "no changes" under -target says little about the project
	}
	return r
}

func (w Writer) planStanding(p runs.PlanView) (rank int, kind, status string) {
	switch p.State {
	case runs.PlanUnknown:
		return rankUnknown, kindUnknown, "⚠️ Apply outcome unknown"
	case runs.PlanApplyFailed:
		return rankFailed, "failed to apply", "❌ Apply failed"
	case runs.PlanFailed:
		if p.Reason != "" {
			return rankFailed, kindFailed, "❌ Failed: " + explain(p.Reason).why
		}
		return rankFailed, kindFailed, "❌ Failed"
	case runs.PlanWaiting:
		status = "🔒 Waiting for " + w.mergeRequest(p.Holder)
		if p.Ahead > 0 {
			status += fmt.Sprintf(" (%d ahead in line)", p.Ahead)
		}
		return rankBlocked, "waiting", status
	case runs.PlanDue, runs.PlanPlanning:
		return rankWorking, "planning", "⏳ Planning"
	case runs.PlanReady:
		rank, status = rankReady, "Ready"
		if c := p.Result.Counts; c != nil && c.Destroy > 0 {
			rank, status = rankDestroys, "⚠️ Ready, destroys"
		}
		if p.Reason == runs.ReasonNotStarted {
			rank, status = min(rank, rankFailed), status+"; ❌ "+explain(p.Reason).why
		}
		return rank, "ready", status
	case runs.PlanApplying:
		return rankWorking, "applying", "⏳ Applying"
	case runs.PlanApplied:
		return rankDone, "applied", "✅ Applied"
	case runs.PlanEmpty:
		return rankEmpty, kindEmpty, "No changes"
	default:
		return rankBlocked, "not planned", "❌ No plan: " + explain(cmp.Or(p.Reason, runs.ReasonNotPlanned)).why
	}
}

// waitingNotes says who holds the locks that the plans wait for.
func (w Writer) waitingNotes(plans []runs.PlanView) string {
	type wait struct {
		holder     string
		deadlocked bool
	}
	groups := groupBy(inState(plans, runs.PlanWaiting), func(p runs.PlanView) wait { return wait{w.mergeRequest(p.Holder), p.Deadlocked} })
	var notes []string
	for _, g := range groups {
		holder, locks := w.mergeRequest(g[0].Holder), pick(len(g), "the lock on ", "the locks on ")+names(projectRows(g))
		if g[0].Deadlocked {
			notes = slices.Insert(notes, 0, fmt.Sprintf("⚠️ **Deadlock:** %s holds %s and waits for this merge request in turn. "+
				"Both have applied what they hold, so a person must unlock one of them.", holder, locks))
			continue
		}
		notes = append(notes, fmt.Sprintf("🔒 %s holds %s until it is merged, closed or unlocked. Weft will plan %s by itself when its turn comes.",
			holder, locks, pick(len(g), "the project", "each project")))
	}
	return blocks(notes[:min(len(notes), namesListed)]...)
}

func inState(plans []runs.PlanView, states ...runs.PlanState) []runs.PlanView {
	return where(plans, func(p runs.PlanView) bool { return slices.Contains(states, p.State) })
}

func projectRows(plans []runs.PlanView) []row {
	rows := make([]row, len(plans))
	for i, p := range plans {
		rows[i].project = p.Project
	}
	return rows
}
