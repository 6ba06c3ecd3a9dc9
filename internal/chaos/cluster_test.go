package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/terraweft/weft/internal/testkit"
	"github.com/terraweft/weft/internal/testkit/fakegitlab"
	"github.com/terraweft/weft/internal/testkit/fleet"
)

const (
	natsNodes, dispatchers, workers = 3, 2, 4

	// patience is generous, because only a failing test waits that long.
	patience  = 3 * time.Minute
	pollEvery = 50 * time.Millisecond
	// startTries is how often a process is started, as by a service manager: it gives up if NATS or S3 is away.
	startTries = 10
)

var projects = []string{"app", "cache", "db", "dns", "network", "queue"}

// reposYAML tells the Terraform wrapper whose job it is in, and gives tests a place to hold an apply before its start.
const reposYAML = `
repos:
  - id: /.*/
    workflow: watched
workflows:
  watched:
    plan:
      steps: [{env: {name: MR, command: echo $PULL_NUM}}, init, plan]
    apply:
      steps: [{env: {name: MR, command: prepare}}, apply]
`

// member is a process with the links that cut it off.
type member struct {
	*fleet.Process
	links  []*fleet.Link
	frozen atomic.Bool
}

// cluster is Weft as it is meant to be deployed, on loopback.
type cluster struct {
	*fleet.Fleet
	*journal
	nats                        fleet.Cluster
	nodes, dispatchers, workers []*member
	s3                          *fleet.Link
	// ownRoots is false if the workers share a work root, where a frozen one keeps the others out of its project.
	ownRoots bool

	serial, lostWebhooks atomic.Int32 // serial numbers branches and users

	mu     sync.Mutex
	mrs    []*mr
	locks  []LockEvent
	judged int // how many of mrs
}

// newCluster runs the weft program with the S3 server, and returns once a merge request has been through it.
func newCluster(t *testing.T, weft string, store testkit.S3Server) *cluster {
	t.Helper()
	dir := t.TempDir()
	f, err := fleet.New(fleet.Config{Binary: weft, Dir: dir})
	must(t, err)
	c := &cluster{Fleet: f, journal: &journal{dir: t.TempDir()}, s3: f.NewLink()}
	t.Cleanup(func() { c.finish(t) })

	server, err := natsServer()
	must(t, err)
	c.nats, err = f.AddCluster(server, natsNodes)
	must(t, err)
	for _, node := range c.nats {
		c.nodes = append(c.nodes, &member{Process: node.Process, links: node.Routes})
	}
	must(t, c.nats.Start())
	c.addDispatchers(t, store)
	c.addWorkers(t)
	for _, m := range append(c.dispatchers, c.workers...) {
		must(t, m.start())
	}

	files := map[string]string{}
	for _, project := range projects {
		files[project+"/main.tf"] = fmt.Sprintf("terraform {\n  backend \"local\" {\n    path = %q\n  }\n}\n", filepath.Join(c.dir, project+".tfstate"))
	}
	_, err = f.GitLab.Commit(fakegitlab.DefaultBranch, fakegitlab.Change{Files: files})
	must(t, err)
	// Weft catches up only in repositories that it has heard of.
	c.ready(t, projects[0]).seeThrough(t)
	return c
}

func (c *cluster) add(t *testing.T, role fleet.Role, number int, flags ...string) *member {
	t.Helper()
	link := c.NewLink()
	var err error
	c.NATS, err = c.nats.Through(link)
	must(t, err)
	p, err := c.Add(role, fmt.Sprintf("%s-%d", role, number), flags...)
	must(t, err)
	return &member{Process: p, links: []*fleet.Link{link}}
}

func (c *cluster) addDispatchers(t *testing.T, store testkit.S3Server) {
	t.Helper()
	repos := filepath.Join(c.dir, "repos.yaml")
	must(t, os.WriteFile(repos, []byte(reposYAML), 0o600))
	endpoint, err := c.s3.To(strings.TrimPrefix(store.Endpoint, "http://"))
	must(t, err)
	var monitors []string
	for _, node := range c.nats {
		monitors = append(monitors, node.URL)
	}
	for i := range dispatchers {
		m := c.add(t, fleet.Dispatcher, i+1, fmt.Sprint("--nats-replicas=", natsNodes), "--poll-interval=2s",
			"--nats-monitor-url="+strings.Join(monitors, ","), "--repo-config="+repos, "--s3-bucket="+store.Bucket, "--s3-endpoint=http://"+endpoint)
		c.dispatchers = append(c.dispatchers, m)
		m.Args, m.Env = append(m.Args, "--atlantis-url="+c.dispatchers[0].URL), append(m.Env, store.Env()...)
	}
}

func (c *cluster) addWorkers(t *testing.T) {
	t.Helper()
	// A plan is applied at the path where it was made, so a work root of its own takes a mount namespace.
	mounted := func(own string) []string {
		return []string{"unshare", "--map-root-user", "--mount", "sh", "-c", `mount --bind "$1" "$2" && shift 2 && exec "$@"`, "sh", own, c.WorkRoot()}
	}
	must(t, os.MkdirAll(c.WorkRoot(), 0o755))
	probe := append(mounted(t.TempDir()), "true")
	c.ownRoots = exec.Command(probe[0], probe[1:]...).Run() == nil
	for i := range workers {
		m := c.add(t, fleet.Worker, i+1, "--parallel-pool-size=2")
		bin, own := filepath.Join(m.Disk, "bin"), filepath.Join(m.Disk, "work")
		must(t, errors.Join(os.MkdirAll(own, 0o755), c.install(bin, m.Name, testkit.Tool(t, "terraform"))))
		m.Env = append(m.Env, "PATH="+bin+string(os.PathListSeparator)+testkit.PATH(t))
		if c.ownRoots {
			m.Wrapper = mounted(own)
		}
		c.workers = append(c.workers, m)
	}
}

// finish keeps the evidence of a failed test, which is too long to print.
func (c *cluster) finish(t *testing.T) {
	if err := c.Err(); err != nil {
		t.Error(err)
	}
	if t.Failed() {
		var notes strings.Builder
		for _, m := range c.mrs {
			notes.WriteString(m.transcript())
		}
		if dir, err := os.MkdirTemp("", "weft-chaos-"); err == nil { //nolint:usetesting // it outlives the test
			for name, text := range map[string]string{"logs.txt": c.Logs(), "notes.txt": notes.String(), "terraform.txt": c.text()} {
				err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
			}
			t.Logf("logs, notes and Terraform's runs are in %s (errors: %v)", dir, err)
		}
	}
	if err := c.Close(); err != nil {
		t.Error(err)
	}
}

func (m *member) start() (err error) {
	for range startTries {
		err = m.Start()
		if _, exited := errors.AsType[*exec.ExitError](err); !exited {
			return err
		}
		time.Sleep(time.Second)
	}
	return err
}

func (m *member) freeze() error {
	m.frozen.Store(true)
	return m.Freeze()
}

func (m *member) thaw() error {
	defer m.frozen.Store(false)
	return m.Thaw()
}

func (m *member) cut() error {
	for _, link := range m.links {
		link.Cut()
	}
	return nil
}

func (m *member) mend() error {
	for _, link := range m.links {
		link.Mend()
	}
	return nil
}

// logLine is when a dispatcher logged something. Logs aim faults and give figures; no check uses them.
type logLine struct {
	by   *member
	Time time.Time `json:"time"`
}

// logged returns the lines with that message, oldest first.
func (c *cluster) logged(message string) (lines []logLine) {
	field := fmt.Sprintf(`"msg":%q`, message)
	for _, d := range c.dispatchers {
		for text := range strings.Lines(d.Log()) {
			if line := (logLine{by: d}); strings.Contains(text, field) && json.Unmarshal([]byte(text), &line) == nil {
				lines = append(lines, line)
			}
		}
	}
	slices.SortFunc(lines, func(a, b logLine) int { return a.Time.Compare(b.Time) })
	return lines
}

// terms are the times at which a dispatcher began to lead.
func (c *cluster) terms() []logLine { return c.logged("leading") }

func (c *cluster) leader() *member {
	terms := c.terms()
	return terms[len(terms)-1].by
}

func (c *cluster) worker(name string) *member {
	for _, w := range c.workers {
		if w.Name == name {
			return w
		}
	}
	panic("no worker is called " + name)
}

// poll waits for a condition.
func poll(ctx context.Context, limit time.Duration, condition func() bool) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("not within %s", limit))
	defer cancel()
	for !condition() {
		if err := pause(ctx, pollEvery); err != nil {
			return err
		}
	}
	return nil
}

func pause(ctx context.Context, span time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(span):
		return nil
	}
}

func until(t *testing.T, what string, condition func() bool) {
	t.Helper()
	if err := poll(t.Context(), patience, condition); err != nil {
		t.Fatalf("%v: %s", err, what)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
