package providers

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terraweft/weft/internal/testkit"
	"github.com/terraweft/weft/internal/testkit/fakeregistry"
	"github.com/terraweft/weft/worker/internal/access"
)

// guard puts a registry behind HTTPS with its own CA and a token, which Terraform does not send for a zip.
func guard(t *testing.T, r *fakeregistry.Registry) (host, caFile string) {
	behind, err := url.Parse(r.MirrorURL())
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: behind.Scheme, Host: behind.Host})
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Authorization") != "Bearer secret" && !strings.HasSuffix(req.URL.Path, ".zip") {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, req)
	}))
	t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return server.Listener.Addr().String(), filepath.Join(write(t, t.TempDir(), files{"ca.pem": string(ca)}), "ca.pem")
}

func openWithSettings(t *testing.T, caFile, settings string) (*Store, *access.Access) {
	t.Helper()
	dir := write(t, t.TempDir(), files{"cli.tfrc": settings})
	a, err := access.New(access.Config{CAFile: caFile, CLIConfigFile: filepath.Join(dir, "cli.tfrc")})
	must(t, err)
	store, err := New(Config{Dir: t.TempDir(), Access: a}, testkit.Logger(t))
	must(t, err)
	return store, a
}

func TestOperatorsInstallationMethodsAndCredentialsFillTheStore(t *testing.T) {
	r := fakeregistry.Start(t)
	publishToy(r, "1.0.0")
	host, caFile := guard(t, r)
	methods := fmt.Sprintf(`provider_installation {
	  filesystem_mirror { path = %q, include = ["hashicorp/*"], exclude = ["hashicorp/local"] }
	  network_mirror { url = "https://%s/mirror/", exclude = ["registry.terraform.io/hashicorp/*"] }
	}`, testkit.Providers(t), host)
	project := needsToy("1.0.0")
	project["more.tf"] = `provider "random" {}`

	store, _ := openWithSettings(t, caFile, methods)
	wantError(t, newJob(t, project).try(store), "status 401", fmt.Sprintf("credentials %q", host))

	store, a := openWithSettings(t, caFile, fmt.Sprintf("%s\ncredentials %q { token = \"secret\" }", methods, host))
	if got := newJob(t, project).provide(store).Providers; len(got) != 2 {
		t.Errorf("got %v", got)
	}
	wantError(t, newJob(t, files{"main.tf": `provider "local" {}`}).try(store), "not found", "provider_installation")

	// A script's own init gets what the job's mirror lacks from the same sources.
	j := newJob(t, files{"more.tf": project["more.tf"]})
	provided := j.provide(store)
	write(t, j.Dir, project)
	env := map[string]string{"HOME": j.Scratch, "CHECKPOINT_DISABLE": "1"}
	must(t, a.Prepare(j.Scratch, env))
	write(t, j.Scratch, files{".terraformrc": string(a.CLIConfig(provided.Mirror, store.Fallback(provided.Providers...)...))})
	cmd := exec.CommandContext(t.Context(), testkit.Tool(t, "terraform"), "-chdir="+j.Dir, "init", "-no-color")
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}

func TestHostBlockAndCredentialsReachAPrivateRegistry(t *testing.T) {
	r := fakeregistry.Start(t)
	publishToy(r, "1.0.0")
	store, _ := openWithSettings(t, "", `
	  credentials "registry.terraform.io" { token = "secret" }
	  host "registry.terraform.io" { services = { "providers.v1" = "https://registry.terraform.io/v1/providers/" } }`)
	store.source.(*registry).client.transport = roundTripper(func(req *http.Request) (*http.Response, error) {
		if api := strings.HasPrefix(req.URL.Path, "/v1/"); api != (req.Header.Get("Authorization") == "Bearer secret") || req.URL.Path == "/.well-known/terraform.json" {
			t.Errorf("asked for %s with %q", req.URL, req.Header.Get("Authorization"))
		}
		return r.RoundTrip(req)
	})
	newJob(t, needsToy("1.0.0")).provide(store)
}

func TestUpgradeLeavesTheLockedVersion(t *testing.T) {
	r := fakeregistry.Start(t)
	for _, version := range []string{"1.0.0", "1.1.0", "2.0.0"} {
		publishToy(r, version)
	}
	store, project := open(t, r.MirrorURL()), needsToy("~> 1.0")
	project[lockFileName] = lockText(toy, "1.0.0", r.Hashes(toy, "1.0.0")...)
	for upgrade, want := range map[bool]string{false: "1.0.0", true: "1.1.0"} {
		j := newJob(t, project)
		j.Upgrade = upgrade
		provided := j.provide(store)
		if provided.Providers[0].Version != want {
			t.Errorf("upgrade %t: got %v", upgrade, provided.Providers)
		}
		must(t, j.run(testkit.Tool(t, "terraform"), provided.Mirror, "init", fmt.Sprint("-upgrade=", upgrade)))
	}
}

func TestFetchedModulesAreFoundInTheDataDir(t *testing.T) {
	j := newJob(t, files{
		"main.tf":                   `module "m" { source = "acme/m/aws" }`,
		"data/modules/modules.json": `{"Modules": [{"Key": "m", "Dir": "data/modules/m"}]}`,
		"data/modules/m/main.tf":    `provider "random" {}`,
	})
	store := open(t, testkit.Providers(t))
	for _, j.DataDir = range []string{"data", filepath.Join(j.Dir, "data")} {
		if got := j.provide(store).Providers; len(got) != 1 {
			t.Errorf("with %s: got %v", j.DataDir, got)
		}
	}
}
