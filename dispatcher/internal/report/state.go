package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/terraweft/weft/dispatcher/internal/command"
	"github.com/terraweft/weft/dispatcher/internal/runs"
	"github.com/terraweft/weft/protocol"
)

// unknownSteps names one project to unlock, since a bare unlock would discard every other plan too.
func (w Writer) unknownSteps(v runs.View) string {
	doubtful := where(v.Plans, inDoubt)
	if len(doubtful) == 0 {
		return ""
	}
	again := "4. Plan again, and read the plan with care."
	if ended(v.MR) {
		again = "4. Plan it in an open merge request, and read the plan with care."
	}
	return blocks(
		"What to do about "+names(projectRows(doubtful))+", in this order:",
		join("\n",
			"1. Make sure that Terraform has stopped. A worker that was only cut off lets it finish, and the true result then shows here.",
			"2. Read the log so far, and compare the state with the real resources.",
			"3. Unlock the project. Its lock stays until then, even if this merge request is merged or closed.",
			again+" A state lock may be left too: the next apply then names it, and says how to clear it.",
		),
		w.step("To unlock "+name(doubtful[0].Project)+", comment:", w.commandFor(command.Unlock, doubtful[0].Project)),
	)
}

// stateLock is a backend's lock that a project's job ran into.
type stateLock struct {
	project protocol.Project
	protocol.StateLock
}

func stateLockOf(p runs.PlanView) *protocol.StateLock { return cmp.Or(p.StateLock, p.Result.StateLock) }

func planStateLocks(plans []runs.PlanView) []stateLock {
	var locks []stateLock
	for _, p := range inState(plans, runs.PlanFailed, runs.PlanApplyFailed, runs.PlanMissing) {
		if lock := stateLockOf(p); lock != nil {
			locks = append(locks, stateLock{p.Project, *lock})
		}
	}
	return locks
}

func jobStateLocks(run runs.RunView) []stateLock {
	var locks []stateLock
	for _, job := range run.Jobs {
		if lock := job.Result.StateLock; lock != nil {
			locks = append(locks, stateLock{job.Project, *lock})
		}
	}
	return locks
}

// stateLockNotes names each lock, with the command that clears it.
func (w Writer) stateLockNotes(mr runs.MR, locks []stateLock, space *room) string {
	var notes []string
	for _, lock := range locks[:min(len(locks), maxErrors)] {
		if note := w.stateLockNote(mr, lock); space.take(note) {
			notes = append(notes, note)
		}
	}
	if more := len(locks) - len(notes); more > 0 {
		notes = append(notes, "The logs name the state locks of "+count(more, "more project")+".")
	}
	return blocks(notes...)
}

func (w Writer) stateLockNote(mr runs.MR, lock stateLock) string {
	fact := func(lead, text string) string {
		if text == "" {
			return ""
		}
		return lead + " " + code(text)
	}
	head := join(", ", "🔐 **Terraform found the state of "+name(lock.project)+" locked**", fact("by", lock.Who), fact("since", lock.Created), fact("with the lock ID", lock.ID))
	const warning = "**Be sure that nothing is running there:** clearing a lock that is in use can corrupt the state."
	unlock := w.commandFor(command.ForceUnlock, lock.project)
	unlock.Operands = []string{lock.ID}
	if ended(mr) || !w.offers(unlock) || !command.IsLockID(lock.ID) {
		return blocks(head+".", warning+" If the lock is left over, someone with access to the backend can clear it with `terraform force-unlock`.")
	}
	return blocks(head+".", w.step(warning+" If the lock is left over, clear it with:", unlock))
}

// afterForceUnlock is the next step once a project's state lock is cleared.
func (w Writer) afterForceUnlock(v runs.View, project protocol.Project) string {
	const cleared = "The state lock is cleared."
	needsNoPlan := func(p runs.PlanView) bool { return p.Project == project && (inDoubt(p) || p.State == runs.PlanReady) }
	if ended(v.MR) || slices.ContainsFunc(v.Plans, needsNoPlan) {
		return blocks(cleared, w.nextSteps(v))
	}
	return join(" ", cleared, w.step("To plan again, comment:", w.commandFor(command.Plan, project)))
}

// afterRescue puts before the next step where the states are that a backend would not take. They are secrets, so none has a link.
func afterRescue(run runs.RunView, next string) string {
	jobs := where(run.Jobs, func(job runs.Job) bool { return job.Result.Rescued })
	if len(jobs) == 0 {
		return next
	}
	var items []string
	for _, job := range jobs[:min(len(jobs), openRows)] {
		items = append(items, "- "+name(job.Project)+": "+code(protocol.ArtifactErroredState.Key(job.Attempt)))
	}
	if more := len(jobs) - len(items); more > 0 {
		items = append(items, fmt.Sprintf("- %d more, each under the id in the address of its log", more))
	}
	if next != "" {
		next = blocks("Only after that:", next)
	}
	return blocks(
		"🚨 **Terraform could not save the state to its backend.** Weft keeps it privately in the object store, under "+pick(len(jobs), "this key:", "these keys:"),
		strings.Join(items, "\n"),
		"**An operator must push it with `terraform state push` before the next plan.** Until then the backend does not know what was changed, "+
			"and another apply could create the same resources twice.",
		next,
	)
}

// rescuedWarning keeps the plan comment from suggesting a plan on a state that lacks the last apply.
func rescuedWarning(plans []runs.PlanView) string {
	rescued := where(plans, func(p runs.PlanView) bool { return p.Rescued })
	if len(rescued) == 0 {
		return ""
	}
	return "⚠️ **The state of " + names(projectRows(rescued)) + " was not saved.** An operator must push it before the next plan; the apply's reply says where it is kept."
}
