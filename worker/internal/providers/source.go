package providers

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terraweft/weft/worker/internal/access"
)

// errAbsent means that a source does not have a provider, version or platform.
var errAbsent = errors.New("not found")

// source is where the store gets its packages.
type source interface {
	fmt.Stringer
	versions(context.Context, address) ([]string, error)
	locate(context.Context, release, platform) (offer, error)
	// remedy ends a sentence on what to do about something that the source lacks.
	remedy() string
	// curated reports whether the worker's operator chose what the source holds of a provider.
	curated(address) bool
}

func openSource(from access.Source, a *access.Access) (source, error) {
	switch {
	case from.URL != "":
		base, err := url.Parse(from.URL)
		if err != nil || base.Host == "" || (base.Scheme != "https" && !plainLoopback(base)) {
			return nil, errors.New("a network mirror needs an https URL (http will do for loopback)")
		}
		return networkMirror{base: base.JoinPath("/"), client: newClient(a, plainLoopback(base))}, nil
	case from.Path != "":
		return folderMirror{dir: from.Path}, nil
	}
	return &registry{client: newClient(a, false)}, nil
}

// parseMirror reads the value of --provider-mirror.
func parseMirror(mirror string) (access.Source, error) {
	if mirror == "" || strings.Contains(mirror, "://") {
		return access.Source{URL: mirror}, nil
	}
	dir, err := filepath.Abs(mirror)
	if err == nil {
		_, err = os.ReadDir(dir)
	}
	if err != nil {
		return access.Source{}, fmt.Errorf("want a folder or an https URL: %w", err)
	}
	return access.Source{Path: dir}, nil
}

// operatorsMirror is what both kinds of mirror have in common.
type operatorsMirror struct{}

func (operatorsMirror) remedy() string       { return "or have it added to the mirror" }
func (operatorsMirror) curated(address) bool { return true }

// folderMirror reads Terraform's packed and unpacked layouts.
type folderMirror struct {
	operatorsMirror
	dir string
}

func (m folderMirror) String() string { return "the mirror " + m.dir }

func (m folderMirror) versions(_ context.Context, addr address) ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(m.dir, addr.String()))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errAbsent
	}
	var versions []string
	for _, entry := range entries {
		version := entry.Name()
		if rest, packed := strings.CutPrefix(version, zipPrefix(addr)); packed {
			version, _, _ = strings.Cut(rest, "_")
		}
		versions = append(versions, version)
	}
	return versions, err
}

func (m folderMirror) locate(_ context.Context, rel release, p platform) (offer, error) {
	// The zip comes first, since a lock file's zh: hashes can vouch for it.
	for _, name := range []string{zipPrefix(rel.address) + rel.version + "_" + string(p) + ".zip", filepath.Join(rel.version, string(p))} {
		path := filepath.Join(m.dir, rel.address.String(), name)
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			return offer{path: path}, err
		}
	}
	return offer{}, errAbsent
}

func zipPrefix(addr address) string { return "terraform-provider-" + addr.name + "_" }

// networkMirror speaks Terraform's provider network mirror protocol.
type networkMirror struct {
	operatorsMirror
	base   *url.URL
	client *client
}

func (m networkMirror) String() string { return "the mirror " + shown(m.base) }

func (m networkMirror) document(addr address, name string) *url.URL {
	return m.base.JoinPath(asciiHost(addr.host), addr.namespace, addr.name, name+".json")
}

func (m networkMirror) versions(ctx context.Context, addr address) ([]string, error) {
	var index struct{ Versions map[string]struct{} }
	_, err := m.client.getJSON(ctx, m.document(addr, "index"), m.base.Host, &index)
	return slices.Collect(maps.Keys(index.Versions)), err
}

func (m networkMirror) locate(ctx context.Context, rel release, p platform) (offer, error) {
	var listing struct {
		Archives map[platform]struct {
			URL    string
			Hashes []hash
		}
	}
	at, err := m.client.getJSON(ctx, m.document(rel.address, rel.version), m.base.Host, &listing)
	if err != nil {
		return offer{}, err
	}
	archive, ok := listing.Archives[p]
	if !ok {
		return offer{}, errAbsent
	}
	zipURL, err := resolve(at, archive.URL)
	if err != nil {
		return offer{}, err
	}
	account := ""
	if zipURL.Host == m.base.Host {
		account = m.base.Host
	}
	return offer{download: m.client.downloader(zipURL, account), hashes: archive.Hashes}, nil
}
