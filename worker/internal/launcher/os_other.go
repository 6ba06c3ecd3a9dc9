//go:build !linux

package launcher

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// Path is the launcher's program: this binary.
func Path() (string, error) { return os.Executable() }

// Only Linux tells a process of its parent's death. Elsewhere, every program
// of a killed worker runs to its end.

func ownGroup(bool) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func confine(*exec.Cmd, int) error { return errors.ErrUnsupported }

func children() []int { return nil }

func becomeSupervisor(bool) error { return nil }
