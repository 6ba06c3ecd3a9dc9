package checkout

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/terraweft/weft/protocol"
	"github.com/terraweft/weft/worker/internal/checkout/gittest"
)

func succeeds(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestMirrorKeepsOnlyWhatJobsHaveUsedLately(t *testing.T) {
	origin, mirrors := gittest.New(t, files{"a": "1"}), newMirrors(t)
	old := origin.Propose(files{"a": "2"})
	fetch(t, mirrors, old)
	recent := origin.Propose(files{"a": "3"})
	local := fetch(t, mirrors, recent).mirror
	longAgo := time.Now().Add(-keepCommit - time.Hour)
	succeeds(t, os.Chtimes(filepath.Join(local.git.dir+usesSuffix, string(old.Head)), longAgo, longAgo))
	kept := func(busySince time.Time, all bool) [2]bool {
		succeeds(t, mirrors.Trim(t.Context(), busySince, all))
		refs, _ := local.git.run(t.Context(), "for-each-ref", "--format=%(refname)")
		return [2]bool{strings.Contains(refs, string(old.Head)), strings.Contains(refs, string(recent.Head))}
	}
	equal(t, "under a job that began long ago", kept(longAgo.Add(-time.Hour), true), [2]bool{true, true})
	equal(t, "with no job", kept(time.Now(), false), [2]bool{false, true})
	equal(t, "with no room", kept(time.Now(), true), [2]bool{false, false})
	_, dir := checkOut(t, fetch(t, mirrors, recent))
	equal(t, "a", read(t, dir, "a"), "3")
}

func TestDeadWorkersFolderGoesButForItsUnsavedState(t *testing.T) {
	workRoot := t.TempDir()
	reserve := func(dir string) *Place {
		place, err := Reserve(t.Context(), workRoot, gittest.Repo, protocol.Project{Dir: dir, Workspace: protocol.DefaultWorkspace})
		succeeds(t, err)
		succeeds(t, os.WriteFile(filepath.Join(place.Dir, ErroredState), nil, 0o600))
		return place
	}
	reserve("taken-again").lock.unlock()
	running, dead := reserve("taken-again"), reserve("dead")
	defer running.Release()
	dead.lock.unlock()
	succeeds(t, ClearLeftovers(workRoot, 0))

	rescued, err := os.ReadDir(filepath.Join(workRoot, RescuedDir))
	succeeds(t, err)
	_, err = os.Stat(dead.Dir)
	equal(t, "the dead job's folder is gone", os.IsNotExist(err), true)
	equal(t, "rescued states", len(rescued), 2)
	equal(t, "the running job's files", len(ErroredStates(running.Dir)), 1)
}
