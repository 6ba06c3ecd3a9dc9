package fleet

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
)

// killDescendants goes by parentage, since jobs have process groups of their
// own. It freezes the whole tree first, so that no fork gets away as an orphan.
func killDescendants(root int) error {
	frozen := map[int]bool{root: true}
	defer func() {
		delete(frozen, root)
		for pid := range frozen {
			_ = syscall.Kill(pid, syscall.SIGKILL) // fails only if it has ended
		}
	}()
	for known := 0; known < len(frozen); {
		known = len(frozen)
		table, err := exec.Command("ps", "-A", "-o", "pid=", "-o", "ppid=").Output()
		if err != nil {
			return fmt.Errorf("list the children of process %d: %w", root, err)
		}
		for line := range strings.Lines(string(table)) {
			var pid, parent int
			if _, err := fmt.Sscan(line, &pid, &parent); err != nil {
				return fmt.Errorf("read the line %q from ps: %w", line, err)
			}
			if frozen[parent] && !frozen[pid] && syscall.Kill(pid, syscall.SIGSTOP) == nil {
				frozen[pid] = true
			}
		}
	}
	return nil
}
