package checkout

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/terraweft/weft/protocol"
	"github.com/terraweft/weft/worker/internal/checkout/gittest"
)

var app = protocol.Project{Dir: "live/app", Workspace: protocol.DefaultWorkspace}

func reserve(t *testing.T, root string, project protocol.Project) *Place {
	t.Helper()
	place, err := Reserve(t.Context(), root, gittest.Repo, project)
	must(t, err)
	t.Cleanup(place.Release)
	return place
}

// A change here would strand every pending plan.
func TestPlaceOfAProjectNeverChanges(t *testing.T) {
	root := t.TempDir()
	equal(t, "path", strings.TrimPrefix(reserve(t, root, app).Dir, root), "/org-infra-d9ea11bc6523f1401bdc/live-app-4a88b2a111eefe7a0b76")
}

func TestPlacesAreSiblingsWhateverTheNames(t *testing.T) {
	root := t.TempDir()
	parent := filepath.Dir(reserve(t, root, app).Dir)
	seen := map[string]bool{}
	for _, project := range []protocol.Project{
		{}, {}, {Dir: "."}, {Dir: "../.."}, {Dir: "a/b"}, {Dir: "a-b"}, {Dir: "A/b"}, {Dir: "a/b", Workspace: "../x"},
		{Dir: "a/b", Name: "n"}, {Dir: "окружение"}, {Dir: strings.Repeat("x", 5000)},
	} {
		dir := reserve(t, root, project).Dir
		if filepath.Dir(dir) != parent || len(filepath.Base(dir)) > 64 || seen[strings.ToLower(dir)] {
			t.Errorf("%.50q got %s", project, dir)
		}
		seen[strings.ToLower(dir)] = true
	}
}

func TestJobsTakeTurnsAtAPlace(t *testing.T) {
	root := t.TempDir()
	first := reserve(t, root, app)
	ctx, cancel := context.WithTimeout(t.Context(), 3*lockPoll)
	defer cancel()
	if _, err := Reserve(ctx, root, gittest.Repo, app); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v, want to wait until the deadline", err)
	}
	var inside atomic.Int32
	var jobs sync.WaitGroup
	for range 8 {
		jobs.Go(func() {
			place, err := Reserve(t.Context(), root, gittest.Repo, app)
			if err != nil {
				t.Error(err)
				return
			}
			defer place.Release()
			equal(t, "jobs in the place", inside.Add(1), 1)
			time.Sleep(time.Millisecond) // the job's work
			inside.Add(-1)
		})
	}
	first.Release()
	jobs.Wait()
}

func TestNothingOfAJobIsLeft(t *testing.T) {
	root := t.TempDir()
	litter := func(dir string) {
		write(t, dir, "cache/file", "1")
		must(t, os.Chmod(filepath.Join(dir, "cache"), 0o500))
	}
	killed := reserve(t, root, app)
	litter(killed.Dir)
	must(t, killed.lock.file.Close())

	next := reserve(t, root, app)
	left, err := os.ReadDir(next.Dir)
	must(t, err)
	equal(t, "entries after a kill", len(left), 0)

	litter(next.Dir)
	next.Release()
	left, err = os.ReadDir(filepath.Dir(next.Dir))
	must(t, err)
	equal(t, "entries after a release", len(left), 0)
}
