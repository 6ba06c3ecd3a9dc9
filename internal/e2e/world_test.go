package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/terraweft/weft/internal/testkit/fakegitlab"
	"github.com/terraweft/weft/internal/testkit/fleet"
	"github.com/terraweft/weft/protocol"
)

const (
	// patience is generous, because only a failing test waits that long.
	patience  = 3 * time.Minute
	pollEvery = 20 * time.Millisecond
)

var (
	buildDir string
	binary   = sync.OnceValues(func() (string, error) { return fleet.Build(buildDir) })
)

func TestMain(m *testing.M) {
	// The tests wait about as much as they compute. A -parallel flag still wins.
	err := flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0)))
	if err == nil {
		buildDir, err = os.MkdirTemp("", "weft-e2e-")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

// world is one installation of Weft with its GitLab. Its methods fail the test instead of returning errors.
type world struct {
	*fleet.Fleet
	t *testing.T
	// front is the server or dispatcher that takes webhooks.
	front *fleet.Process
	// out holds what outlives a job: Terraform's state, and files that projects write.
	out string
	mrs []*mr
}

// setup is how a test's world differs from the usual one.
type setup struct {
	gitlab fakegitlab.Options
	env    []string // for every process
	flags  []string // for the server or the dispatcher
	// workers are started by withFleet, under these names.
	workers []string
}

// withServer starts weft server.
func withServer(t *testing.T, s setup) *world {
	t.Helper()
	w := newWorld(t, s)
	w.front = w.start(fleet.Server, "server", s.flags...)
	return w
}

// withFleet starts NATS, a dispatcher and the workers, each by itself.
func withFleet(t *testing.T, s setup) *world {
	t.Helper()
	w := newWorld(t, s)
	w.front = w.start(fleet.Dispatcher, "dispatcher", s.flags...)
	for _, name := range s.workers {
		w.start(fleet.Worker, name)
	}
	return w
}

// newWorld starts GitLab alone.
func newWorld(t *testing.T, s setup) *world {
	t.Helper()
	w := &world{t: t, out: t.TempDir()}
	program, err := binary()
	w.must(err)
	w.Fleet, err = fleet.New(fleet.Config{Binary: program, Dir: t.TempDir(), GitLab: s.gitlab, Env: s.env})
	w.must(err)
	t.Cleanup(w.finish)
	w.watchTerraform()
	return w
}

func (w *world) finish() {
	if err := w.Err(); err != nil {
		w.t.Error(err)
	}
	if actions := w.GitLab.QuickActions(); len(actions) > 0 {
		w.t.Errorf("Weft's comments ran the quick actions %q", actions)
	}
	if w.t.Failed() {
		for _, m := range w.mrs {
			w.t.Log("\n" + m.transcript())
		}
		w.t.Log("\n" + w.Logs())
	}
	if err := w.Close(); err != nil {
		w.t.Error(err)
	}
}

// run is a subtest that shares the installation with those before it. Terraform's starts are counted afresh.
func (w *world) run(name string, test func(*world)) {
	parent := w.t
	defer func() { w.t = parent }()
	parent.Run(name, func(t *testing.T) {
		w.t = t
		w.forgetStarts()
		test(w)
	})
}

// yamlFile returns the path of a new file with that content.
func yamlFile(t *testing.T, content string) string {
	t.Helper()
	return newFile(t, "config.yaml", content)
}

// newFile returns the path of a new file, which is alone in its folder.
func newFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// replace takes a worker's host away, and starts a worker on a new one.
func (w *world) replace(worker *fleet.Process, name string, flags ...string) *fleet.Process {
	w.t.Helper()
	w.until("no job is left", func() bool { return w.unfinishedJobs() == 0 })
	w.must(w.Destroy(worker))
	return w.start(fleet.Worker, name, flags...)
}

func (w *world) start(role fleet.Role, name string, flags ...string) *fleet.Process {
	w.t.Helper()
	p, err := w.Start(role, name, flags...)
	w.must(err)
	return p
}

func (w *world) restart(p *fleet.Process) {
	w.t.Helper()
	w.must(p.Stop())
	w.must(p.Start())
}

// until polls for a condition. It gives up at once if a process has crashed.
func (w *world) until(what string, condition func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(pollEvery) {
		if err := w.Err(); err != nil {
			w.t.Fatalf("waiting until %s: %v", what, err)
		}
		if time.Now().After(deadline) {
			w.t.Fatalf("not within %s: %s", patience, what)
		}
	}
}

// unfinishedJobs counts the jobs that are queued or running.
func (w *world) unfinishedJobs() uint64 {
	w.t.Helper()
	stream, done := w.stream(protocol.JobStream)
	defer done()
	return stream.CachedInfo().State.Msgs
}

// stream opens a stream on a connection of its own, which done closes.
func (w *world) stream(name string) (stream jetstream.Stream, done func()) {
	w.t.Helper()
	conn, err := nats.Connect(w.NATS)
	w.must(err)
	js, err := jetstream.New(conn)
	w.must(err)
	stream, err = js.Stream(w.t.Context(), name)
	w.must(err)
	return stream, conn.Close
}

// logs waits until the server or dispatcher has logged the text.
func (w *world) logs(text string) {
	w.t.Helper()
	w.until("the log has "+text, func() bool { return strings.Contains(w.front.Log(), text) })
}

func (w *world) get(url string) string {
	w.t.Helper()
	body, err := fleet.Get(url)
	w.must(err)
	return body
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// has checks that a text holds every part.
func (w *world) has(text string, parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

// lacks checks that a text holds no part.
func (w *world) lacks(text string, parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			w.t.Fatalf("%q should not be in:\n%s", part, text)
		}
	}
}
