package checkout

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/terraweft/weft/worker/internal/checkout/gittest"
)

func content(t *testing.T, listed *Files) map[string]string {
	t.Helper()
	all := map[string]string{}
	for name := range listed.Files() {
		data, err := listed.Read(name)
		must(t, err)
		all[name] = string(data)
	}
	return all
}

func TestFilesAreReadWithoutACheckoutEvenIfTheMirrorIsLost(t *testing.T) {
	mirrors := newMirrors(t)
	revision := fetch(t, mirrors, gittest.New(t, files{"a b/ü": "1\n", "empty": ""}).Propose(files{"link": gittest.LinkTo + "empty"}))
	head, err := revision.Files(t.Context())
	must(t, err, os.RemoveAll(mirrors.dir))
	defer head.Close()
	equal(t, "the head", content(t, head), map[string]string{"a b/ü": "1\n", "empty": "", "link": "empty"})
	target, err := revision.AtTarget().Files(t.Context())
	must(t, err)
	equal(t, "the target", slices.Sorted(maps.Keys(target.Files())), []string{"a b/ü", "empty"})
}

func TestOverlayTellsWhatDiffersFromTheCommit(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		origin := gittest.New(t, files{"same": "1", "edited": "1", "gone": "1"}, "--object-format="+format)
		revision := fetch(t, newMirrors(t), origin.Propose(files{".gitignore": "new"}))
		_, dir := checkOut(t, revision)
		write(t, dir, "edited", "2")
		write(t, dir, "new", "3")
		listed, err := revision.Files(t.Context())
		must(t, err, os.Remove(filepath.Join(dir, "gone")), listed.Overlay(dir, []string{"same", "edited", "gone", "new"}))
		equal(t, "the files", content(t, listed), map[string]string{".gitignore": "new", "same": "1", "edited": "2", "new": "3"})
		equal(t, "those that differ", slices.Sorted(maps.Keys(listed.committed)), []string{"edited", "new"})
		listed.Close()
		unignored, err := revision.Unignored(t.Context(), dir)
		must(t, err)
		equal(t, "unignored", unignored, []string{".gitignore", "edited", "same"})
	}
}

func TestRefreshKeepsRestoredFilesFromUndoingTheTarget(t *testing.T) {
	origin := gittest.New(t, files{"moved-on": "1", "dropped": "1", "still": "1"})
	source, mirrors := origin.Propose(files{"other": "1"}), newMirrors(t)
	earlier := fetch(t, mirrors, source).Target
	origin.Push(files{"moved-on": "2", "dropped": gittest.Gone})
	revision := fetch(t, mirrors, source)
	tree, dir := checkOut(t, revision)
	for _, name := range []string{"moved-on", "dropped", "still"} {
		write(t, dir, name, "restored")
	}
	must(t, revision.Refresh(t.Context(), tree, earlier))
	equal(t, "the files", []string{read(t, dir, "moved-on"), read(t, dir, "still")}, []string{"2", "restored"})
	if _, err := os.Stat(filepath.Join(dir, "dropped")); err == nil {
		t.Error("a file that the target deleted is back")
	}
}

func TestLocalKnowsItsRepositoryByAnyFormOfURL(t *testing.T) {
	dir := t.TempDir()
	gittest.Git(t, dir, "init")
	local, err := OpenLocal(t.Context(), dir)
	must(t, err)
	for _, url := range []string{"https://user@example.com:8443/org/infra.git", "git@example.com:org/infra.git", "ssh://git@example.com:22/org/infra"} {
		gittest.Git(t, dir, "config", "remote.origin.url", url)
		equal(t, url, local.ID(t.Context()), "example.com/org/infra")
	}
}
