//go:build !linux

package fleet

import "syscall"

// attributes leave the process in the caller's group, so that Ctrl-C ends it even if the caller does not clean up.
func attributes() *syscall.SysProcAttr { return nil }
