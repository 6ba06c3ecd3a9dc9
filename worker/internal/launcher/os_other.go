//go:build !linux

package launcher

import (
	"os"
	"syscall"
)

// Path is the launcher's program: this binary.
func Path() (string, error) { return os.Executable() }

// Only Linux tells a process of its parent's death. Elsewhere, every program
// of a killed worker runs to its end.

func ownGroup(bool) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func becomeSupervisor(bool) error { return nil }
