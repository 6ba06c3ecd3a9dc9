package worker_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/terraweft/weft/internal/testkit"
	"github.com/terraweft/weft/protocol"
	"github.com/terraweft/weft/worker"
)

// delays runs a job that must ask to run later, before any start, and returns why.
func (f *fleet) delays(j *job) string {
	f.t.Helper()
	why := f.run(j, protocol.Delayed).Error
	f.locked(func() {
		if j.calls[protocol.CallStart] != 0 || strings.Contains(why, "\n") {
			f.t.Errorf("the job made the calls %v, and says: %s", j.calls, why)
		}
	})
	return why
}

// stateChange is a job that asks to start and then runs the commands. It needs no plan.
func (f *fleet) stateChange(commands ...string) *job {
	j := f.job(protocol.JobStateRm, ".").with()
	j.spec.Operands = []string{"terraform_data.it"}
	for _, command := range commands {
		j.spec.Steps = append(j.spec.Steps, f.sh(command))
	}
	return j
}

func TestOutageDelaysAJobAndRefusalFailsIt(t *testing.T) {
	f := newFleet(t)
	f.commit(map[string]string{"a/main.tf": `resource "random_pet" "it" {}`})
	var status atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(int(status.Load()))
	}))
	defer server.Close()
	f.write("token", "token")
	t.Setenv("VAULT_MAX_RETRIES", "0")
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	t.Setenv("AWS_ACCESS_KEY_ID", "worker")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "worker")
	status.Store(http.StatusForbidden)
	f.worker("a", func(c *worker.Config) {
		c.Slots, c.ProviderMirror = 8, server.URL
		c.TFDownload, c.TFDownloadURL, c.TofuDownloadURL = true, server.URL, server.URL
		c.Vault = worker.Vault{Address: server.URL, Auth: "token-file", TokenFile: filepath.Join(f.out, "token")}
	})
	needs := []struct {
		service string
		need    func(*protocol.Spec)
	}{
		{"the provider source", func(*protocol.Spec) {}},
		{"the git server", func(s *protocol.Spec) { s.MR.Repo.Path, s.Source.CloneURL = "org/other", server.URL+"/other.git" }},
		{"the download site", func(s *protocol.Spec) { s.Kind, s.Tool.Version = protocol.JobVersion, "1.0.99" }},
		{"the download site", func(s *protocol.Spec) {
			s.Kind, s.Tool = protocol.JobVersion, protocol.Tool{Distribution: protocol.OpenTofu, Version: "1.6.99"}
		}},
		{"Vault", func(s *protocol.Spec) {
			s.Access.Secrets = []protocol.Secret{{Name: "A", VaultPath: "kv/a", VaultField: "a"}}
		}},
		{"AWS STS", func(s *protocol.Spec) {
			s.Access.Profiles = []protocol.Profile{{Name: "default", Role: protocol.Role{ARN: "arn:aws:iam::123456789012:role/plan"}}}
		}},
	}
	for code, want := range map[int64]protocol.Outcome{http.StatusForbidden: protocol.Failed, http.StatusServiceUnavailable: protocol.Delayed} {
		status.Store(code)
		var queued []*job
		for _, c := range needs {
			j := f.job(protocol.JobPlan, "a")
			c.need(&j.spec)
			f.queue(j, protocol.LaneNormal)
			queued = append(queued, j)
		}
		for i, j := range queued {
			if result := f.ends(j, want); want == protocol.Delayed {
				contains(t, result.Error, needs[i].service+" is unavailable")
			}
		}
	}
	lacks(t, f.calls(), "init", "plan")
	f.await("the worker has said hello", func() bool { return f.hellos > 0 })
}

func TestObjectStoreOutageDelaysAPlanButNotAStartedJobsResult(t *testing.T) {
	f := newFleet(t)
	f.commit(map[string]string{"a/main.tf": ""})
	f.worker("a", func(c *worker.Config) { c.Slots = 2 })
	f.storeStatus.Store(http.StatusBadGateway)
	started := f.stateChange("echo changed")
	f.queue(started, protocol.LaneUrgent)
	contains(t, f.delays(f.planWith(f.sh("true"))), "the object store is unavailable", "502")
	f.ends(started, protocol.Succeeded)

	f.storeStatus.Store(0)
	testkit.Eventually(t, "the log follows", func() bool {
		object, err := f.store.Open(t.Context(), protocol.ArtifactLog.Key(started.attempt))
		return err == nil && object.Close() == nil
	})
}

func TestStartedJobAndItsWorkerOutliveTheLossOfAllStreams(t *testing.T) {
	f := newFleet(t)
	f.worker("a")
	j := f.stateChange(gate + "; echo late-words")
	f.queue(j, protocol.LaneUrgent)
	f.awaitGate()
	f.locked(func() { j.verdicts[protocol.CallFinish] = protocol.VerdictRetry })
	check(t, f.js.DeleteStream(t.Context(), protocol.JobStream))
	check(t, f.js.DeleteStream(t.Context(), protocol.LogStream))
	f.write("go", "")
	f.await("the result is offered, and the busy worker says hello", func() bool { return j.calls[protocol.CallFinish] > 0 && f.hellos > 1 })

	next := f.job(protocol.JobVersion, ".")
	f.queue(next, protocol.LaneNormal)
	f.locked(func() { clear(j.verdicts) })
	f.ends(j, protocol.Succeeded)
	f.ends(next, protocol.Succeeded)
	stream, err := f.js.Stream(t.Context(), protocol.LogStream)
	check(t, err)
	last, err := stream.GetLastMsgForSubject(t.Context(), protocol.Caller{Pool: protocol.DefaultPool, Worker: "a"}.LogSubject(j.attempt))
	check(t, err)
	contains(t, string(last.Data), "late-words")
}

func TestStartWhoseAnswerIsLostChangesNothingWithoutAFreshOne(t *testing.T) {
	f := newFleet(t)
	f.worker("a")
	j := f.stateChange("touch OUT/changed")
	j.overhear = func(call protocol.Call) bool {
		if call != protocol.CallStart {
			return true
		}
		j.verdicts[call] = protocol.VerdictGone
		return j.calls[call] > 1
	}
	f.queue(j, protocol.LaneUrgent)
	f.awaitEmptyQueue()
	if _, err := os.Stat(filepath.Join(f.out, "changed")); err == nil || j.calls[protocol.CallStart] != 2 {
		t.Errorf("after the calls %v, looking for the change gives %v", j.calls, err)
	}
}
