// Package toolbox chooses the version of Terraform or OpenTofu that a project
// asks for, and finds its binary: on PATH, in the worker's data folder, or by a
// verified download.
package toolbox

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-version"

	"github.com/terraweft/weft/protocol"
)

// The names of the tools, and of their binaries.
const (
	Terraform  = "terraform"
	Tofu       = "tofu"
	Terragrunt = "terragrunt"
)

// kind is what is known of a tool before any binary is found.
type kind struct {
	name, title string
	oldest      *version.Version
	urlFlag     string
}

var (
	terraform  = kind{Terraform, "Terraform", version.Must(version.NewVersion("0.13.0")), "--tf-download-url"}
	tofu       = kind{Tofu, "OpenTofu", version.Must(version.NewVersion("1.6.0")), "--tofu-download-url"}
	terragrunt = kind{Terragrunt, "Terragrunt", version.Must(version.NewVersion("0.79.3")), ""}

	kinds = map[string]kind{Terraform: terraform, Tofu: tofu, Terragrunt: terragrunt}
)

func (k kind) supports(v *version.Version) error {
	if v.Core().LessThan(k.oldest) {
		return fmt.Errorf("%s %s is too old: Weft needs %s or later", k.title, v, k.oldest)
	}
	return nil
}

// Tool is a binary that Weft can drive.
type Tool struct {
	Name string
	Path string
	// Version is nil only for a build of Terragrunt that does not know its own.
	Version *version.Version
}

// String is for people: "OpenTofu 1.11.5".
func (t Tool) String() string {
	if t.Version == nil {
		return kinds[t.Name].title
	}
	return kinds[t.Name].title + " " + t.Version.String()
}

// Box finds tools. It is safe for concurrent use.
type Box struct {
	// Dir keeps binaries under names such as terraform1.15.5.
	Dir string
	// DefaultDistribution is for a project that names none; empty means Terraform.
	DefaultDistribution protocol.Distribution
	// DefaultVersion is exact; empty means the plain terraform or tofu on PATH.
	DefaultVersion string
	// Download allows fetching a missing version. An empty URL means the maker's own site.
	Download                     bool
	DownloadURL, TofuDownloadURL string
	// TofuKeyFile has the armored keys that may sign OpenTofu's releases; empty means OpenTofu's own.
	TofuKeyFile string
	// Transport carries downloads; nil means http.DefaultTransport.
	Transport http.RoundTripper

	// Tests replace the makers' keys.
	terraformKey, tofuFingerprint string

	terraformList, tofuList releaseList

	mu       sync.Mutex
	versions map[binary]*version.Version
}

// Exact returns one version of the tool named Terraform or Tofu, such as the one that made a plan.
func (b *Box) Exact(ctx context.Context, name, exact string) (Tool, error) {
	if name != Terraform && name != Tofu {
		return Tool{}, fmt.Errorf("this worker does not know the tool %q: upgrade it", name)
	}
	wanted, err := parseExact(exact)
	if err != nil {
		return Tool{}, fmt.Errorf("%.80q is not an exact version, such as 1.9.0", exact)
	}
	return b.get(ctx, kinds[name], wanted)
}

func parseExact(text string) (*version.Version, error) {
	return version.NewSemver(strings.ToLower(strings.TrimSpace(text)))
}

// Terragrunt returns the terragrunt on PATH. Weft downloads none.
func (b *Box) Terragrunt(ctx context.Context) (Tool, error) {
	tool, err := b.inspect(ctx, terragrunt, Terragrunt)
	if errors.Is(err, exec.ErrNotFound) {
		return Tool{}, fmt.Errorf("this worker has no Terragrunt: install %s or later on its PATH", terragrunt.oldest)
	}
	return tool, err
}

// get believes what a binary says of itself, not its name.
func (b *Box) get(ctx context.Context, k kind, wanted *version.Version) (Tool, error) {
	if err := k.supports(wanted); err != nil {
		return Tool{}, err
	}
	name := k.name + wanted.String()
	kept := filepath.Join(b.Dir, name)
	var others strings.Builder
	for _, candidate := range []string{name, k.name, kept} {
		switch tool, err := b.inspect(ctx, k, candidate); {
		case err == nil && tool.Version.Equal(wanted):
			return tool, nil
		case err == nil && candidate != k.name:
			fmt.Fprintf(&others, "; %s is %s", tool.Path, tool.Version)
		case err != nil && !errors.Is(err, exec.ErrNotFound) && !errors.Is(err, os.ErrNotExist):
			fmt.Fprintf(&others, "; %v", err)
		}
	}
	if !b.Download {
		return Tool{}, fmt.Errorf("this worker has no %s %s (%s%s): install it on PATH as %s, or allow --tf-download",
			k.title, wanted, inventory(b.installed(ctx, k)), &others, name)
	}
	if err := b.download(ctx, k, wanted, kept); err != nil {
		return Tool{}, fmt.Errorf("download %s %s: %w (%s%s): check the version and %s, or install it on PATH as %s",
			k.title, wanted, err, inventory(b.installed(ctx, k)), &others, k.urlFlag, name)
	}
	tool, err := b.inspect(ctx, k, kept)
	if err == nil && !tool.Version.Equal(wanted) {
		return Tool{}, fmt.Errorf("%s is %s, not %s: delete it, and check %s", kept, tool, wanted, k.urlFlag)
	}
	return tool, err
}

// installed returns the versions that need no download, the oldest first. It goes by the names of
// binaries that have a version in theirs, so that it need not start them all.
func (b *Box) installed(ctx context.Context, k kind) []*version.Version {
	var found []*version.Version
	if tool, err := b.inspect(ctx, k, k.name); err == nil {
		found = append(found, tool.Version)
	}
	for _, dir := range append(filepath.SplitList(os.Getenv("PATH")), b.Dir) {
		entries, _ := os.ReadDir(dir) // PATH may name folders that do not exist
		for _, entry := range entries {
			rest, ok := strings.CutPrefix(entry.Name(), k.name)
			if !ok {
				continue
			}
			if v, err := version.NewSemver(rest); err == nil && v.String() == rest && k.supports(v) == nil {
				if _, err := exec.LookPath(filepath.Join(dir, entry.Name())); err == nil {
					found = append(found, v)
				}
			}
		}
	}
	return sorted(found)
}

func sorted(versions []*version.Version) []*version.Version {
	slices.SortFunc(versions, (*version.Version).Compare)
	return slices.CompactFunc(versions, (*version.Version).Equal)
}

func inventory(installed []*version.Version) string {
	if len(installed) == 0 {
		return "none is installed"
	}
	var texts []string
	for _, v := range installed {
		texts = append(texts, v.String())
	}
	return "installed: " + strings.Join(texts, ", ")
}
