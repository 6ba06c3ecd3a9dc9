package fleet

import "syscall"

// attributes keep Ctrl-C for the caller to handle, and end the process if the caller dies without cleaning up.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
