package e2e

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/terraweft/weft/internal/testkit/fakegitlab"
	"github.com/terraweft/weft/internal/testkit/fleet"
	"github.com/terraweft/weft/protocol"
)

func TestPrivateModuleTravelsWithoutItsToken(t *testing.T) {
	t.Parallel()
	w := withFleet(t, setup{})
	w.commit("library", files{"private/main.tf": resource("main", "from-the-library")})
	worker := w.start(fleet.Worker, "without")
	m := w.open(files{"app/main.tf": w.backend("app") + module("git::"+w.GitLab.CloneURL+"//private?ref=library")})
	m.reaches("weft/plan", failed) // the worker's own token is not for jobs
	m.shows("Failed to download module")

	const login = "deployer:" + fakegitlab.ReadToken
	worker = w.replace(worker, "with", "--write-git-creds", "--module-token="+login, "--gitlab-hostname="+w.GitLab.URL)
	m.ask("weft plan")
	m.planned("from-the-library")

	// The bundle has the module, so the apply needs no token.
	w.replace(worker, "also-without")
	m.apply()
	w.has(w.state("app"), "from-the-library")

	bundles, others := w.stored()
	if !strings.Contains(bundles, resource("main", "from-the-library")) {
		t.Fatal("no bundle holds the module")
	}
	for place, text := range map[string]string{"a bundle": bundles, "another artifact": others, "a comment": m.transcript(), "a process's log": w.Logs()} {
		if strings.Contains(text, fakegitlab.ReadToken) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(login))) {
			t.Errorf("the token is in %s", place)
		}
	}
}

func module(source string) string {
	return fmt.Sprintf("module \"main\" {\n  source = %q\n}\n", source)
}

// stored returns all that the dispatcher's folder store holds: the bundles, decompressed, and the rest.
func (w *world) stored() (bundles, others string) {
	w.t.Helper()
	decoder, err := zstd.NewReader(nil)
	w.must(err)
	defer decoder.Close()
	w.must(filepath.WalkDir(filepath.Join(w.front.Disk, "data", "store"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		if err != nil || !strings.Contains(path, string(protocol.ArtifactBundle)) {
			others += string(content)
			return err
		}
		content, err = decoder.DecodeAll(content, nil)
		bundles += string(content)
		return err
	}))
	return bundles, others
}
