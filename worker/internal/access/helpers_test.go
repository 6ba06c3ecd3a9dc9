package access_test

import (
	"archive/zip"
	"bytes"
	"crypto/ed25519"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/terraweft/weft/internal/testkit"
	"github.com/terraweft/weft/internal/testkit/fakegitlab"
	"github.com/terraweft/weft/worker/internal/access"
)

const moduleText = "output \"private\" { value = 1 }\n"

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o755))
	return path
}

// operatorHome keeps the machine's own Terraform settings out of a test.
func operatorHome(t *testing.T) string {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("TF_CLI_CONFIG_FILE", "")
	return home
}

func open(t *testing.T, config access.Config) *access.Access {
	t.Helper()
	a, err := access.New(config)
	check(t, err)
	return a
}

// job returns the environment of a job. Its HOME has characters that shells and ssh read.
func job(t *testing.T, a *access.Access) map[string]string {
	home := filepath.Join(t.TempDir(), "job's 100% home")
	env := map[string]string{"HOME": home, "PATH": os.Getenv("PATH"), "CHECKPOINT_DISABLE": "1", "GIT_CONFIG_NOSYSTEM": "1"}
	check(t, a.Prepare(home, env))
	return env
}

func run(t *testing.T, env map[string]string, dir, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, strings.Join(strings.Fields(string(output)), " "))
	}
	return string(output), err
}

// get has a real tool fetch a module, and checks that the project's folder then holds no secret.
func get(t *testing.T, tool string, a *access.Access, source string) error {
	t.Helper()
	dir := t.TempDir()
	write(t, filepath.Join(dir, "main.tf"), fmt.Sprintf("module \"m\" { source = %q }\n", source))
	if _, err := run(t, job(t, a), dir, tool, "get", "-no-color"); err != nil {
		return err
	}
	if text, _ := os.ReadFile(filepath.Join(dir, ".terraform/modules/m/main.tf")); string(text) != moduleText {
		t.Errorf("%s fetched %q", source, text)
	}
	check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		text, _ := os.ReadFile(path)
		for _, secret := range a.Secrets() {
			if bytes.Contains(text, []byte(secret)) {
				t.Errorf("%s holds a secret", path)
			}
		}
		return err
	}))
	return nil
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

// forge returns a GitLab whose repository is a module, and that repository's folder.
func forge(t *testing.T) (*fakegitlab.Server, string) {
	dir := t.TempDir()
	server, err := fakegitlab.Start(dir, fakegitlab.Options{Prefix: "/tools/gitlab"})
	check(t, err)
	t.Cleanup(func() { server.Close() })
	_, err = server.Commit(fakegitlab.DefaultBranch, fakegitlab.Change{Files: map[string]string{"main.tf": moduleText}})
	check(t, err)
	return server, filepath.Join(dir, fakegitlab.Project+".git")
}

func serveTLS(t *testing.T, handler http.Handler) (host, caFile string) {
	caFile, keyFile := testkit.Certificate(t)
	certificate, err := tls.LoadX509KeyPair(caFile, keyFile)
	check(t, err)
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), caFile
}

// registry serves the module acme/net/aws to those who have the token.
func registry(t *testing.T, token string) (host, caFile string) {
	return serveTLS(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Path == "/.well-known/terraform.json":
			_, _ = io.WriteString(w, `{"modules.v1": "/modules/"}`)
		case r.URL.Path == "/module.zip":
			archive := zip.NewWriter(w)
			entry, _ := archive.Create("main.tf")
			_, _ = io.WriteString(entry, moduleText)
			archive.Close()
		case r.Header.Get("Authorization") != "Bearer "+token:
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/modules/acme/net/aws/versions":
			_, _ = io.WriteString(w, `{"modules": [{"versions": [{"version": "1.0.0"}]}]}`)
		default:
			w.Header().Set("X-Terraform-Get", "/module.zip")
			w.WriteHeader(http.StatusNoContent)
		}
	}))
}

func newKey(t *testing.T) (ssh.Signer, string) {
	_, key, err := ed25519.GenerateKey(nil)
	check(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	check(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	check(t, err)
	return signer, string(pem.EncodeToMemory(block))
}

// serveSSH lets one key fetch one repository, and returns its own line for known_hosts.
func serveSSH(t *testing.T, repository string, admitted ssh.PublicKey) (address, knownHost string) {
	hostKey, _ := newKey(t)
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(key.Marshal(), admitted.Marshal()) {
			return nil, errors.New("unknown key")
		}
		return nil, nil
	}}
	config.AddHostKey(hostKey)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			if _, sessions, requests, err := ssh.NewServerConn(conn, config); err == nil {
				go ssh.DiscardRequests(requests)
				for session := range sessions {
					uploadPack(session, repository)
				}
			}
			conn.Close()
		}
	}()
	address = listener.Addr().String()
	return address, knownhosts.Line([]string{address}, hostKey.PublicKey())
}

func uploadPack(session ssh.NewChannel, repository string) {
	channel, requests, err := session.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	for request := range requests {
		if _ = request.Reply(request.Type == "exec", nil); request.Type == "exec" {
			cmd := exec.Command("git", "upload-pack", repository)
			cmd.Stdin, cmd.Stdout = channel, channel
			_ = cmd.Run() // the client notices a failure
			_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
			return
		}
	}
}
