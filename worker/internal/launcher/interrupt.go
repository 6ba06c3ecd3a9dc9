package launcher

import (
	"context"
	"os"
	"syscall"
	"time"
)

const interruptPoll = 100 * time.Millisecond

// Interrupt is the path of a file through which a person's order reaches all of
// a job's protected programs, whichever library or program has started their launchers.
type Interrupt string

// Arm makes the file ahead of time, so that Send needs no room on the disk.
func (i Interrupt) Arm() error { return os.WriteFile(string(i), nil, 0o600) }

// Send has each running program get SIGINT, once however often it is called. No further one starts.
func (i Interrupt) Send() error { return os.Truncate(string(i), 1) }

// Sent is false for the empty path.
func (i Interrupt) Sent() bool {
	info, err := os.Stat(string(i))
	return err == nil && info.Size() > 0
}

func (i Interrupt) watch(stop chan<- os.Signal) {
	for !i.Sent() {
		time.Sleep(interruptPoll)
	}
	stop <- syscall.SIGINT
}

// Guard has the files of a job whose programs change the state.
type Guard struct {
	Interrupt Interrupt `json:"interrupt,omitempty"`
	Dump      Dump      `json:"dump,omitempty"`
	// InUse is a file on which each program keeps a shared lock, so that nobody clears the others away.
	InUse string `json:"in_use,omitempty"`
}

type guardKey struct{}

// Guarding returns a context whose protected programs use the guard.
func Guarding(ctx context.Context, guard Guard) context.Context {
	return context.WithValue(ctx, guardKey{}, guard)
}

// Nested returns the environment in which one of a job's own processes can become
// a launcher, and so shield a program from any SIGINT but the first.
func (o Order) Nested(ctx context.Context) (map[string]string, error) {
	guard, _ := ctx.Value(guardKey{}).(Guard)
	return terms{Order: o, Guard: Guard{Interrupt: guard.Interrupt}}.environ()
}

// awaitInterrupted lets all that an interrupted program has left end by itself.
// A shell dies of SIGINT at once, while its Terraform has yet to save the state.
func awaitInterrupted(group int) {
	told := map[int]bool{group: true}
	for {
		reaped, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		if reaped > 0 {
			continue
		} else if err != nil && syscall.Kill(group, 0) != nil {
			return
		}
		for _, child := range children() {
			if other, err := syscall.Getpgid(child); err == nil && !told[-other] {
				told[-other] = true
				_ = syscall.Kill(-other, syscall.SIGINT)
			}
		}
		time.Sleep(interruptPoll / 10)
	}
}
