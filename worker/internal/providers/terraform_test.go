package providers

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terraweft/weft/internal/testkit"
	"github.com/terraweft/weft/internal/testkit/fakeregistry"
)

const pet = `resource "random_pet" "a" {}`

func TestAPlanKeepsItsVersionsWhenNewerOnesAppear(t *testing.T) {
	terraform := testkit.Tool(t, "terraform")
	origin := fakeregistry.Start(t, testkit.Providers(t))
	project := files{"main.tf": pet + "\nmodule \"m\" { source = \"./m\" }", "m/main.tf": "resource \"local_file\" \"f\" {\n filename = \"f\"\n content = \"x\"\n}"}
	planner := newJob(t, project)
	planned := planner.provide(openOrigin(t, origin))
	must(t, planner.run(terraform, planned.Mirror, "init"))
	must(t, planner.run(terraform, planned.Mirror, "plan", "-out=plan"))

	origin.Offer(testkit.NewerProviders(t))
	store := open(t, origin.MirrorURL())
	if newest := newJob(t, files{"main.tf": pet}).provide(store); newest.Providers[0] == planned.Providers[1] {
		t.Fatalf("a project without a lock file got %v, not the newer version", newest.Providers)
	}
	project[lockFileName], project["plan"] = read(t, planner.Dir, lockFileName), read(t, planner.Dir, "plan")
	applier := newJob(t, project)
	applied := applier.provide(store)
	if diff := cmp.Diff(planned.Providers, applied.Providers); diff != "" {
		t.Fatal(diff)
	}
	must(t, applier.run(terraform, applied.Mirror, "init"))
	must(t, applier.run(terraform, applied.Mirror, "plan"))

	installed, err := filepath.EvalSymlinks(filepath.Join(applier.Dir, ".terraform/providers", applied.Providers[0].Address, applied.Providers[0].Version, string(thisPlatform)))
	must(t, err)
	if _, unchanged := reuse(filepath.Dir(installed)); !unchanged {
		t.Errorf("Terraform installed %s, which is not an untouched package of the store", installed)
	}
}

func TestAProviderThatOnlyTheStateUses(t *testing.T) {
	// OpenTofu finds the same builds under its own registry's name.
	mirror := t.TempDir()
	for _, host := range []string{TerraformRegistry, OpenTofuRegistry} {
		must(t, os.Symlink(filepath.Join(testkit.Providers(t), TerraformRegistry), filepath.Join(mirror, host)))
	}
	store := open(t, mirror)
	for name, tool := range map[string]struct{ path, registry string }{
		"terraform": {testkit.Tool(t, "terraform"), TerraformRegistry},
		"0.13":      {testkit.OldTerraform(t), TerraformRegistry},
		"tofu":      {testkit.Tool(t, "tofu"), OpenTofuRegistry},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			first := newJob(t, files{"main.tf": pet})
			first.Registry = tool.registry
			provided := first.provide(store)
			must(t, first.run(tool.path, provided.Mirror, "init"))
			must(t, first.run(tool.path, provided.Mirror, "apply", "-auto-approve"))

			state := read(t, first.Dir, "terraform.tfstate")
			projects := []files{{"main.tf": "# empty"}, {"main.tf": `provider "local" {}`}}
			if name != "0.13" {
				projects = append(projects, files{"main.tf": "# empty", lockFileName: read(t, first.Dir, lockFileName)})
			}
			var j *job
			for _, project := range projects {
				project["terraform.tfstate"] = state
				j = newJob(t, project)
				j.Registry = tool.registry
				err := j.run(tool.path, j.provide(store).Mirror, "init")
				wantError(t, err, "random")
				if j.Also = Missing(err.Error()); len(j.Also) != 1 {
					t.Fatalf("found %q in %v", j.Also, err)
				}
				must(t, j.run(tool.path, j.provide(store).Mirror, "init"))
			}
			must(t, j.run(tool.path, provided.Mirror, "plan"))
		})
	}
}

func toyFolder(t *testing.T, host string, versions ...string) string {
	content := files{}
	for _, version := range versions {
		content[filepath.Join(host, toy, version, string(thisPlatform), "terraform-provider-toy")] = version
	}
	return write(t, t.TempDir(), content)
}

func TestTheVersionIsTheOneThatTerraformWouldChoose(t *testing.T) {
	mirror := toyFolder(t, TerraformRegistry, "0.1.0", "0.2.0", "1.0.0", "1.2.0", "1.2.5", "1.9.0", "1.10.0", "2.0.0-rc1", "2.0.0", "3.0.0-beta")
	store := open(t, mirror)
	for _, wanted := range []string{
		">= 0", "~> 1", "~> 0", "~> 0.1", "~> 1.2", "~>1.2.0", "1.2", "= 1", "<= 1.2", "> 1.2, < 1.3", "< 2", "!= 2.0.0", "!= 2", "> 2",
		"3.0.0-beta", ">= 3.0.0-beta", "2.0.0-rc1, >= 1.0", "~> 2.0.0-rc1",
	} {
		j := newJob(t, needsToy(wanted))
		provided, ours := store.Provide(t.Context(), j.Request)
		theirs := j.run(testkit.Tool(t, "terraform"), mirror, "init")
		if (ours == nil) != (theirs == nil) {
			t.Errorf("%s: the store says %v, %v; Terraform says %v", wanted, provided.Providers, ours, theirs)
		} else if ours == nil && !strings.Contains(read(t, j.Dir, lockFileName), `= "`+provided.Providers[0].Version+`"`) {
			t.Errorf("%s: the store chose %v; Terraform chose\n%s", wanted, provided.Providers, read(t, j.Dir, lockFileName))
		}
	}
}

func TestOpenTofuKeepsTheVersionThatTerraformLocked(t *testing.T) {
	content := files{}
	for _, version := range []string{"1.0.0", "2.0.0"} {
		content[filepath.Join(OpenTofuRegistry, "hashicorp/toy", version, string(thisPlatform), "terraform-provider-toy")] = version
	}
	j := newJob(t, files{"main.tofu": `provider "toy" {}`, lockFileName: lockText("hashicorp/toy", "1.0.0", strangeH1)})
	j.Registry = OpenTofuRegistry
	provided := j.provide(open(t, write(t, t.TempDir(), content)))
	if provided.Providers[0].Version != "1.0.0" {
		t.Errorf("got %v", provided.Providers)
	}
	must(t, j.run(testkit.Tool(t, "tofu"), provided.Mirror, "init"))
}

func TestTerraformReportsAFileThatDoesNotParse(t *testing.T) {
	j := newJob(t, files{"main.tf": `resource "toy_thing" "a" {}`, "versions.tf": "terraform {"})
	provided := j.provide(open(t, t.TempDir()))
	wantError(t, j.run(testkit.Tool(t, "terraform"), provided.Mirror, "init"), "versions.tf line 1")
}

const (
	strangeH1 = "h1:47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU="
	strangeZH = "zh:8739c76e681f900923b900c9df0ef75cf421d39cabb54650c4b9ad19b6a76d85"
)

func TestLockFilesFromAnotherPlatform(t *testing.T) {
	full, bare := fakeregistry.Start(t), fakeregistry.Start(t)
	ours := publishToy(full, "1.0.0")
	theirs := full.Publish(toy, "1.0.0", string(otherMac()), os.DirFS("testdata/record-v1"))
	publishToy(bare, "1.0.0")
	zipName := filepath.Join(TerraformRegistry, toy, "terraform-provider-toy_1.0.0_")
	var (
		origin     = openOrigin(t, full)
		mirror     = open(t, full.MirrorURL())
		bareMirror = open(t, bare.MirrorURL())
		packed     = open(t, write(t, t.TempDir(), files{zipName + ours.Platform + ".zip": string(ours.Zip), zipName + theirs.Platform + ".zip": string(theirs.Zip)}))
		unpacked   = open(t, toyFolder(t, TerraformRegistry, "1.0.0"))
	)
	const byZip, byRelease, byTrust, refused = "zh: hashes", "other platforms", "trusted", ""
	for name, c := range map[string]struct {
		store  *Store
		hashes []string
		want   string
	}{
		"h1 and zh, registry":         {origin, []string{theirs.H1, theirs.ZH, ours.ZH}, byZip},
		"h1 and zh, packed folder":    {packed, []string{theirs.H1, theirs.ZH, ours.ZH}, byZip},
		"h1 and zh, unpacked folder":  {unpacked, []string{theirs.H1, theirs.ZH, ours.ZH}, byTrust},
		"h1, registry":                {origin, []string{theirs.H1}, byRelease},
		"h1, mirror":                  {mirror, []string{theirs.H1}, byRelease},
		"h1 and its own zh, mirror":   {mirror, []string{theirs.H1, theirs.ZH}, byRelease},
		"h1, packed folder":           {packed, []string{theirs.H1}, byRelease},
		"h1, mirror of one platform":  {bareMirror, []string{theirs.H1}, byTrust},
		"h1, unpacked folder":         {unpacked, []string{theirs.H1}, byTrust},
		"strange h1, registry":        {origin, []string{strangeH1}, refused},
		"strange h1, lonely registry": {openOrigin(t, bare), []string{strangeH1}, refused},
		"strange h1, mirror":          {mirror, []string{strangeH1}, refused},
		"our h1 has changed":          {mirror, []string{theirs.H1, strangeH1}, refused},
		"our zip has changed":         {origin, []string{theirs.H1, theirs.ZH, strangeZH}, refused},
		"strange zh, bare mirror":     {bareMirror, []string{strangeZH}, refused},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, needsToy("~> 1.0"))
			original := strings.ReplaceAll("\ufeff"+lockText(toy, "1.0.0", c.hashes...), "\n", "\r\n")
			target := filepath.Join(write(t, t.TempDir(), files{"lock": original}), "lock")
			must(t, os.Symlink(target, filepath.Join(j.Dir, lockFileName)))
			if c.want == refused {
				wantError(t, j.try(c.store), "acme/toy 1.0.0", "does not match", "providers lock")
				return
			}
			must(t, j.run(testkit.Tool(t, "terraform"), j.provide(c.store).Mirror, "init", "-lockfile=readonly"))
			if !strings.Contains(j.log.String(), c.want) {
				t.Errorf("the log lacks %q: %s", c.want, &j.log)
			}
			if read(t, target) != original {
				t.Error("the link's target was written")
			}
		})
	}
}

func otherMac() platform {
	if thisPlatform == "darwin_arm64" {
		return "darwin_amd64"
	}
	return "darwin_arm64"
}

func TestAMacLockFileForRealProviders(t *testing.T) {
	terraform := testkit.Tool(t, "terraform")
	store := open(t, testkit.Providers(t))
	j := newJob(t, files{"main.tf": pet + "\nprovider \"local\" {}"})
	var lock strings.Builder
	for _, p := range j.provide(store).Providers {
		lock.WriteString(lockText(strings.TrimPrefix(p.Address, TerraformRegistry+"/"), p.Version, strangeH1))
	}
	write(t, j.Dir, files{lockFileName: lock.String()})
	mirror := j.provide(store).Mirror
	must(t, j.run(terraform, mirror, "init"))
	must(t, j.run(terraform, mirror, "plan"))
}
