package toolbox

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/hashicorp/go-version"
)

// OpenTofu keeps these on two hosts. A mirror has them all under its one URL.
const (
	tofuReleases = "https://github.com/opentofu/opentofu/releases/download"
	tofuListDir  = "https://get.opentofu.org/tofu"
	tofuKeyDir   = "https://get.opentofu.org"

	// tofuFingerprint is that of OpenTofu's release key. It makes the place that serves the key irrelevant.
	tofuFingerprint = "E3E6E43D84CB852EADB0051D0C0AF313E5FD9F80"

	maxArchiveBytes = 1 << 30
)

func (b *Box) listTofu(ctx context.Context) ([]string, error) {
	var index struct{ Versions []struct{ ID string } }
	err := b.fetchJSON(ctx, join(cmp.Or(b.TofuDownloadURL, tofuListDir), "api.json"), &index)
	var names []string
	for _, release := range index.Versions {
		names = append(names, release.ID)
	}
	return names, err
}

// fetchTofu checks the signature of the release's SHA256SUMS, and then the zip against its line there.
func (b *Box) fetchTofu(ctx context.Context, want *version.Version, archive *os.File) (unpacked string, err error) {
	folder := join(cmp.Or(b.TofuDownloadURL, tofuReleases), "v"+want.String())
	sums, err := b.signedSums(ctx, join(folder, fmt.Sprintf("tofu_%s_SHA256SUMS", want)))
	if err != nil {
		return "", err
	}
	name, digest := fmt.Sprintf("tofu_%s_%s_%s.zip", want, runtime.GOOS, runtime.GOARCH), sha256.New()
	if err := b.fetch(ctx, join(folder, name), io.MultiWriter(archive, digest), maxArchiveBytes); err != nil {
		return "", err
	}
	for line := range strings.Lines(string(sums)) {
		if slices.Equal(strings.Fields(line), []string{fmt.Sprintf("%x", digest.Sum(nil)), name}) {
			unpacked = filepath.Join(filepath.Dir(archive.Name()), Tofu)
			return unpacked, extract(archive.Name(), unpacked)
		}
	}
	return "", fmt.Errorf("%s does not match its signed checksum", name)
}

func (b *Box) signedSums(ctx context.Context, address string) ([]byte, error) {
	sums, err := b.fetchDocument(ctx, address)
	if err != nil {
		return nil, err
	}
	signature, err := b.fetchDocument(ctx, address+".gpgsig")
	if err != nil {
		return nil, err
	}
	keys, err := b.tofuKeys(ctx)
	if err != nil {
		return nil, fmt.Errorf("get the key that signs it: %w", err)
	}
	// Releases outlive their keys. Expiry is reported only for a signature that is otherwise good.
	_, err = openpgp.CheckDetachedSignature(keys, bytes.NewReader(sums), bytes.NewReader(signature), nil)
	if err != nil && !errors.Is(err, pgperrors.ErrKeyExpired) {
		return nil, fmt.Errorf("the signature of its SHA256SUMS is not good: %w", err)
	}
	return sums, nil
}

func (b *Box) tofuKeys(ctx context.Context) (openpgp.EntityList, error) {
	if b.TofuKeyFile != "" {
		armored, err := os.ReadFile(b.TofuKeyFile)
		if err != nil {
			return nil, err
		}
		return openpgp.ReadArmoredKeyRing(bytes.NewReader(armored))
	}
	armored, err := b.fetchDocument(ctx, join(cmp.Or(b.TofuDownloadURL, tofuKeyDir), "opentofu.asc"))
	if err != nil {
		return nil, err
	}
	keys, err := openpgp.ReadArmoredKeyRing(bytes.NewReader(armored))
	fingerprint := cmp.Or(b.tofuFingerprint, tofuFingerprint)
	keys = slices.DeleteFunc(keys, func(key *openpgp.Entity) bool { return fmt.Sprintf("%X", key.PrimaryKey.Fingerprint) != fingerprint })
	if err == nil && len(keys) == 0 {
		err = fmt.Errorf("opentofu.asc lacks OpenTofu's key %s", fingerprint)
	}
	return keys, err
}

// extract writes the zip's entry that is named like target.
func extract(archive, target string) error {
	entries, err := zip.OpenReader(archive)
	if err != nil {
		return err
	}
	defer entries.Close()
	from, err := entries.Open(filepath.Base(target))
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.Create(target)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}
