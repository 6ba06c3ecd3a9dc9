package catchup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/terraweft/weft/dispatcher/internal/forge"
	"github.com/terraweft/weft/dispatcher/internal/runs"
	"github.com/terraweft/weft/internal/testkit"
	"github.com/terraweft/weft/internal/testkit/fakegitlab"
	"github.com/terraweft/weft/protocol"
)

// manyNotes fill several pages.
const manyNotes = 110

func TestAStoredWatermarkStillOpens(t *testing.T) {
	testkit.OpensWhole[watermark](t, `{"v":1,"repo":{"forge":"gitlab","path":"org/infra"},"floor":"2026-03-01T09:00:00.5Z",`+
		`"since":"2026-03-02T10:00:00Z","began":"2026-03-04T08:00:00Z","resume":"2026-03-03T12:00:00Z"}`)
}

func TestEveryKindOfLostWebhookIsFoundOnce(t *testing.T) {
	w := newWorld(t, fakegitlab.Options{})
	w.heard()
	w.finds()
	_, err := w.server.Commit("release", fakegitlab.Change{Files: map[string]string{"notes.txt": "release"}})
	w.must(err)
	mr := w.open(fakegitlab.OpenOptions{Draft: true})
	step := func(err error, want string) {
		t.Helper()
		w.must(err)
		w.finds(want)
		w.finds()
		w.record(mr, false)
		w.finds()
	}
	step(nil, "!2 changed author")
	step(mr.PushAs(fakegitlab.Reviewer, change()), "!2 changed reviewer")
	step(mr.MarkReady(), "!2 changed author")
	step(mr.Close(), "!2 ended")
	step(mr.Reopen(), "!2 changed author")
	step(mr.Retarget("release"), "!2 changed author")
	step(mr.Merge(), "!2 ended")
}

func TestAPushIsPutDownToItsPusherAndKeepsItsPlaceAmongCommands(t *testing.T) {
	w := newWorld(t, fakegitlab.Options{})
	mr := w.heard()
	w.say(mr, "weft unlock")
	w.must(mr.PushAs(fakegitlab.Reviewer, change()))
	w.must(mr.Retarget(fakegitlab.DefaultBranch))
	w.say(mr, "weft apply")
	w.finds("!1 commented author weft unlock", "!1 changed reviewer", "!1 commented author weft apply")
}

func TestAPushThatHasNoNoteWaitsOnePollAndIsPutDownToNobody(t *testing.T) {
	w := newWorld(t, fakegitlab.Options{})
	mr := w.heard()
	w.must(mr.PushAs(fakegitlab.Reviewer, change()))
	w.record(mr, false)
	w.say(mr, "weft plan")
	w.server.Advance(time.Hour)
	w.must(mr.Push(change()))
	mr.DropLastNote()
	w.finds()
	w.finds("!1 changed", "!1 commented author weft plan")
}

func TestACommentHasItsWebhooksID(t *testing.T) {
	w := newWorld(t, fakegitlab.Options{})
	w.say(w.heard(), "weft plan")
	w.poll()
	hooks := make(chan forge.Event, 1)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		event, _ := w.host.ParseWebhook(r.Header, body)
		hooks <- event
	}))
	defer receiver.Close()
	w.server.SetWebhook(receiver.URL)
	w.must(w.server.Resend())
	if hook := <-hooks; !slices.Equal(w.events, []forge.Event{hook}) {
		t.Errorf("found %+v, and the webhook is %+v", w.events, hook)
	}
}

func TestEditedCommentsAndWeftsOwnNeverRun(t *testing.T) {
	w := newWorld(t, fakegitlab.Options{})
	mr := w.heard()
	w.must(mr.EditComment(w.say(mr, "looks good"), "weft apply"))
	_, err := mr.Comment(fakegitlab.Bot, "weft apply")
	w.must(err)
	w.finds()
}

func TestNothingFromBeforeTheFloorCounts(t *testing.T) {
	w := newWorld(t, fakegitlab.Options{})
	old, asked, closed := w.open(fakegitlab.OpenOptions{}), w.open(fakegitlab.OpenOptions{}), w.open(fakegitlab.OpenOptions{})
	w.must(errors.Join(old.Push(change()), closed.Close()))
	w.say(old, "weft apply")
	w.say(asked, "weft help")
	w.record(asked, true)
	w.finds()
	w.must(old.SetTitle("Another title"))
	w.say(old, "any news?")
	w.finds("!1 commented author any news?")
	w.must(errors.Join(old.PushAs(fakegitlab.Reviewer, change()), closed.Reopen()))
	w.finds("!1 changed reviewer", "!3 changed author")
}

func TestAChangeThatOnlyALookSawGetsItsEvent(t *testing.T) {
	w := newWorld(t, fakegitlab.Options{})
	mr := w.heard()
	w.must(mr.PushAs(fakegitlab.Reviewer, change()))
	w.record(mr, false)
	w.server.Advance(time.Hour)
	w.finds()
	w.record(mr, true)
	w.finds("!1 changed reviewer")
	if calls := w.poll(); calls != 1 {
		t.Errorf("the next poll took %d calls", calls)
	}
}

func TestACommentThatLeavesTheUpdateTimeAloneIsFound(t *testing.T) {
	w := newWorld(t, fakegitlab.Options{ThrottledTouch: true})
	mr := w.heard()
	w.finds()
	first := w.say(mr, "weft plan")
	w.finds("!1 commented author weft plan")
	w.must(mr.DeleteComment(first)) // so that not even the count tells
	w.say(mr, "weft apply")
	w.poll()
	w.server.Advance(overlap + time.Minute)
	w.finds("!1 commented author weft apply")
}

func TestAQuietRepositoryCostsOneCallAndWeftsOwnEditOneMore(t *testing.T) {
	w := newWorld(t, fakegitlab.Options{})
	mr := w.heard()
	for range manyNotes {
		w.say(mr, "prose")
	}
	w.server.Advance(time.Hour)
	w.poll()
	w.take()
	for i := range 3 {
		_, err := w.host.PutNote(t.Context(), mr.ID(), forge.Note{Marker: "plan", Body: fmt.Sprint(i)})
		w.must(err)
		if edited, quiet, found := w.poll(), w.poll(), w.take(); edited != 2 || quiet != 1 || found != nil {
			t.Errorf("%d calls after an edit, then %d; found %q", edited, quiet, found)
		}
	}
}

func TestADeletedMergeRequestEndsButNotOneThatWeftMayNoLongerSee(t *testing.T) {
	w := newWorld(t, fakegitlab.Options{})
	w.heard()
	w.heard().Delete()
	w.server.SetFault(func(fakegitlab.Call) fakegitlab.Fault { return fakegitlab.Fault{Status: http.StatusNotFound} })
	for range auditEvery {
		if err := w.repo.poll(t.Context(), w.known); !errors.Is(err, forge.ErrNotFound) {
			t.Fatalf("got %v", err)
		}
	}
	w.server.SetFault(nil)
	for range auditEvery - 1 {
		w.finds()
	}
	w.finds("!2 ended")
}

func TestTheWatermarkWaitsUntilEventsAreStored(t *testing.T) {
	w := newWorld(t, fakegitlab.Options{})
	w.say(w.heard(), "weft plan")
	w.server.Advance(time.Hour)
	down := errors.New("NATS is down")
	w.repo.Store = func(context.Context, forge.Event) error { return down }
	if err := w.repo.poll(t.Context(), w.known); !errors.Is(err, down) {
		t.Errorf("got %v", err)
	}
	w.newTerm()
	w.finds("!1 commented author weft plan")
	w.newTerm()
	w.finds()
}

func TestALongOutageIsCaughtUpOnInPartsWhileItsPagesShift(t *testing.T) {
	w := newWorld(t, fakegitlab.Options{})
	first := w.heard()
	w.say(first, "early")
	var mrs []*fakegitlab.MR
	for _, atOnce := range []int{130, 60, 60, 60, 60, 60} {
		w.server.Advance(time.Hour)
		mrs = append(mrs, first.Copy(atOnce)...)
	}
	w.must(first.SetTitle("Last in the list"))
	w.server.Advance(time.Hour)
	var lists atomic.Int32
	w.server.SetFault(func(call fakegitlab.Call) fakegitlab.Fault {
		if strings.HasSuffix(call.Path, "/merge_requests") {
			_ = mrs[lists.Add(1)].SetTitle("Moved to the end")
		}
		return fakegitlab.Fault{}
	})
	found := map[string]bool{}
	for range 5 {
		if calls := w.poll(); calls > maxReads+10 {
			t.Errorf("a poll took %d calls", calls)
		}
		for _, line := range w.take() {
			found[line] = true
		}
		if len(found) > 3*len(mrs)/4 {
			w.newTerm()
		}
	}
	if len(found) != len(mrs)+1 || !found["!1 commented author early"] {
		t.Errorf("found %d events of %d", len(found), len(mrs)+1)
	}
}

func TestNoCommentIsLostWhenItsPagesShift(t *testing.T) {
	w := newWorld(t, fakegitlab.Options{})
	mr := w.heard()
	var last int64
	for i := range manyNotes {
		last = w.say(mr, fmt.Sprint(i))
	}
	var pages atomic.Int32
	w.server.SetFault(func(call fakegitlab.Call) fakegitlab.Fault {
		if strings.HasSuffix(call.Path, "/notes") && pages.Add(1) == 2 {
			_ = mr.DeleteComment(last)
		}
		return fakegitlab.Fault{}
	})
	w.poll()
	if found := w.take(); len(found) != manyNotes {
		t.Errorf("found %d comments", len(found))
	}
}

// stuck never answers for any repository but the stand-in's.
type stuck struct {
	forge.Archive
	asked chan protocol.Repo
}

func (s stuck) Updated(ctx context.Context, repo protocol.Repo, since time.Time) (forge.Batch, error) {
	if repo != infra {
		s.asked <- repo
		<-ctx.Done()
	}
	return s.Archive.Updated(ctx, repo, since)
}

func TestARepositoryIsPolledByItsWatermarkAloneWhileAnotherHangs(t *testing.T) {
	w := newWorld(t, fakegitlab.Options{})
	mr := w.heard()
	w.must(mr.Close())
	w.poll()
	w.take()
	hangs, barred := protocol.Repo{Forge: protocol.GitLab, Path: "org/hangs"}, protocol.Repo{Forge: protocol.GitLab, Path: "org/barred"}
	asked := make(chan protocol.Repo, 2)
	w.poller.Forge, w.poller.Allowed = stuck{w.host, asked}, func(repo protocol.Repo) bool { return repo != barred }
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error)
	go func() {
		done <- w.poller.Run(ctx, func(context.Context) (map[protocol.MR]runs.Known, error) {
			return map[protocol.MR]runs.Known{{Repo: hangs, Number: 1}: {}, {Repo: barred, Number: 1}: {}}, nil
		})
	}()
	first := <-asked
	w.open(fakegitlab.OpenOptions{})
	testkit.Eventually(t, "the new merge request is found", func() bool { return slices.Contains(w.take(), "!2 changed author") })
	stop()
	if err := <-done; !errors.Is(err, context.Canceled) || first != hangs || len(asked) > 0 {
		t.Errorf("ended with %v, having asked about %v and %d more", err, first, len(asked))
	}
}
