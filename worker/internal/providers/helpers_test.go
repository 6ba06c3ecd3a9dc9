package providers

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/terraweft/weft/internal/testkit"
	"github.com/terraweft/weft/internal/testkit/fakeregistry"
)

const toy = "acme/toy"

type files map[string]string

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func write(t testing.TB, dir string, content files) string {
	t.Helper()
	for name, text := range content {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755))
	}
	return dir
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(text)
}

func open(t *testing.T, mirror string) *Store {
	t.Helper()
	store, err := New(Config{Dir: t.TempDir(), Mirror: mirror}, testkit.Logger(t))
	must(t, err)
	return store
}

// openOrigin returns a store without a mirror, all of whose requests go to transport.
func openOrigin(t *testing.T, transport http.RoundTripper) *Store {
	t.Helper()
	store := open(t, "")
	store.source.(*registry).client.transport = transport
	return store
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// replacing passes requests to next, and replaces the answers for paths that end in suffix.
func replacing(next http.RoundTripper, suffix string, body []byte) http.RoundTripper {
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		resp, err := next.RoundTrip(req)
		if err == nil && strings.HasSuffix(req.URL.Path, suffix) {
			resp.Body.Close()
			resp.Body = io.NopCloser(strings.NewReader(string(body)))
		}
		return resp, err
	})
}

// publishToy offers a provider that init can install and nothing can run.
func publishToy(r *fakeregistry.Registry, version string) fakeregistry.Package {
	return r.Publish(toy, version, string(thisPlatform), fstest.MapFS{"terraform-provider-toy": {Data: []byte(version)}})
}

func needsToy(version string) files {
	return files{"main.tf": fmt.Sprintf("terraform {\n required_providers {\n toy = { source = %q, version = %q }\n }\n}\n", toy, version)}
}

func lockText(provider, version string, hashes ...string) string {
	return fmt.Sprintf("provider \"registry.terraform.io/%s\" {\n  version = %q\n  hashes = [\n    \"%s\",\n  ]\n}\n",
		provider, version, strings.Join(hashes, "\",\n    \""))
}

type job struct {
	t *testing.T
	Request
	log strings.Builder
}

func newJob(t *testing.T, content files) *job {
	j := &job{t: t}
	j.Request = Request{Dir: write(t, t.TempDir(), content), Scratch: t.TempDir(), Log: &j.log}
	return j
}

func (j *job) try(store *Store) error {
	_, err := store.Provide(j.t.Context(), j.Request)
	return err
}

func (j *job) provide(store *Store) Provided {
	j.t.Helper()
	provided, err := store.Provide(j.t.Context(), j.Request)
	must(j.t, err)
	return provided
}

// run runs a real tool that can install from mirror alone.
func (j *job) run(tool, mirror string, args ...string) error {
	write(j.t, j.Scratch, files{"cli.tfrc": fmt.Sprintf("provider_installation {\n filesystem_mirror { path = %q }\n}\n", mirror)})
	cmd := exec.CommandContext(j.t.Context(), tool, append(args, "-no-color")...)
	cmd.Dir = j.Dir
	cmd.Env = []string{
		"TF_CLI_CONFIG_FILE=" + filepath.Join(j.Scratch, "cli.tfrc"), "HOME=" + j.Scratch, "PATH=" + os.Getenv("PATH"),
		"CHECKPOINT_DISABLE=1", "AWS_EC2_METADATA_DISABLED=true",
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s %v: %w\n%s", tool, args, err, output)
	}
	return nil
}
