package e2e

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/terraweft/weft/internal/testkit/fakegitlab"
)

func postsNote(call fakegitlab.Call) bool {
	return call.Method == http.MethodPost && strings.HasSuffix(call.Path, "/notes")
}

// failOnce makes the first call that matches fail.
func (w *world) failOnce(matches func(fakegitlab.Call) bool, fault fakegitlab.Fault) {
	var done atomic.Bool
	w.GitLab.SetFault(func(call fakegitlab.Call) fakegitlab.Fault {
		if matches(call) && done.CompareAndSwap(false, true) {
			return fault
		}
		return fakegitlab.Fault{}
	})
}

func TestRetryAfterIsHonoured(t *testing.T) {
	t.Parallel()
	w := withServer(t, setup{})
	w.failOnce(postsNote, fakegitlab.Fault{Status: http.StatusTooManyRequests, RetryAfter: "3"})
	w.open(w.projects("new", "a")).planned("a-new")

	posts := slices.DeleteFunc(w.GitLab.Calls(), func(call fakegitlab.Call) bool { return !postsNote(call) })
	if len(posts) != 2 {
		t.Fatalf("the comment was posted %d times, want a refusal and one more try", len(posts))
	}
	if waited := posts[1].At.Sub(posts[0].At); waited < 3*time.Second {
		t.Fatalf("Weft tried again after %s, though GitLab asked for 3s", waited)
	}
}

func TestCommentWhoseAnswerWasLostIsNotPostedTwice(t *testing.T) {
	t.Parallel()
	w := withServer(t, setup{})
	w.failOnce(postsNote, fakegitlab.Fault{Status: http.StatusBadGateway, Landed: true})
	m := w.open(w.projects("new", "a"))
	m.planned("a-new")
	m.apply()
	m.shows("✅ Applied")
}

func TestForgeCallsDoNotGrowWithProjects(t *testing.T) {
	t.Parallel()
	w := withServer(t, setup{})
	// Edits that show progress come by the clock, so they are counted apart.
	callsFor := func(projects ...string) (edits, others int) {
		before := len(w.GitLab.Calls())
		m := w.open(w.projects("new", projects...))
		m.planned()
		m.settle()
		for _, call := range w.GitLab.Calls()[before:] {
			if call.Method == http.MethodPut {
				edits++
			} else {
				others++
			}
		}
		return edits, others
	}
	const many, slack = 24, 3
	_, forOne := callsFor("only")
	edits, forMany := callsFor(numbered(many)...)
	if forMany > forOne+slack || edits > many/2 {
		t.Fatalf("one project took %d calls, and %d projects took %d calls and %d edits", forOne, many, forMany, edits)
	}
}

// outage has GitLab answer 403 to everything for a few seconds, from the first call that matches.
func (w *world) outage(from func(fakegitlab.Call) bool) {
	var (
		mu  sync.Mutex
		end time.Time
	)
	w.GitLab.SetFault(func(call fakegitlab.Call) fakegitlab.Fault {
		mu.Lock()
		defer mu.Unlock()
		if end.IsZero() && from(call) {
			end = call.At.Add(3 * time.Second)
		}
		if call.At.Before(end) {
			return fakegitlab.Fault{Status: http.StatusForbidden}
		}
		return fakegitlab.Fault{}
	})
}

func TestBriefRefusalsLoseNeitherAReplyNorAMerge(t *testing.T) {
	t.Parallel()
	w := withServer(t, setup{})
	holder := w.open(w.projects("new", "a"))
	holder.planned()
	waiter := w.open(files{"a/main.tf": w.project("a", "a-new"), "a/more.tf": resource("more", "of-the-waiter")})
	waiter.shows("Waiting for", holder.ref())

	w.outage(postsNote)
	holder.apply()
	holder.settle()
	if n := holder.replies(); n != 1 {
		t.Fatalf("the apply got %d replies, want one", n)
	}

	w.outage(func(fakegitlab.Call) bool { return true })
	holder.merge()
	holder.shows("### Merged")
	waiter.planned("of-the-waiter", "1 to add")
}

func TestNewPipelineGetsTheStatusesAtTheNextCommand(t *testing.T) {
	t.Parallel()
	w := withServer(t, setup{})
	m := w.open(w.projects("new", "a"))
	m.planned()
	m.apply()
	m.settle()
	// Statuses follow replies, so the last command could still find the new pipeline.
	w.until("Weft has looked for a new pipeline", func() bool {
		calls := w.GitLab.Calls()
		return strings.HasSuffix(calls[len(calls)-1].Path, "/pipelines")
	})

	w.must(m.RunPipeline())
	m.notGreen("weft/plan")
	m.ask("weft help")
	m.reaches("weft/plan", success)
	m.reaches("weft/apply", success)
	w.ran(plan, "a")
}
