package catchup

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/terraweft/weft/dispatcher/internal/forge"
	"github.com/terraweft/weft/dispatcher/internal/forge/gitlab"
	"github.com/terraweft/weft/dispatcher/internal/runs"
	"github.com/terraweft/weft/internal/testkit"
	"github.com/terraweft/weft/internal/testkit/fakegitlab"
	"github.com/terraweft/weft/protocol"
)

var infra = protocol.Repo{Forge: protocol.GitLab, Path: fakegitlab.Project}

// world is GitLab with no webhook, and a poller whose turns the test gives.
type world struct {
	t      *testing.T
	server *fakegitlab.Server
	host   *gitlab.Forge
	poller Poller
	repo   *repository
	known  records

	mu     sync.Mutex
	events []forge.Event
}

func newWorld(t *testing.T, options fakegitlab.Options) *world {
	t.Parallel()
	w := &world{t: t, known: records{}}
	var err error
	w.server, err = fakegitlab.Start(t.TempDir(), options)
	w.must(err)
	t.Cleanup(func() { w.server.Close() })
	w.host, err = gitlab.New(gitlab.Config{URL: w.server.URL, User: string(fakegitlab.Bot), Token: fakegitlab.Token, WebhookSecret: w.server.WebhookSecret})
	w.must(err)
	w.poller = Poller{
		Forge: w.host, JS: testkit.JetStream(t), Interval: 10 * time.Millisecond, Log: testkit.Logger(t),
		Allowed: func(protocol.Repo) bool { return true },
		Store: func(_ context.Context, event forge.Event) error {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.events = append(w.events, event)
			return nil
		},
	}
	w.newTerm()
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) newTerm() {
	marks, err := openWatermarks(w.t.Context(), w.poller.JS)
	w.must(err)
	w.repo = newRepository(w.poller, marks, infra)
}

func change() fakegitlab.Change {
	return fakegitlab.Change{Files: map[string]string{"main.tf": rand.Text()}}
}

func (w *world) open(options fakegitlab.OpenOptions) *fakegitlab.MR {
	branch := rand.Text()
	_, err := w.server.Commit(branch, change())
	w.must(err)
	mr, err := w.server.Open(branch, options)
	w.must(err)
	return mr.Quiet()
}

// heard opens a merge request whose webhook came.
func (w *world) heard() *fakegitlab.MR {
	mr := w.open(fakegitlab.OpenOptions{})
	w.record(mr, false)
	return mr
}

// record does what the leader does on an event or, if unheard, on a mere look.
func (w *world) record(mr *fakegitlab.MR, unheard bool) {
	live, err := w.host.MergeRequest(w.t.Context(), mr.ID())
	w.must(err)
	record, onRecord := w.known[mr.Number]
	if !onRecord {
		record.FirstSeen = live.UpdatedAt
	}
	w.known[mr.Number] = runs.Known{Live: live, FirstSeen: record.FirstSeen, Unheard: unheard}
}

func (w *world) say(mr *fakegitlab.MR, text string) int64 {
	id, err := mr.Comment(fakegitlab.Author, text)
	w.must(err)
	return id
}

// take gives the events stored since it was last called, each as a line.
func (w *world) take() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	var lines []string
	for _, e := range w.events {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("!%d %s %s %s", e.MR.Number, e.Kind, e.Actor.Name, e.Text)))
	}
	w.events = nil
	return lines
}

// poll returns how many calls it took.
func (w *world) poll() int {
	w.t.Helper()
	before := len(w.server.Calls())
	w.must(w.repo.poll(w.t.Context(), w.known))
	return len(w.server.Calls()) - before
}

func (w *world) finds(want ...string) {
	w.t.Helper()
	w.poll()
	if got := w.take(); !slices.Equal(got, want) {
		w.t.Errorf("found %q, want %q", got, want)
	}
}
