package runs

import "github.com/terraweft/weft/protocol"

// View is a copy of what people should see of a merge request.
type View struct {
	MR    MR
	Plans []PlanView // sorted by project
	// Replies are the finished runs whose reply is missing or out of date, oldest first.
	Replies []RunView
	// Busy means that a run is under way, so that more is to come without anyone's doing.
	Busy bool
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
	Jobs      []Job              // the others, sorted by project
}
