package gitlab_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/terraweft/weft/dispatcher/internal/forge"
	"github.com/terraweft/weft/internal/testkit/fakegitlab"
	"github.com/terraweft/weft/protocol"
)

func (w world) set(t *testing.T, commit protocol.Commit, state forge.StatusState) error {
	on, err := w.Pipeline(t.Context(), w.mr.ID(), commit)
	if err != nil {
		return err
	}
	return w.SetStatuses(t.Context(), w.mr.ID(), on, []forge.Status{{Name: "weft/plan", State: state}, {Name: "weft/apply", State: state}})
}

func TestStatusesLandWhereTheMergeRequestShowsThem(t *testing.T) {
	for name, c := range map[string]struct {
		pipelines fakegitlab.Pipelines
		calls     int
	}{
		"both pipelines":  {fakegitlab.BothPipelines, 3},
		"merged results":  {fakegitlab.MergedResults, 4},
		"branch pipeline": {fakegitlab.BranchPipeline, 3},
		"no pipeline":     {fakegitlab.NoPipelines, 4},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, fakegitlab.Options{Pipelines: c.pipelines}, fakegitlab.OpenOptions{})
			old := w.mr.Head()
			must(t, w.set(t, old, forge.StatusRunning))
			if calls := w.server.Calls(); len(calls) > c.calls {
				t.Errorf("two statuses took %v", calls)
			}
			must(t, w.mr.Push(file("b")))
			for _, state := range []forge.StatusState{forge.StatusRunning, forge.StatusRunning, forge.StatusSuccess, forge.StatusRunning, forge.StatusFailed} {
				must(t, w.set(t, w.mr.Head(), state))
				if got := w.mr.Status("weft/apply").State; got != string(state) {
					t.Errorf("it shows %q, want %s", got, state)
				}
			}
			must(t, w.set(t, old, forge.StatusSuccess))
			if head, before := w.mr.Status("weft/plan"), w.server.CommitStatus(old, "weft/plan"); head.State != "failed" || before.State != "success" {
				t.Errorf("after the old commit's success, it has %+v and the head has %+v", before, head)
			}
		})
	}
}

func TestAPrivateForksStatusGoesOnItsCommitInTheTarget(t *testing.T) {
	for _, pipelines := range []fakegitlab.Pipelines{fakegitlab.BothPipelines, fakegitlab.NoPipelines} {
		w := newWorld(t, fakegitlab.Options{Pipelines: pipelines}, fakegitlab.OpenOptions{Fork: true})
		must(t, w.set(t, w.mr.Head(), forge.StatusFailed))
		if got := w.server.CommitStatus(w.mr.Head(), "weft/plan"); got.State != "failed" {
			t.Errorf("got %+v", got)
		}
	}
}

func TestAStatusThatDidNotLandIsAnError(t *testing.T) {
	w := plainWorld(t)
	w.failOnce(http.MethodPost, fakegitlab.Fault{Status: http.StatusConflict})
	if err := w.set(t, w.mr.Head(), forge.StatusFailed); !transient(err) {
		t.Errorf("a concurrent update: got %v", err)
	}
	w.failOnce(http.MethodPost, fakegitlab.Fault{Status: http.StatusForbidden})
	if err := w.set(t, w.mr.Head(), forge.StatusFailed); !errors.Is(err, forge.ErrRefused) {
		t.Errorf("a protected pipeline: got %v", err)
	}
}

func TestALongStatusIsCutBetweenCharactersAndLosesALongLink(t *testing.T) {
	w := plainWorld(t)
	long, link := strings.Repeat("計", 300), "https://weft.example.test/"
	on, err := w.Pipeline(t.Context(), w.mr.ID(), w.mr.Head())
	must(t, err)
	must(t, w.SetStatuses(t.Context(), w.mr.ID(), on, []forge.Status{
		{Name: "long", State: forge.StatusFailed, Description: long, URL: link + long},
		{Name: "fits", State: forge.StatusFailed, Description: strings.Repeat("計", 255), URL: link},
	}))
	if got := w.mr.Status("long"); got.Description != strings.Repeat("計", 254)+"…" || got.URL != "" {
		t.Errorf("got %+v", got)
	}
	if got := w.mr.Status("fits"); got.Description != strings.Repeat("計", 255) || got.URL != link {
		t.Errorf("got %+v", got)
	}
}
