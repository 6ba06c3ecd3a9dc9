package worker_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/terraweft/weft/internal/testkit"
	"github.com/terraweft/weft/protocol"
	"github.com/terraweft/weft/worker"
)

// firstUID starts a range that neither distributions nor systemd give out. It differs between runs on one host.
func firstUID() int { return 60600 + os.Getpid()%128*4 }

// isolated is a fleet whose workers have two slots with their own uids, and a data folder like that of weft server.
type isolated struct {
	*fleet
	config worker.Config
}

func isolate(t *testing.T, f *fleet) isolated {
	if os.Geteuid() != 0 {
		t.Fatal("this test gives jobs their own uids, which only root can: run it as root, on Linux")
	}
	self, err := os.Executable()
	check(t, err)
	// The folders that go test makes for this run are closed to other users.
	for _, path := range []string{self, f.out} {
		for dir := filepath.Dir(path); strings.HasPrefix(dir, os.TempDir()+"/"); dir = filepath.Dir(dir) {
			check(t, os.Chmod(dir, 0o755))
		}
	}
	f.write("calls", "")
	check(t, os.Chmod(f.out, 0o777))
	check(t, os.Chmod(filepath.Join(f.out, "calls"), 0o666))
	parent := t.TempDir()
	check(t, os.Chmod(parent, 0o700))
	return isolated{f, worker.Config{
		Name: "isolating", Pool: protocol.DefaultPool, Slots: 2, JobUser: strconv.Itoa(firstUID()), ProviderMirror: testkit.Providers(t),
		ParentDir: parent, DataDir: filepath.Join(parent, "worker"), WorkRoot: filepath.Join(parent, "work"),
	}}
}

func (f isolated) start() (drain func()) {
	return f.worker(f.config.Name, func(c *worker.Config) { *c = f.config })
}

// workerVariable makes the test binary a worker, for a test that kills one.
const workerVariable = "WEFT_TEST_WORKER"

type workerOrder struct {
	URL    string
	Config worker.Config
}

func serveIfAsked() {
	var order workerOrder
	if json.Unmarshal([]byte(os.Getenv(workerVariable)), &order) != nil {
		return
	}
	caller := protocol.Caller{Pool: order.Config.Pool, Worker: order.Config.Name}
	conn, err := nats.Connect(order.URL, nats.CustomInboxPrefix(caller.InboxPrefix()))
	var w *worker.Worker
	if err == nil {
		w, err = worker.New(context.Background(), order.Config, conn, slog.New(slog.DiscardHandler))
	}
	if err == nil {
		err = w.Run(context.Background())
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

func (f isolated) startProcess() (kill func()) {
	order, err := json.Marshal(workerOrder{f.url, f.config})
	check(f.t, err)
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), workerVariable+"="+string(order)), os.Stderr
	return startUntilKilled(f.t, cmd)
}

func startUntilKilled(t *testing.T, cmd *exec.Cmd) (kill func()) {
	check(t, cmd.Start())
	kill = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	t.Cleanup(kill)
	return kill
}

// startAs runs a process that waits, under one of the test's uids.
func startAs(t *testing.T, uid int) (pid int, kill func()) {
	cmd := exec.Command("sleep", "600")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)}}
	kill = startUntilKilled(t, cmd)
	return cmd.Process.Pid, kill
}

// awaitFields waits for a line in a file of f.out.
func (f *fleet) awaitFields(name string) []string {
	f.t.Helper()
	f.await(name+" is written", func() bool { return strings.HasSuffix(f.read(name), "\n") })
	return strings.Fields(f.read(name))
}

// waitFor is a command that ends once f.out has the file, or is gone.
func waitFor(name string) string {
	return "until [ -e OUT/" + name + " ] || [ ! -e OUT/calls ]; do sleep 0.05; done"
}

func running(pid string) bool {
	status, err := os.ReadFile("/proc/" + pid + "/status")
	return err == nil && !strings.Contains(string(status), "\nState:\tZ")
}
