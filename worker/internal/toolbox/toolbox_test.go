package toolbox

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/terraweft/weft/worker/internal/launcher"
)

func TestMain(m *testing.M) {
	launcher.Main()
	os.Exit(m.Run())
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func program(version string) []byte {
	return fmt.Appendf(nil, "#!/bin/sh\necho '{\"terraform_version\": %q}'\n", version)
}

// releaseSite serves a signed release 1.2.3, and returns a Box that downloads from there.
func releaseSite(t *testing.T, alterZip bool) (*Box, *httptest.Server) {
	t.Setenv("PATH", t.TempDir())
	var archive, signature, publicKey bytes.Buffer
	zipper := zip.NewWriter(&archive)
	entry, err := zipper.Create("terraform")
	check(t, err)
	_, err = entry.Write(program("1.2.3"))
	check(t, err, zipper.Close())
	sums := fmt.Sprintf("%x  terraform.zip\n", sha256.Sum256(archive.Bytes()))
	if alterZip {
		archive.WriteByte(0)
	}

	key, err := openpgp.NewEntity("releases", "", "", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	check(t, err)
	armored, err := armor.Encode(&publicKey, openpgp.PublicKeyType, nil)
	check(t, err)
	check(t, key.Serialize(armored), armored.Close(), openpgp.DetachSign(&signature, key, strings.NewReader(sums), nil))

	routes := http.NewServeMux()
	site := httptest.NewServer(routes)
	t.Cleanup(site.Close)
	serve := func(name, contentType, content string) {
		routes.HandleFunc("/terraform/1.2.3/"+name, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", contentType)
			_, _ = io.WriteString(w, content)
		})
	}
	serve("index.json", "application/json", fmt.Sprintf(`{"name": "terraform", "version": "1.2.3",
		"shasums": "terraform_SHA256SUMS", "shasums_signature": "terraform_SHA256SUMS.sig",
		"builds": [{"os": %q, "arch": %q, "filename": "terraform.zip", "url": "%s/terraform/1.2.3/terraform.zip"}]}`,
		runtime.GOOS, runtime.GOARCH, site.URL))
	serve("terraform_SHA256SUMS", "text/plain", sums)
	serve("terraform_SHA256SUMS.sig", "application/octet-stream", signature.String())
	serve("terraform.zip", "application/zip", archive.String())
	return &Box{Dir: t.TempDir(), Download: true, DownloadURL: site.URL + "/", publicKey: publicKey.String()}, site
}

func TestDownloadIsKept(t *testing.T) {
	box, site := releaseSite(t, false)
	for range 2 {
		tool, err := box.Find(t.Context(), "v1.2.3")
		if err != nil || tool.Path != filepath.Join(box.Dir, "terraform1.2.3") {
			t.Fatalf("got %+v, %v", tool, err)
		}
		site.Close()
	}
}

func TestUnverifiedDownloadIsRefused(t *testing.T) {
	altered, _ := releaseSite(t, true)
	forged, _ := releaseSite(t, false)
	forged.publicKey = altered.publicKey
	for want, box := range map[string]*Box{"signed checksum": altered, "signature": forged} {
		_, err := box.Find(t.Context(), "1.2.3")
		_, statErr := os.Stat(filepath.Join(box.Dir, "terraform1.2.3"))
		if !strings.Contains(fmt.Sprint(err), want) || statErr == nil {
			t.Errorf("got %v, want %q and no binary", err, want)
		}
	}
}

func TestFindBelievesABinaryRatherThanItsName(t *testing.T) {
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	for name, version := range map[string]string{"terraform": "1.1.0", "terraform1.2.0": "1.2.0", "terraform1.3.0": "1.3.1"} {
		check(t, os.WriteFile(filepath.Join(bin, name), program(version), 0o755))
	}
	box := Box{Dir: t.TempDir()}
	for version, want := range map[string]string{
		"": "found terraform.", "1.1.0": "found terraform.", "1.2.0": "found terraform1.2.0.",
		"1.3.0": "terraform1.3.0 is 1.3.1", "0.12.31": "too old", "../x": "not an exact",
	} {
		tool, err := box.Find(t.Context(), version)
		if got := fmt.Sprintf("found %s. %v", filepath.Base(tool.Path), err); !strings.Contains(got, want) {
			t.Errorf("Find(%q): %s; want %q", version, got, want)
		}
	}
}
