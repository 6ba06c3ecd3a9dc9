package runs

import (
	"slices"

	"github.com/terraweft/weft/dispatcher/internal/forge"
	"github.com/terraweft/weft/protocol"
)

// View is a copy of what people should see of a merge request.
type View struct {
	MR    MR
	Plans []PlanView // sorted by project
	// Replies are the finished runs whose reply is missing or out of date, oldest first.
	Replies []RunView
	// Busy means that a run is under way, so that more is to come without anyone's doing.
	Busy bool
	// PlanHooksDue and ApplyHooksDue mean that post-workflow hooks may yet fail that status.
	PlanHooksDue, ApplyHooksDue bool
	// Trace is that of the latest run.
	Trace string
}

// PlanView is a plan with its place in line.
type PlanView struct {
	Plan
	// The rest is set with PlanWaiting.
	Holder protocol.MR
	Ahead  int // merge requests before this one in line
	// Deadlocked means that the holder waits for this merge request in turn, and
	// both have applied what they hold, so that a person must unlock one.
	Deadlocked bool
}

// RunView is a run with its jobs.
type RunView struct {
	Run
	Discovery protocol.AttemptID // has the log of its discover job
	Notes     string             // what its hooks wrote to $OUTPUT_STATUS_FILE; plain text
	Fault     *Fault             // of its post-workflow hooks
	Jobs      []Job              // the others, sorted by project
}

// View returns what people should see of a merge request, if it is on record.
func (m *Machine) View(id protocol.MR) (View, bool) {
	mr := m.mrs[id]
	if mr == nil {
		return View{}, false
	}
	mr.viewed = true
	view := View{MR: mr.MR, Plans: make([]PlanView, 0, len(mr.plans))}
	if mr.Searched != nil {
		view.MR.Searched = new(*mr.Searched)
	}
	deadlocked := m.locks.Deadlocked(id.Repo)[id.Number]
	for _, plan := range mr.sortedPlans() {
		row := PlanView{Plan: *plan}
		if plan.State == PlanWaiting {
			lock, _ := m.locks.Get(lockID(plan))
			row.Holder, row.Ahead = protocol.MR{Repo: id.Repo, Number: lock.Holder.MR}, lock.Place(id.Number)
			row.Deadlocked = slices.Contains(deadlocked, lock.Holder.MR)
		}
		view.Plans = append(view.Plans, row)
	}
	for _, run := range mr.runs {
		view.Trace = run.Trigger.Trace
		view.Busy = view.Busy || run.State != RunDone
		if run.State == RunDone && !run.Answered {
			view.Replies = append(view.Replies, run.view())
		}
	}
	return view, true
}

func (r *run) view() RunView {
	view := RunView{Run: r.Run}
	for _, job := range r.jobs {
		if job.Kind == protocol.JobDiscover {
			view.Discovery = job.Attempt
		} else {
			view.Jobs = append(view.Jobs, job.Job)
		}
	}
	slices.SortFunc(view.Jobs, func(a, b Job) int { return compareProjects(a.Project, b.Project) })
	return view
}

// CommentShown records that the plan comment shows the view. From the note's
// time on, an apply comment covers the view's plans.
func (m *Machine) CommentShown(view View, note Note) {
	mr := m.mrs[view.MR.ID]
	if mr == nil {
		return
	}
	mr.Shown.Comment = note
	m.save(&mr.MR)
	if view.MR.Searched == nil || view.MR.Searched.Reason != "" {
		return
	}
	for _, shown := range view.Plans {
		plan := mr.plans[shown.Project]
		if shown.State == PlanReady && plan != nil && plan.Job == shown.Job && plan.ShownAt.IsZero() {
			plan.ShownAt = note.At
			m.save(plan)
		}
	}
}

// ReplyShown records that a run's reply is posted.
func (m *Machine) ReplyShown(shown RunView, note Note) {
	mr := m.mrs[shown.MR]
	if mr == nil {
		return
	}
	for _, run := range mr.runs {
		if run.ID == shown.ID {
			// A lost apply may have reported in the meantime.
			sameState := func(a, b Job) bool { return a.State == b.State }
			run.Reply, run.Answered = note, slices.EqualFunc(run.view().Jobs, shown.Jobs, sameState)
			m.save(&run.Run)
		}
	}
}

// StatusesShown records the statuses that a commit has now.
func (m *Machine) StatusesShown(id protocol.MR, commit protocol.Commit, statuses []forge.Status) {
	if mr := m.mrs[id]; mr != nil {
		mr.Shown.Commit, mr.Shown.Statuses = commit, statuses
		m.save(&mr.MR)
	}
}

// AllShown records that the forge shows everything in the view.
func (m *Machine) AllShown(view View) {
	if mr := m.mrs[view.MR.ID]; mr != nil && mr.Shown.Revision != view.MR.Revision {
		mr.Shown.Revision = view.MR.Revision
		m.save(&mr.MR)
	}
}
