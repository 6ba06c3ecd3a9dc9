package providers

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
)

// registry speaks the provider registry protocol to the host in each provider's address.
type registry struct {
	client   *client
	services memo[*url.URL]
}

// location is a registry's answer on one package.
type location struct {
	Filename     string `json:"filename"`
	DownloadURL  string `json:"download_url"`
	SumsURL      string `json:"shasums_url"`
	SignatureURL string `json:"shasums_signature_url"`
	SigningKeys  struct {
		Keys []struct {
			Armor string `json:"ascii_armor"`
		} `json:"gpg_public_keys"`
	} `json:"signing_keys"`
}

func (*registry) String() string       { return "its registry" }
func (*registry) curated(address) bool { return false }
func (*registry) remedy() string {
	return "or, for a private registry, check the worker's TF_TOKEN_ variable or credentials block"
}

// get discovers the host's provider service, and reads a document about addr from it.
func (r *registry) get(ctx context.Context, addr address, path string, into any) (*url.URL, error) {
	host := asciiHost(addr.host)
	service, err := r.services.get(ctx, host, listLifetime, func(ctx context.Context) (*url.URL, error) {
		var services struct {
			Providers string `json:"providers.v1"`
		}
		at := &url.URL{Scheme: "https", Host: host, Path: "/.well-known/terraform.json"}
		var overridden bool
		if services.Providers, overridden = r.client.access.Service(host, "providers.v1"); !overridden {
			var err error
			if at, err = r.client.getJSON(ctx, at, host, &services); err != nil && !errors.Is(err, errAbsent) {
				return nil, err
			}
		}
		if services.Providers == "" {
			return nil, fmt.Errorf("%s is not a provider registry: check the source in required_providers", addr.host)
		}
		return resolve(at, services.Providers)
	})
	if err != nil {
		return nil, err
	}
	return r.client.getJSON(ctx, service.JoinPath(addr.namespace, addr.name, path), host, into)
}

func (r *registry) versions(ctx context.Context, addr address) ([]string, error) {
	var list struct{ Versions []struct{ Version string } }
	_, err := r.get(ctx, addr, "versions", &list)
	var versions []string
	for _, v := range list.Versions {
		versions = append(versions, v.Version)
	}
	return versions, err
}

func (r *registry) locate(ctx context.Context, rel release, p platform) (offer, error) {
	var loc location
	at, err := r.get(ctx, rel.address, rel.version+"/download/"+strings.Replace(string(p), "_", "/", 1), &loc)
	if err != nil {
		return offer{}, err
	}
	zipURL, err := resolve(at, loc.DownloadURL)
	if err != nil {
		return offer{}, err
	}
	sums, err := r.file(ctx, at, loc.SumsURL)
	if err != nil {
		return offer{}, err
	}
	// OpenTofu's registry lacks the keys of many providers, and OpenTofu installs those unsigned.
	if rel.address.host != OpenTofuRegistry || len(loc.SigningKeys.Keys) > 0 {
		signature, err := r.file(ctx, at, loc.SignatureURL)
		if err != nil {
			return offer{}, err
		}
		if !loc.signed(sums, signature) {
			return offer{}, errors.New("its SHA256SUMS is not signed by a key that the registry lists for it: do not use this version, and tell its publisher")
		}
	}
	for line := range strings.Lines(string(sums)) {
		if fields := strings.Fields(line); len(fields) == 2 && fields[1] == loc.Filename {
			return offer{download: r.client.downloader(zipURL, ""), hashes: []hash{hash(zipScheme + strings.ToLower(fields[0]))}}, nil
		}
	}
	return offer{}, fmt.Errorf("its SHA256SUMS does not list %q: tell its publisher", loc.Filename)
}

func (r *registry) file(ctx context.Context, base *url.URL, reference string) ([]byte, error) {
	target, err := resolve(base, reference)
	if err != nil {
		return nil, err
	}
	body, _, err := r.client.getDocument(ctx, target, "")
	return body, err
}

func (l location) signed(sums, signature []byte) bool {
	for _, key := range l.SigningKeys.Keys {
		ring, err := openpgp.ReadArmoredKeyRing(strings.NewReader(key.Armor))
		if err != nil {
			continue
		}
		// Releases outlive their keys. Expiry is reported only for a signature that is otherwise good.
		_, err = openpgp.CheckDetachedSignature(ring, bytes.NewReader(sums), bytes.NewReader(signature), nil)
		if err == nil || errors.Is(err, pgperrors.ErrKeyExpired) {
			return true
		}
	}
	return false
}
