package worker_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/terraweft/weft/internal/objectstore"
	"github.com/terraweft/weft/internal/testkit"
	"github.com/terraweft/weft/protocol"
	"github.com/terraweft/weft/worker"
)

func TestMain(m *testing.M) {
	worker.Launch()
	serveIfAsked()
	os.Exit(m.Run())
}

// fleet is a NATS server, a folder store, a repository and a stand-in for the dispatcher.
type fleet struct {
	t        *testing.T
	url      string
	conn     *nats.Conn
	js       jetstream.JetStream
	store    *objectstore.Folder
	repo     string
	out      string // states, and traces of what ran
	workRoot string

	mu     sync.Mutex
	jobs   map[protocol.JobID]*job
	hellos int

	storeStatus atomic.Int64 // with which the object store turns every request away, if set
}

// job is what the stand-in knows of one. Its lock guards the fields.
type job struct {
	spec     protocol.Spec
	plan     *job                               // whose bundle it applies
	hooks    *job                               // whose files it gets
	verdicts map[protocol.Call]protocol.Verdict // other than OK
	calls    map[protocol.Call]int
	attempt  protocol.AttemptID
	result   *protocol.Result

	interrupt bool
	overhear  func(protocol.Call) (answer bool)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFleet(t *testing.T) *fleet { return newFleetWith(t, testkit.Tool(t, "terraform")) }

func newFleetWith(t *testing.T, terraform string) *fleet {
	f := &fleet{t: t, url: testkit.NATS(t), repo: t.TempDir(), out: t.TempDir(), workRoot: t.TempDir(), jobs: map[protocol.JobID]*job{}}
	f.useTerraform(terraform)
	t.Setenv("HOME", t.TempDir()) // with no CLI configuration
	t.Setenv("CHECKPOINT_DISABLE", "1")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")

	var err error
	f.conn, err = nats.Connect(f.url)
	check(t, err)
	t.Cleanup(f.conn.Close)
	f.js, err = jetstream.New(f.conn)
	check(t, err)
	_, err = f.conn.Subscribe(protocol.AllCalls, f.answer)
	check(t, err)

	routes := http.NewServeMux()
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	f.store, err = objectstore.NewFolder(t.TempDir(), server.URL)
	check(t, err)
	routes.HandleFunc(objectstore.FolderPath, func(w http.ResponseWriter, r *http.Request) {
		if status := f.storeStatus.Load(); status != 0 {
			w.WriteHeader(int(status))
			return
		}
		f.store.ServeHTTP(w, r)
	})

	f.git("init", "-q", "-b", "main")
	f.git("commit", "-q", "--allow-empty", "-m", "Start")
	f.git("checkout", "-q", "-b", "change")
	return f
}

// useTerraform puts a program first on PATH, behind a script that records its calls.
func (f *fleet) useTerraform(program string) {
	bin := f.t.TempDir()
	script := fmt.Sprintf("#!/bin/sh\necho \"$1\" >>%s/calls\nexec %s \"$@\"\n", f.out, program)
	check(f.t, os.WriteFile(filepath.Join(bin, "terraform"), []byte(script), 0o755))
	f.t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
}

// worker starts one with an empty disk. drain returns when it has stopped.
func (f *fleet) worker(name protocol.WorkerName, change ...func(*worker.Config)) (drain func()) {
	config := worker.Config{
		Name: name, Pool: protocol.DefaultPool, Slots: 1, DataDir: f.t.TempDir(), WorkRoot: f.workRoot,
		ProviderMirror: testkit.Providers(f.t),
	}
	for _, change := range change {
		change(&config)
	}
	conn, err := nats.Connect(f.url, nats.CustomInboxPrefix(protocol.Caller{Pool: config.Pool, Worker: name}.InboxPrefix()))
	check(f.t, err)
	w, err := worker.New(f.t.Context(), config, conn, testkit.Logger(f.t))
	check(f.t, err)
	ctx, cancel := context.WithCancel(f.t.Context())
	done := make(chan error)
	go func() { done <- w.Run(ctx) }()
	drain = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			f.t.Error(err)
		}
		conn.Close()
		makeWritable(config.DataDir)
	})
	f.t.Cleanup(drain)
	return drain
}

// makeWritable lets the test remove the provider store.
func makeWritable(dir string) { _ = exec.Command("chmod", "-R", "u+w", dir).Run() }

func (f *fleet) git(args ...string) string {
	cmd := exec.Command("git", append([]string{"-c", "user.name=author", "-c", "user.email=author@example.com"}, args...)...)
	cmd.Dir, cmd.Env = f.repo, append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null")
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.t.Fatalf("git %v: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// commit writes files. OUT in them stands for f.out, and a content of "-> path" makes a link.
func (f *fleet) commit(files map[string]string) {
	for name, content := range files {
		path, content := filepath.Join(f.repo, name), strings.ReplaceAll(content, "OUT", f.out)
		check(f.t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			check(f.t, os.Symlink(target, path))
		} else {
			check(f.t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
	f.git("add", "-A", "-f")
	f.git("commit", "-q", "-m", "Change")
}

// job prepares one for the head, for the test to adjust and then queue.
func (f *fleet) job(kind protocol.JobKind, dir string) *job {
	f.mu.Lock()
	defer f.mu.Unlock()
	j := &job{verdicts: map[protocol.Call]protocol.Verdict{}, calls: map[protocol.Call]int{}, spec: protocol.Spec{
		Job: protocol.JobID(fmt.Sprint("job-", len(f.jobs))), Kind: kind, Steps: defaultSteps(kind),
		MR:      protocol.MR{Repo: protocol.Repo{Forge: protocol.GitLab, Path: "org/infra"}, Number: 1},
		Project: protocol.Project{Dir: dir, Workspace: protocol.DefaultWorkspace},
		Source: protocol.Source{
			CloneURL: "file://" + f.repo, HeadRef: "refs/heads/change", Head: protocol.Commit(f.git("rev-parse", "change")),
			TargetBranch: "main", Target: protocol.Commit(f.git("rev-parse", "main")), Strategy: protocol.StrategyMerge,
		},
	}}
	f.jobs[j.spec.Job] = j
	return j
}

func defaultSteps(kind protocol.JobKind) []protocol.Step {
	switch own := builtIn(protocol.StepKind(kind)); kind {
	case protocol.JobApply:
		return []protocol.Step{own}
	case protocol.JobPlan, protocol.JobImport, protocol.JobStateRm, protocol.JobForceUnlock:
		return []protocol.Step{builtIn(protocol.StepInit), own}
	default:
		return nil
	}
}

func builtIn(kind protocol.StepKind, args ...string) protocol.Step {
	return protocol.Step{Kind: kind, ExtraArgs: args}
}

func (f *fleet) applyOf(plan *job) *job {
	j := f.job(protocol.JobApply, "")
	j.plan, j.spec.Project, j.spec.Bundle = plan, plan.spec.Project, plan.result.Bundle
	return j
}

func (f *fleet) queue(j *job, lane protocol.Lane) {
	f.publish(lane, encode(f.t, protocol.JobMessage{Job: j.spec.Job, Kind: j.spec.Kind}))
}

// publish also provisions, so every worker starts before its consumers exist.
func (f *fleet) publish(lane protocol.Lane, message []byte) {
	check(f.t, protocol.Provision(f.t.Context(), f.js, 1))
	check(f.t, protocol.ProvisionPool(f.t.Context(), f.js, protocol.DefaultPool))
	_, err := f.js.Publish(f.t.Context(), protocol.JobSubject(protocol.DefaultPool, lane), message)
	check(f.t, err)
	f.nudge(protocol.Nudge{Queued: true})
}

func (f *fleet) nudge(nudge protocol.Nudge) {
	check(f.t, f.conn.Publish(protocol.NudgeSubject(protocol.DefaultPool), encode(f.t, nudge)))
}

func encode[T any](t *testing.T, value T) []byte {
	data, err := protocol.Encode(value)
	if err != nil {
		t.Error(err)
	}
	return data
}

func (f *fleet) answer(msg *nats.Msg) {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, call := protocol.ParseCallSubject(msg.Subject)
	body, err := protocol.Decode[protocol.Finish](msg.Data) // has the fields that matter of every call
	if err != nil {
		f.t.Error(err)
		return
	}
	if call == protocol.CallHello {
		f.hellos++
		_ = msg.Respond(encode(f.t, protocol.Reply{Verdict: protocol.VerdictOK}))
		return
	}
	j := f.jobs[body.Job]
	j.calls[call]++
	if j.overhear != nil && !j.overhear(call) {
		return
	}
	reply := protocol.Reply{Verdict: j.verdicts[call]}
	if reply.Verdict == protocol.VerdictGone {
		j.verdicts[protocol.CallClaim] = protocol.VerdictGone
	}
	if reply.Verdict == "" {
		j.attempt = body.Token.Attempt()
		reply = protocol.Reply{Verdict: protocol.VerdictOK, Spec: &j.spec, URLs: f.urls(j, call), Interrupt: j.interrupt}
		if call == protocol.CallFinish {
			j.result = &body.Result
		}
	}
	_ = msg.Respond(encode(f.t, reply))
}

// urls gives an apply's claim expired ones, as if the job had taken long.
func (f *fleet) urls(j *job, call protocol.Call) *protocol.URLs {
	ctx, ttl := context.Background(), time.Hour
	if j.plan != nil && call == protocol.CallClaim {
		ttl = -time.Minute
	}
	urls := &protocol.URLs{Put: map[protocol.Artifact]protocol.SignedURL{}, Get: map[protocol.Artifact]protocol.SignedURL{}, ValidFor: time.Hour}
	for _, a := range []protocol.Artifact{protocol.ArtifactLog, protocol.ArtifactPlanText, protocol.ArtifactBundle, protocol.ArtifactDiscovery, protocol.ArtifactFiles, protocol.ArtifactPlanJSON, protocol.ArtifactErroredState} {
		urls.Put[a], _ = f.store.SignPut(ctx, a.Key(j.attempt), ttl)
	}
	if j.plan != nil {
		urls.Get[protocol.ArtifactBundle], _ = f.store.SignGet(ctx, protocol.ArtifactBundle.Key(j.plan.attempt), ttl)
	}
	if j.hooks != nil {
		urls.Get[protocol.ArtifactFiles], _ = f.store.SignGet(ctx, protocol.ArtifactFiles.Key(j.hooks.attempt), ttl)
	}
	return urls
}

func (f *fleet) locked(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

func (f *fleet) await(what string, condition func() bool) {
	f.t.Helper()
	testkit.Eventually(f.t, what, func() (holds bool) {
		f.locked(func() { holds = condition() })
		return holds
	})
}

func (f *fleet) revoke(j *job) {
	f.locked(func() {
		j.verdicts[protocol.CallRenew] = protocol.VerdictGone
		f.nudge(protocol.Nudge{Revoked: []protocol.AttemptID{j.attempt}})
	})
}

func (f *fleet) queued() uint64 {
	stream, err := f.js.Stream(f.t.Context(), protocol.JobStream)
	check(f.t, err)
	return stream.CachedInfo().State.Msgs
}

func (f *fleet) awaitEmptyQueue() {
	f.t.Helper()
	testkit.Eventually(f.t, "the queue is empty", func() bool { return f.queued() == 0 })
}

// ends waits for the job's result.
func (f *fleet) ends(j *job, want protocol.Outcome) protocol.Result {
	f.t.Helper()
	f.await("the job has a result", func() bool { return j.result != nil })
	if j.result.Outcome != want {
		f.t.Fatalf("the %s job's result is %+v, want %s; its log:\n%s", j.spec.Kind, *j.result, want, f.artifact(j, protocol.ArtifactLog))
	}
	return *j.result
}

func (f *fleet) run(j *job, want protocol.Outcome) protocol.Result {
	f.t.Helper()
	f.queue(j, protocol.LaneNormal)
	return f.ends(j, want)
}

func (f *fleet) artifact(j *job, artifact protocol.Artifact) string {
	object, err := f.store.Open(f.t.Context(), artifact.Key(j.attempt))
	check(f.t, err)
	defer object.Close()
	data, err := io.ReadAll(object)
	check(f.t, err)
	return string(data)
}

// read returns a file in f.out, or nothing.
func (f *fleet) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(f.out, name))
	return string(data)
}

func (f *fleet) write(name, content string) {
	check(f.t, os.WriteFile(filepath.Join(f.out, name), []byte(content), 0o644))
}

func (f *fleet) calls() string { return strings.Join(strings.Fields(f.read("calls")), " ") }

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q must not be in:\n%s", part, text)
		}
	}
}
