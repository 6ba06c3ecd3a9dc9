// Package chaos judges a cluster that has been through faults, by outside
// evidence alone: what Terraform ran, and what the forge received. Its tests
// run the cluster; see docs/reliability.md.
package chaos

import (
	"fmt"
	"strings"
	"time"
)

// Evidence is all that the checks see.
type Evidence struct {
	Runs  []Run
	Locks []LockEvent
	MRs   []MR
	// Last is the plan comment of a merge request on all projects, opened after the others had ended.
	Last string
}

// Step is what a job was seen to do.
type Step string

// The steps.
const (
	Plan    Step = "plan"
	Prepare Step = "prepare" // the last that an apply job does before it asks to start
	Apply   Step = "apply"
)

// Run is one process of a step.
type Run struct {
	Step       Step
	PID        int
	Worker     string
	MR         int
	Project    string
	Plan       string    // for an apply, the hash of the plan file
	Start, End time.Time // End is zero while it runs, and if it was killed
}

// ParseRuns reads the journal that the steps append to. It leaves out a last line that is not whole yet.
//
//	start NANOSECONDS PID STEP WORKER MR PROJECT HASH
//	end NANOSECONDS PID
func ParseRuns(journal string) ([]Run, error) {
	var runs []Run
	latest := map[int]int{} // by process id, which may come again
	for line := range strings.Lines(journal[:strings.LastIndex(journal, "\n")+1]) {
		var run Run
		var at int64
		if _, err := fmt.Sscanf(line, "start %d %d %s %s %d %s %s", &at, &run.PID, &run.Step, &run.Worker, &run.MR, &run.Project, &run.Plan); err == nil {
			run.Start, latest[run.PID] = time.Unix(0, at), len(runs)
			runs = append(runs, run)
			continue
		}
		_, err := fmt.Sscanf(line, "end %d %d", &at, &run.PID)
		started, ok := latest[run.PID]
		if err != nil || !ok {
			return nil, fmt.Errorf("the journal's line %q is neither a start nor the end of one", line)
		}
		runs[started].End = time.Unix(0, at)
	}
	return runs, nil
}

// MR is a merge request that has been merged or closed, as the forge has it.
type MR struct {
	Number   int
	Merged   bool
	Commands []Command
	Notes    []string // Weft's, with their hidden ids
	Statuses []Status
}

// Command is a comment for Weft. Each has a user of its own, whom the answer mentions.
type Command struct{ User, Text string }

// Status is the latest state under one name on one commit.
type Status struct {
	Commit, Name, State string
	OnHead              bool
}
