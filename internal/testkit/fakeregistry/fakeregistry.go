// Package fakeregistry stands in for a provider registry and a network mirror, on loopback. It
// serves zips made from unpacked mirror folders, and counts what is asked of it.
package fakeregistry

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"golang.org/x/mod/sumdb/dirhash"
)

// Registry is a running stand-in. Its methods name a provider as namespace/name, such as
// hashicorp/random, and it serves that provider under every host name.
type Registry struct {
	t         testing.TB
	server    *httptest.Server
	signer    *openpgp.Entity
	publicKey string

	mu        sync.Mutex
	packages  []*Package
	downloads map[string]int
	listings  map[string]int
}

// Package is one version of a provider for one platform.
type Package struct {
	Provider, Version, Platform string
	Zip                         []byte
	// H1 and ZH are its hashes as a lock file spells them.
	H1, ZH string
}

// Start serves the providers of the given unpacked mirror folders until the test ends.
func Start(t testing.TB, folders ...string) *Registry {
	t.Helper()
	r := &Registry{t: t, downloads: map[string]int{}, listings: map[string]int{}}
	var err error
	r.signer, err = openpgp.NewEntity("registry", "", "", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	r.must(err)
	var key strings.Builder
	armored, err := armor.Encode(&key, openpgp.PublicKeyType, nil)
	r.must(err)
	r.must(r.signer.Serialize(armored))
	r.must(armored.Close())
	r.publicKey = key.String()
	for _, folder := range folders {
		r.Offer(folder)
	}
	r.server = httptest.NewServer(r.routes())
	t.Cleanup(r.server.Close)
	return r
}

// MirrorURL is the value for --provider-mirror.
func (r *Registry) MirrorURL() string { return r.server.URL + "/mirror/" }

// RoundTrip sends a request for any host to the stand-in, which so plays the origin registry.
func (r *Registry) RoundTrip(req *http.Request) (*http.Response, error) {
	local := req.Clone(req.Context())
	local.URL.Scheme, local.URL.Host = "http", r.server.Listener.Addr().String()
	resp, err := r.server.Client().Transport.RoundTrip(local)
	if err == nil {
		resp.Request = req
	}
	return resp, err
}

// Offer publishes every package of an unpacked mirror folder.
func (r *Registry) Offer(folder string) {
	r.t.Helper()
	dirs, err := fs.Glob(os.DirFS(folder), "*/*/*/*/*_*")
	r.must(err)
	if len(dirs) == 0 {
		r.t.Fatalf("%s holds no unpacked provider", folder)
	}
	for _, dir := range dirs {
		parts := strings.Split(dir, "/")
		r.Publish(parts[1]+"/"+parts[2], parts[3], parts[4], os.DirFS(filepath.Join(folder, dir)))
	}
}

// OfferMac publishes a darwin_arm64 package that cannot be run, and returns it for its hashes.
func (r *Registry) OfferMac(provider, version string) Package {
	r.t.Helper()
	dir := r.t.TempDir()
	name := fmt.Sprintf("terraform-provider-%s_v%s", filepath.Base(provider), version)
	r.must(os.WriteFile(filepath.Join(dir, name), []byte(name+" for a Mac"), 0o755))
	return r.Publish(provider, version, "darwin_arm64", os.DirFS(dir))
}

// Publish offers the files at the top of a folder as one package.
func (r *Registry) Publish(provider, version, platform string, files fs.FS) Package {
	r.t.Helper()
	names, err := fs.Glob(files, "*")
	r.must(err)
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, name := range names {
		content, err := fs.ReadFile(files, name)
		r.must(err)
		header := &zip.FileHeader{Name: name, Method: zip.Store} // compressing would take seconds
		header.SetMode(0o755)
		w, err := archive.CreateHeader(header)
		r.must(err)
		_, err = w.Write(content)
		r.must(err)
	}
	r.must(archive.Close())
	h1, err := dirhash.Hash1(names, func(name string) (io.ReadCloser, error) { return files.Open(name) })
	r.must(err)
	p := Package{provider, version, platform, packed.Bytes(), h1, fmt.Sprintf("zh:%x", sha256.Sum256(packed.Bytes()))}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.packages = append(r.packages, &p)
	return p
}

// Hashes returns the zh: hash of each platform's package, as a lock file made against a registry has.
func (r *Registry) Hashes(provider, version string) []string {
	var hashes []string
	for _, p := range r.find(provider, version) {
		hashes = append(hashes, p.ZH)
	}
	return hashes
}

// Downloads counts the zips served of a provider, over all versions and platforms.
func (r *Registry) Downloads(provider string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.downloads[provider]
}

// Listings counts the requests for a provider's list of versions.
func (r *Registry) Listings(provider string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.listings[provider]
}

func (r *Registry) count(counts map[string]int, provider string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	counts[provider]++
}

// find returns a provider's packages of one version, or of all if it is empty.
func (r *Registry) find(provider, version string) []*Package {
	r.mu.Lock()
	defer r.mu.Unlock()
	var found []*Package
	for _, p := range r.packages {
		if p.Provider == provider && (version == "" || p.Version == version) {
			found = append(found, p)
		}
	}
	return found
}

func (r *Registry) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("provider registry stand-in: %v", err)
	}
}
