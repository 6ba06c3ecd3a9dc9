package launcher

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Path is the launcher's program: this very binary, even after an upgrade has replaced its file.
func Path() (string, error) { return "/proc/self/exe", nil }

func ownGroup(dieWithParent bool) *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Setpgid: true}
	if dieWithParent {
		attributes.Pdeathsig = syscall.SIGKILL
	}
	return attributes
}

// confine has the program run as a job's user, with no way back. It must be started from this thread.
func confine(cmd *exec.Cmd, id int) (err error) {
	attributes := cmd.SysProcAttr
	attributes.Credential = &syscall.Credential{Uid: uint32(id), Gid: uint32(id)}
	attributes.Setpgid, attributes.Setsid = false, true // a session is a group too, and has no terminal
	// The program enters its folder anew, with its own rights.
	if cmd.Dir, err = unix.Getwd(); err != nil {
		return err
	}
	return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
}

// children lists those of the first thread, which starts the program and adopts its orphans.
func children() (pids []int) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/self/task/%d/children", os.Getpid())) // some kernels keep no such list
	for field := range strings.FieldsSeq(string(text)) {
		if pid, _ := strconv.Atoi(field); pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids
}

// becomeSupervisor adopts the program's orphans, so as to wait for them. It also
// replaces the SIGKILL that the worker's death would bring: with an orderly
// stop, or for a protected program with nothing.
func becomeSupervisor(protected bool) error {
	onWorkersDeath := uintptr(syscall.SIGINT)
	if protected {
		onWorkersDeath = 0
	}
	return errors.Join(
		unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0),
		unix.Prctl(unix.PR_SET_PDEATHSIG, onWorkersDeath, 0, 0, 0),
	)
}
