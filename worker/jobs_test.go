package worker_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terraweft/weft/internal/objectstore"
	"github.com/terraweft/weft/internal/testkit"
	"github.com/terraweft/weft/protocol"
	"github.com/terraweft/weft/worker"
)

const backend = `terraform {
  backend "local" {
    path          = "OUT/state"
    workspace_dir = "OUT/workspaces"
  }
}
`

// project needs no provider. Its apply runs a command.
func project(trigger, command string) string {
	return backend + fmt.Sprintf(`resource "terraform_data" "it" {
  triggers_replace = %s
  provisioner "local-exec" { command = %q }
}
`, trigger, command)
}

func wantCounts(t *testing.T, result protocol.Result, want protocol.Counts) {
	t.Helper()
	if diff := cmp.Diff(&want, result.Counts); diff != "" {
		t.Errorf("counts: %s", diff)
	}
}

func TestPlanOnOneWorkerAppliesOnAnother(t *testing.T) {
	f := newFleet(t)
	f.commit(map[string]string{
		"modules/pet/main.tf": `resource "random_pet" "it" {}`,
	})
	f.commit(map[string]string{"a/main.tf": backend + fmt.Sprintf(`
module "pet" { source = "git::file://%s//modules/pet?ref=change" }
resource "local_file" "it" {
  filename = "OUT/made"
  content  = abspath(path.module)
}
output "secret" {
  value     = upper("hidden")
  sensitive = true
}
`, f.repo)})
	drain := f.worker("a")
	plan := f.job(protocol.JobPlan, "a")
	result := f.run(plan, protocol.Succeeded)
	wantCounts(t, result, protocol.Counts{Add: 2})
	if !strings.HasPrefix(result.Excerpt, "  # local_file.it will be created") {
		t.Errorf("the excerpt is:\n%s", result.Excerpt)
	}
	contains(t, f.artifact(plan, protocol.ArtifactPlanText), "module.pet.random_pet.it will be created")
	drain()

	// Fetching the module again would now fail.
	f.git("rm", "-rq", "modules")
	f.git("commit", "-qm", "Remove the module")
	f.worker("b")
	apply := f.applyOf(plan)
	result = f.run(apply, protocol.Succeeded)
	wantCounts(t, result, protocol.Counts{Add: 2})
	contains(t, result.Excerpt, "Apply complete!", "secret = <sensitive>")
	lacks(t, result.Excerpt, "Plan to create")
	contains(t, f.read("made"), f.workRoot)
	if want := "version get init plan show version init apply"; f.calls() != want {
		t.Errorf("Terraform ran %q, want %q", f.calls(), want)
	}
	log := f.artifact(apply, protocol.ArtifactLog)
	if strings.Contains(log, `"@level"`) || strings.Contains(log, "HIDDEN") {
		t.Errorf("the log shows JSON or a sensitive value:\n%s", log)
	}
	if live := f.liveLog("b", apply); live != log {
		t.Errorf("the live log differs from the stored one:\n%s", cmp.Diff(log, live))
	}

	// Now only the state tells which providers it takes to destroy them.
	f.commit(map[string]string{"a/main.tf": backend})
	plan = f.job(protocol.JobPlan, "a")
	wantCounts(t, f.run(plan, protocol.Succeeded), protocol.Counts{Destroy: 2})
	wantCounts(t, f.run(f.applyOf(plan), protocol.Succeeded), protocol.Counts{Destroy: 2})
	f.awaitEmptyQueue()
}

func TestPlainProjectCostsFewCalls(t *testing.T) {
	f := newFleet(t)
	t.Setenv("WEFT_GITLAB_TOKEN", "server-secret")
	t.Setenv("TF_VAR_word", "from-the-worker")
	f.commit(map[string]string{
		"a/main.tf":         project("var.word", "env >OUT/env") + "variable \"word\" {}\nmodule \"m\" { source = \"../modules/m\" }\n",
		"modules/m/main.tf": "",
	})
	f.worker("a", func(config *worker.Config) { config.JobEnv = []string{"TF_VAR_word"} })
	plan := f.job(protocol.JobPlan, "a")
	contains(t, f.run(plan, protocol.Succeeded).Excerpt, "from-the-worker")
	apply := f.applyOf(plan)
	apply.spec.ExtraArgs = []string{"-parallelism=1"}
	f.run(apply, protocol.Succeeded)
	if env := f.read("env"); !strings.Contains(env, "TF_IN_AUTOMATION=1") || strings.Contains(env, "WEFT_") {
		t.Error("the job lacks TF_IN_AUTOMATION, or sees a WEFT_ variable")
	}

	empty := f.job(protocol.JobPlan, "a")
	result := f.run(empty, protocol.Succeeded)
	if result.Changes || result.Bundle != nil {
		t.Errorf("the empty plan's result is %+v", result)
	}
	wantCounts(t, result, protocol.Counts{})
	contains(t, f.artifact(empty, protocol.ArtifactPlanText), "No changes.")
	contains(t, f.run(f.job(protocol.JobVersion, "a"), protocol.Succeeded).Excerpt, "Terraform v1.")
	if want := "version init plan show apply init plan"; f.calls() != want {
		t.Errorf("Terraform ran %q, want %q", f.calls(), want)
	}

	replace := f.job(protocol.JobPlan, "a")
	replace.spec.ExtraArgs = []string{"-var", "word=another one"}
	wantCounts(t, f.run(replace, protocol.Succeeded), protocol.Counts{Add: 1, Destroy: 1, Replace: 1})
}

func TestDiscoveryPinsTheTarget(t *testing.T) {
	f := newFleet(t)
	f.commit(map[string]string{"a/main.tf": backend})
	f.worker("a")
	j := f.job(protocol.JobDiscover, "")
	target := j.spec.Source.Target
	j.spec.Source.Target, j.spec.Search = "", &protocol.Search{ConfigFile: "atlantis.yaml"}
	f.run(j, protocol.Succeeded)
	found, err := protocol.Decode[protocol.Discovery]([]byte(f.artifact(j, protocol.ArtifactDiscovery)))
	check(t, err)
	if found.Target != target || len(found.Projects) != 1 || found.Projects[0].Project.Dir != "a" {
		t.Errorf("found %+v", found)
	}
}

func TestWorkspaceHasItsOwnStateAndVarFile(t *testing.T) {
	f := newFleet(t)
	f.commit(map[string]string{
		"a/main.tf":            backend + "variable \"word\" {}\nresource \"random_pet\" \"it\" { prefix = var.word }\n",
		"a/env/staging.tfvars": "word = \"for-staging\"\r\n",
	})
	f.worker("a")
	planStaging := func() *job {
		j := f.job(protocol.JobPlan, "a")
		j.spec.Project.Workspace = "staging"
		f.run(j, protocol.Succeeded)
		return j
	}
	f.run(f.applyOf(planStaging()), protocol.Succeeded)
	contains(t, f.read("workspaces/staging/terraform.tfstate"), "for-staging")

	f.commit(map[string]string{"a/main.tf": backend + "variable \"word\" {}\n"})
	wantCounts(t, f.run(f.applyOf(planStaging()), protocol.Succeeded), protocol.Counts{Destroy: 1})
}

func TestFailureNamesItsCause(t *testing.T) {
	f := newFleet(t)
	f.write("private", "worker-secret\n")
	f.commit(map[string]string{
		"live/undeclared/main.tf": "locals {\n  a = var.never_declared\n}\n",
		"live/syntax/main.tf":     `module "m" { source = "../../modules/m" }`,
		"modules/m/main.tf":       "<<<<<<< HEAD\n",
		"live/fine/main.tf":       "",
		"live/fine/link.tfvars":   "-> OUT/private",
		"live/fine/up":            "-> OUT/sub",
		"live/away":               "-> OUT",
	})
	check(t, os.Mkdir(filepath.Join(f.out, "sub"), 0o755))
	f.worker("a")
	for _, c := range []struct{ dir, args, want string }{
		{"live/undeclared", "", "  on live/undeclared/main.tf line 2, in locals:\n   2:   a = var.never_declared\n"},
		{"live/syntax", "", "on modules/m/main.tf line 1"},
		{"live/fine", "-bogus", "not defined: -bogus"},
		{"live/fine", "-var-file=link.tfvars", `"link.tfvars" leads out of the repository`},
		{"live/fine", "--var-file up/../private", `"up/../private" leads out of the repository`},
		{"live/fine", "-var-file=" + filepath.Join(f.out, "private"), "leads out of the repository"},
		{"live/fine", "-var-file=typo.tfvars", `"typo.tfvars" does not exist`},
		{"live/away", "", `"live/away" leads out of the repository`},
		{"live/missing", "", `"live/missing" does not exist`},
	} {
		j := f.job(protocol.JobPlan, c.dir)
		j.spec.ExtraArgs = strings.Fields(c.args)
		contains(t, f.run(j, protocol.Failed).Error, c.want)
		contains(t, f.artifact(j, protocol.ArtifactLog), c.want)
	}
}

func TestFailedApplyShowsTheEndAndKeepsUnsavedState(t *testing.T) {
	f := newFleet(t)
	f.commit(map[string]string{"a/main.tf": project("1", "seq 4000; echo unsaved >errored.tfstate; echo last-words; exit 3")})
	f.worker("a")
	plan := f.job(protocol.JobPlan, "a")
	f.run(plan, protocol.Succeeded)
	apply := f.applyOf(plan)
	result := f.run(apply, protocol.Failed)
	contains(t, result.Error, "local-exec provisioner error", "on a/main.tf line 9", "last-words")
	contains(t, result.Excerpt, "(local-exec): last-words")
	if !result.Rescued || !result.Truncated || result.Counts != nil || max(len(result.Error), len(result.Excerpt)) > protocol.MaxExcerpt {
		t.Errorf("the result is %+v", result)
	}
	contains(t, f.artifact(apply, protocol.ArtifactErroredState), "unsaved")
}

func TestApplyWithNoBackendWarnsOfItsState(t *testing.T) {
	f := newFleet(t)
	f.commit(map[string]string{"main.tf": `output "o" { value = "only-an-output" }`})
	f.worker("a")
	plan := f.job(protocol.JobPlan, ".")
	wantCounts(t, f.run(plan, protocol.Succeeded), protocol.Counts{})
	contains(t, f.run(f.applyOf(plan), protocol.Succeeded).Excerpt, `o = "only-an-output"`, "Give the project a backend.")
}

func TestCommittedWorkingFilesHaveNoEffect(t *testing.T) {
	f := newFleet(t)
	f.write("private", "untouched")
	f.commit(map[string]string{
		"a/main.tf":                project("1", "echo ${terraform.workspace} >>OUT/applied"),
		"a/.terraform/environment": "other",
		"a/default.tfplan":         "-> OUT/private",
		"b/main.tf":                project("2", "echo ${terraform.workspace} >>OUT/applied"),
		"b/.terraform":             "-> OUT",
	})
	f.worker("a")
	for _, dir := range []string{"a", "b"} {
		plan := f.job(protocol.JobPlan, dir)
		f.run(plan, protocol.Succeeded)
		f.run(f.applyOf(plan), protocol.Succeeded)
	}
	if f.read("applied") != "default\ndefault\n" || f.read("private") != "untouched" || f.read("terraform.tfstate") != "" {
		t.Errorf("applied in %q, and the linked file holds %.20q", f.read("applied"), f.read("private"))
	}
}

func TestUnfitPlanIsRefusedBeforeItIsSpent(t *testing.T) {
	f := newFleet(t)
	f.commit(map[string]string{"a/main.tf": project("1", "true")})
	drain := f.worker("a")
	plan := f.job(protocol.JobPlan, "a")
	f.run(plan, protocol.Succeeded)
	drain()
	refuses := func(want string, change ...func(*worker.Config)) {
		t.Helper()
		defer f.worker("b", change...)()
		apply := f.applyOf(plan)
		contains(t, f.run(apply, protocol.Failed).Error, want)
		if apply.calls[protocol.CallStart] > 0 {
			t.Error("the worker asked to start")
		}
	}
	refuses("--work-root", func(c *worker.Config) { c.WorkRoot = t.TempDir() })
	f.useTerraform(testkit.OldTerraform(t))
	refuses("no other version can apply it")

	bundle := []byte(f.artifact(plan, protocol.ArtifactBundle))
	bundle[len(bundle)/2] ^= 1
	for _, altered := range []string{string(bundle), string(bundle) + "x"} {
		f.write("altered", altered)
		url, err := f.store.SignPut(t.Context(), protocol.ArtifactBundle.Key(plan.attempt), protocol.ClaimTTL)
		check(t, err)
		check(t, objectstore.Upload(t.Context(), url, filepath.Join(f.out, "altered")))
		refuses("changed or damaged")
	}
}

func TestOldestTerraformKeepsItsProviderVersions(t *testing.T) {
	f := newFleetWith(t, testkit.OldTerraform(t))
	pet := func(prefix string) map[string]string {
		return map[string]string{"a/main.tf": backend + `resource "random_pet" "it" { prefix = ` + prefix + " }\n"}
	}
	f.commit(pet(`"first"`))
	drain := f.worker("a")
	plan := f.job(protocol.JobPlan, "a")
	result := f.run(plan, protocol.Succeeded)
	wantCounts(t, result, protocol.Counts{Add: 1})
	if !strings.HasPrefix(result.Excerpt, "  # random_pet.it will be created") {
		t.Errorf("the excerpt is:\n%s", result.Excerpt)
	}
	drain()

	drain = f.worker("newer", func(c *worker.Config) { c.ProviderMirror = testkit.NewerProviders(t) })
	contains(t, f.run(f.applyOf(plan), protocol.Failed).Error, "hashicorp/random")
	drain()
	f.worker("b")
	wantCounts(t, f.run(f.applyOf(plan), protocol.Succeeded), protocol.Counts{Add: 1})

	f.commit(pet(`"second"`))
	wantCounts(t, f.run(f.job(protocol.JobPlan, "a"), protocol.Succeeded), protocol.Counts{Add: 1, Destroy: 1, Replace: 1})
	f.commit(map[string]string{"a/main.tf": backend})
	wantCounts(t, f.run(f.job(protocol.JobPlan, "a"), protocol.Succeeded), protocol.Counts{Destroy: 1})
	f.commit(pet("var.never_declared"))
	contains(t, f.run(f.job(protocol.JobPlan, "a"), protocol.Failed).Error, "on a/main.tf line 7", "never_declared")
}
