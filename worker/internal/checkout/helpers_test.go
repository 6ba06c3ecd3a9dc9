package checkout

import (
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terraweft/weft/protocol"
	"github.com/terraweft/weft/worker/internal/checkout/gittest"
)

type files = gittest.Files

const token = "test-token-0123456789"

func newMirrors(t *testing.T) *Mirrors {
	return NewMirrors(t.TempDir(), Login{User: "weft", Token: token})
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func failsWith(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Fatalf("got error %v, want one that says %q", err, phrase)
		}
	}
}

func fetch(t *testing.T, mirrors *Mirrors, source protocol.Source) *Revision {
	t.Helper()
	revision, err := mirrors.Fetch(t.Context(), gittest.Repo, source)
	must(t, err)
	return revision
}

func checkOut(t *testing.T, revision *Revision) (*Tree, string) {
	t.Helper()
	dir := t.TempDir()
	tree, err := revision.Checkout(t.Context(), dir)
	must(t, err)
	return tree, dir
}

func read(t *testing.T, dir, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	return string(data)
}

func write(t *testing.T, dir, name, content string) {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
}

// serve returns a URL for the origin that wants the token. The hook sees each
// request first, and reports whether it answered.
func serve(t *testing.T, origin *gittest.Origin, hook func(http.ResponseWriter, *http.Request) bool) string {
	t.Helper()
	program, err := exec.LookPath("git")
	must(t, err)
	backend := &cgi.Handler{
		Path: program, Args: []string{"http-backend"}, Stderr: t.Output(),
		Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(origin.Dir), "GIT_HTTP_EXPORT_ALL=1"},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if hook != nil && hook(w, r) {
			return
		}
		if _, password, _ := r.BasicAuth(); password != token {
			http.Error(w, "sign in", http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/infra.git"
}
