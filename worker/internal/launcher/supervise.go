package launcher

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// StopGrace is the time from SIGINT to SIGKILL for a program that is not protected.
	StopGrace = 5 * time.Second
	// reapWait ends the wait for a process that SIGKILL does not reach.
	reapWait = 5 * time.Second
	reapPoll = 200 * time.Microsecond

	// A process that has escaped may keep an output open for ever. These
	// limit what is read after the program's end; a pipe holds less.
	lastOutputWait  = 100 * time.Millisecond
	lastOutputBytes = 1 << 20

	// Exit codes, as in a shell.
	exitCannotRun = 127
	exitSignalled = 128
)

// Only the first thread can change the signal that comes with the worker's
// death, and only an init function is sure to run on it.
func init() {
	if os.Getenv(orderVariable) != "" {
		runtime.LockOSThread()
	}
}

// Main returns at once, unless this process was started as the launcher: then it never does.
func Main() {
	order := os.Getenv(orderVariable)
	if order == "" {
		return
	}
	code, err := launch(order, os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		code = exitCannotRun
	}
	os.Exit(code)
}

func launch(encoded string, args []string) (exitCode int, err error) {
	var order terms
	if err := json.Unmarshal([]byte(encoded), &order); err != nil {
		return 0, fmt.Errorf("read %s, which only Weft may set: %w", orderVariable, err)
	}
	if order.Version != "" && slices.Equal(args, []string{"version", "-json"}) {
		return 0, json.NewEncoder(os.Stdout).Encode(map[string]string{"terraform_version": order.Version})
	}
	if order.Interrupt.Sent() {
		return 0, errors.New("the job was interrupted before this program began")
	}
	args = slices.Insert(args, max(0, len(args)-order.Operands), order.Extra...)
	cmd := exec.Command(order.Program, args...)
	cmd.Env, cmd.Stdin = programEnviron(), os.Stdin
	cmd.SysProcAttr = ownGroup(!order.Protected)
	err = order.hold()
	if err == nil && order.UID != 0 {
		err = confine(cmd, order.UID)
	}
	if err != nil {
		return 0, fmt.Errorf("prepare to run %s: %w", cmd.Path, err)
	}
	return supervise(cmd, order)
}

func supervise(cmd *exec.Cmd, order terms) (exitCode int, err error) {
	stop, unheeded := make(chan os.Signal, 1), make(chan os.Signal, 1)
	// Not signal.Ignore, which the program would inherit.
	signal.Notify(unheeded, syscall.SIGPIPE, syscall.SIGHUP, syscall.SIGTERM)
	signal.Notify(stop, syscall.SIGINT)
	if err := becomeSupervisor(order.Protected); err != nil {
		return 0, fmt.Errorf("prepare to run %s: %w", cmd.Path, err)
	}

	toStdout, toStderr, flush := order.outputs(os.Stdout, os.Stderr)
	defer flush()
	stdout, err := newRelay(toStdout)
	if err != nil {
		return 0, err
	}
	defer stdout.close()
	stderr, err := newRelay(toStderr)
	if err != nil {
		return 0, err
	}
	defer stderr.close()
	cmd.Stdout, cmd.Stderr = stdout.in, stderr.in
	if user := cmd.SysProcAttr.Credential; user != nil {
		// Or the program could not open /dev/stdout and /dev/stderr.
		if err := errors.Join(stdout.in.Chown(int(user.Uid), -1), stderr.in.Chown(int(user.Uid), -1)); err != nil {
			return 0, err
		}
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}

	group := -cmd.Process.Pid
	if order.Interrupt != "" {
		go order.Interrupt.watch(stop)
	}
	var interrupted atomic.Bool
	go func() {
		<-stop // only once: a second SIGINT makes Terraform quit without saving its state
		interrupted.Store(true)
		_ = syscall.Kill(group, syscall.SIGINT)
		if !order.Protected {
			time.Sleep(StopGrace)
			_ = syscall.Kill(group, syscall.SIGKILL)
		}
	}()
	err = cmd.Wait()
	if order.Protected && interrupted.Load() {
		awaitInterrupted(group)
	}
	endGroup(group)
	if cmd.ProcessState == nil {
		return 0, err
	}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		fmt.Fprintf(stderr.in, "Error: %s was ended by a signal: %s\n", cmd.Path, status.Signal())
		return exitSignalled + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

// endGroup kills what the program has left behind, and waits until it is gone.
// What has left the group becomes this process's child once its parent has ended.
func endGroup(group int) {
	_ = syscall.Kill(group, syscall.SIGKILL)
	for start := time.Now(); time.Since(start) < reapWait; {
		reaped, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		if errors.Is(err, syscall.ECHILD) {
			return
		} else if reaped > 0 {
			continue
		}
		for _, child := range children() {
			_ = syscall.Kill(child, syscall.SIGKILL) // its pid is its own until it is reaped
		}
		time.Sleep(reapPoll)
	}
}

// relay stands between an output of the program and the worker. Without it a
// stray process could keep the worker reading, and the worker's death would
// kill an apply by SIGPIPE.
type relay struct {
	in, out *os.File
	copying sync.WaitGroup
}

func newRelay(worker io.Writer) (*relay, error) {
	out, in, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	r := &relay{in: in, out: out}
	r.copying.Go(func() {
		if _, err := io.Copy(worker, out); errors.Is(err, os.ErrDeadlineExceeded) {
			// Read before writing, so that a slow worker does not use up the time.
			_ = out.SetReadDeadline(time.Now().Add(lastOutputWait))
			rest, _ := io.ReadAll(io.LimitReader(out, lastOutputBytes))
			_, _ = worker.Write(rest)
		}
	})
	return r, nil
}

func (r *relay) close() {
	r.in.Close()
	_ = r.out.SetReadDeadline(time.Now())
	r.copying.Wait()
}
