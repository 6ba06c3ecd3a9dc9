package isolation

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// endWait ends the wait for a process that SIGKILL does not reach.
	endWait = 5 * time.Second
	endPoll = 2 * time.Millisecond
)

// EndProcesses kills every process of the user, and waits until none is left.
func (u *User) EndProcesses() error {
	if u == nil {
		return nil
	}
	left, err := AsWorker(context.Background(), func(context.Context) ([]int, error) { return u.killAll() })
	if err == nil && len(left) > 0 {
		return fmt.Errorf("process %d of uid %d does not end", left[0], u.ID)
	}
	return err
}

func (u *User) killAll() (left []int, err error) {
	for start := time.Now(); ; time.Sleep(endPoll) {
		pids, err := u.processes()
		if err != nil || len(pids) == 0 || time.Since(start) > endWait {
			return pids, err
		}
		for _, pid := range pids {
			// Look again once there is a handle, which cannot pass to another process as a pid can.
			if process, err := os.FindProcess(pid); err == nil {
				if u.runs(pid) {
					_ = process.Kill() // the next round tells
				}
				_ = process.Release()
			}
		}
	}
}

// processes lists the user's, the newest first.
func (u *User) processes() ([]int, error) {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil, err
	}
	defer proc.Close()
	names, err := proc.Readdirnames(0)
	var pids []int
	for _, name := range slices.Backward(names) {
		if pid, err := strconv.Atoi(name); err == nil && u.runs(pid) {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

// runs goes by the real uid, which a job cannot change.
func (u *User) runs(pid int) bool {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // it may have ended
	status := string(text)
	ended := strings.Contains(status, "\nState:\tZ") && strings.Contains(status, "\nThreads:\t1\n")
	return !ended && strings.Contains(status, fmt.Sprintf("\nUid:\t%d\t", u.ID))
}
