// Package toolbox finds the Terraform binary of a version: on PATH, in the
// worker's data folder, or by a verified download.
package toolbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-version"
	tfjson "github.com/hashicorp/terraform-json"

	"github.com/terraweft/weft/worker/internal/launcher"
)

// Terraform is the name of the tool, and of its binary.
const Terraform = "terraform"

const probeTimeout = time.Minute

var oldest = version.Must(version.NewVersion("0.13.0"))

// Tool is a binary whose version is known.
type Tool struct {
	Name    string
	Path    string
	Version *version.Version
}

// Box finds tools. It is safe for concurrent use.
type Box struct {
	// Dir keeps binaries under names such as terraform1.15.5.
	Dir string
	// Download allows fetching a missing version from DownloadURL; empty means HashiCorp's site.
	Download    bool
	DownloadURL string

	publicKey string // that signs releases; empty means HashiCorp's

	mu       sync.Mutex
	versions map[binary]*version.Version
}

// binary identifies a file's content well enough to notice an upgrade.
type binary struct {
	path           string
	size, modified int64
}

// Find returns exactly the wanted version or, if want is empty, the terraform on PATH.
func (b *Box) Find(ctx context.Context, want string) (Tool, error) {
	if want == "" {
		return b.inspect(ctx, Terraform)
	}
	wanted, err := version.NewSemver(strings.TrimSpace(want))
	if err != nil {
		return Tool{}, fmt.Errorf("%q is not an exact Terraform version, such as 1.15.5", want)
	}
	if err := supported(wanted); err != nil {
		return Tool{}, err
	}
	name := Terraform + wanted.String()
	kept := filepath.Join(b.Dir, name)
	var others strings.Builder
	for _, candidate := range []string{name, Terraform, kept} {
		switch tool, err := b.inspect(ctx, candidate); {
		case err == nil && tool.Version.Equal(wanted):
			return tool, nil
		case err == nil:
			fmt.Fprintf(&others, "; %s is %s", tool.Path, tool.Version)
		case !errors.Is(err, exec.ErrNotFound) && !errors.Is(err, os.ErrNotExist):
			fmt.Fprintf(&others, "; %v", err)
		}
	}
	if !b.Download {
		return Tool{}, fmt.Errorf("this worker has no Terraform %s%s: install it on PATH as %s, or allow --tf-download",
			wanted, others.String(), name)
	}
	if err := b.download(ctx, wanted, kept); err != nil {
		return Tool{}, fmt.Errorf("download Terraform %s: %w; check --tf-download-url, or install it on PATH as %s", wanted, err, name)
	}
	tool, err := b.inspect(ctx, kept)
	if err == nil && !tool.Version.Equal(wanted) {
		return Tool{}, fmt.Errorf("%s is Terraform %s, not %s: delete it, and check --tf-download-url", kept, tool.Version, wanted)
	}
	return tool, err
}

func supported(v *version.Version) error {
	if v.Core().LessThan(oldest) {
		return fmt.Errorf("version %s of Terraform is too old: Weft needs %s or later", v, oldest)
	}
	return nil
}

// inspect asks each binary for its version once.
func (b *Box) inspect(ctx context.Context, name string) (Tool, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return Tool{}, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return Tool{}, err
	}
	key := binary{path, info.Size(), info.ModTime().UnixNano()}

	b.mu.Lock()
	defer b.mu.Unlock()
	if b.versions[key] == nil {
		found, err := probe(ctx, path)
		if err != nil {
			return Tool{}, fmt.Errorf("ask %s for its version: %w", path, err)
		}
		if b.versions == nil {
			b.versions = map[binary]*version.Version{}
		}
		b.versions[key] = found
	}
	return Tool{Name: Terraform, Path: path, Version: b.versions[key]}, supported(b.versions[key])
}

func probe(ctx context.Context, path string) (*version.Version, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	home, err := os.MkdirTemp("", "weft-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(home)
	order := launcher.Order{Program: path, Env: launcher.Inherit(os.Environ())}
	order.Env["HOME"] = home

	var stdout, stderr bytes.Buffer
	if err := order.Run(ctx, home, &stdout, &stderr, "version", "-json"); err != nil {
		return nil, fmt.Errorf("%w: %s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	var answer tfjson.VersionOutput
	if err := json.Unmarshal(stdout.Bytes(), &answer); err != nil {
		return nil, fmt.Errorf("it answered %.40q, so it is not Terraform %s or later", stdout.String(), oldest)
	}
	return version.NewVersion(answer.Version)
}
