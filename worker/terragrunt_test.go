package worker_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terraweft/weft/internal/testkit"
	"github.com/terraweft/weft/protocol"
)

const (
	unitRoot = `remote_state {
  backend  = "local"
  config   = { path = "OUT/${path_relative_to_include()}.tfstate", workspace_dir = "OUT/workspaces" }
  generate = { path = "backend.tf", if_exists = "overwrite" }
}
`
	unitInclude = "include \"root\" { path = find_in_parent_folders(\"root.hcl\") }\n"
	echoUnit    = unitInclude + "terraform { source = \"../modules/echo\" }\n"
	echoModule  = "variable \"v\" {}\nresource \"terraform_data\" \"it\" { input = var.v }\n"
	petModule   = `terraform {
  required_providers {
    random = { source = "registry.terraform.io/hashicorp/random" }
  }
}
variable "v" {}
resource "random_pet" "it" { prefix = var.v }
output "name" { value = random_pet.it.id }
`
)

func newUnitFleet(t *testing.T, files map[string]string) *fleet {
	t.Setenv("PATH", testkit.PATH(t))
	f := newFleet(t)
	files["root.hcl"], files["modules/echo/main.tf"], files["modules/pet/main.tf"] = unitRoot, echoModule, petModule
	f.commit(files)
	return f
}

func (f *fleet) unitJob(kind protocol.JobKind, dir string) *job {
	j := f.job(kind, dir)
	j.spec.Tool.Terragrunt = true
	return j
}

// childOf is a unit that takes v from a dependency, whose block also has more.
func childOf(parent, more string) string {
	return echoUnit + "dependency \"parent\" {\n  config_path = \"../" + parent + "\"\n" + more + "\n}\ninputs = { v = dependency.parent.outputs.name }\n"
}

// setOutput writes the state of a unit that has one output, and a resource whose provider reading it does not need.
func (f *fleet) setOutput(unit, name string) {
	f.write(unit+".tfstate", `{"version": 4, "terraform_version": "1.5.0", "serial": 1, "lineage": "l",
  "outputs": {"name": {"value": "`+name+`", "type": "string", "sensitive": true}},
  "resources": [{"mode": "managed", "type": "random_pet", "name": "it", "provider": "provider[\"registry.terraform.io/hashicorp/random\"]",
    "instances": [{"attributes": {"id": "`+name+`"}}]}]}`)
}

// refuses runs an apply that must fail with its plan unspent.
func (f *fleet) refuses(apply *job) protocol.Result {
	f.t.Helper()
	result := f.run(apply, protocol.Failed)
	if apply.calls[protocol.CallStart] != 0 {
		f.t.Errorf("the apply asked to start, and then failed with: %s", result.Error)
	}
	return result
}

func TestUnitIsAppliedOnAnotherWorkerWithoutItsRemoteSource(t *testing.T) {
	source := &fleet{t: t, repo: t.TempDir()}
	source.git("init", "-q", "-b", "main")
	source.commit(map[string]string{"pet/main.tf": petModule})
	f := newUnitFleet(t, map[string]string{
		"app/own.tfvars": `w = "from-file"`,
		"app/terragrunt.hcl": unitInclude + `inputs = { v = "from-input" }
generate "more" {
  path      = "more.tf"
  if_exists = "overwrite"
  contents  = "variable \"w\" {}\noutput \"w\" { value = var.w }"
}
terraform {
  source = "git::file://` + source.repo + `//pet?ref=main"
  extra_arguments "vars" {
    commands  = get_terraform_commands_that_need_vars()
    arguments = ["-var-file=${get_terragrunt_dir()}/own.tfvars"]
  }
  before_hook "make" {
    commands = ["plan"]
    execute  = ["sh", "-c", "echo made-by-plan >made"]
  }
  after_hook "use" {
    commands = ["apply"]
    execute  = ["sh", "-c", "cp made OUT/hook && $TG_CTX_TF_PATH output -raw w >>OUT/hook"]
  }
}`,
	})
	link := filepath.Join(t.TempDir(), "work")
	check(t, os.Symlink(f.workRoot, link))
	f.workRoot = link
	drain := f.worker("a")
	plan := f.unitJob(protocol.JobPlan, "app")
	plan.spec.Project.Workspace, plan.spec.ExtraArgs = "staging", []string{"-replace", "random_pet.it", "-parallelism", "2"}
	result := f.run(plan, protocol.Succeeded)
	contains(t, result.Excerpt, "random_pet.it will be created", "from-input", "from-file")
	if result.Mocked || *result.Counts != (protocol.Counts{Add: 1}) || result.Bundle.Size > 100<<10 {
		t.Errorf("the plan's result is %+v, with %+v", result, result.Bundle)
	}
	drain()

	check(t, os.RemoveAll(source.repo))
	f.write("calls", "")
	f.worker("b")
	if result := f.run(f.applyOf(plan), protocol.Succeeded); *result.Counts != (protocol.Counts{Add: 1}) {
		t.Errorf("the apply's counts are %+v", result.Counts)
	}
	contains(t, f.read("workspaces/staging/terraform.tfstate"), "from-input-")
	contains(t, f.read("hook"), "made-by-plan\nfrom-file")
	lacks(t, f.calls(), "plan", "get")
}

func TestUnitThatNamesTofuIsPlannedAndAppliedByIt(t *testing.T) {
	f := newUnitFleet(t, map[string]string{
		"app/terragrunt.hcl": unitInclude + "terraform_binary = \"tofu\"\nterraform { source = \"../modules/pet\" }\ninputs = { v = \"open\" }\n",
	})
	drain := f.worker("a")
	plan := f.unitJob(protocol.JobPlan, "app")
	f.run(plan, protocol.Succeeded)
	contains(t, f.artifact(plan, protocol.ArtifactPlanText), "OpenTofu will perform")
	drain()
	f.worker("b")
	f.run(f.applyOf(plan), protocol.Succeeded)
	contains(t, f.read("app.tfstate"), "open-")
	lacks(t, f.calls(), "init", "plan", "apply")
}

func TestPlanOnMocksOrChangedOutputsIsNeverApplied(t *testing.T) {
	const mocks = "mock_outputs = { name = \"mock\" }\nmock_outputs_allowed_terraform_commands = [\"plan\"]"
	f := newUnitFleet(t, map[string]string{
		"parent/terragrunt.hcl":      unitInclude + "terraform { source = \"../modules/pet\" }\n",
		"parent/.terraform.lock.hcl": "provider \"registry.terraform.io/hashicorp/random\" {\n  version = \"3.7.2\"\n}\n",
		"child/terragrunt.hcl":       childOf("parent", mocks),
		"strict/terragrunt.hcl":      childOf("parent", ""),
		"merged/terragrunt.hcl":      childOf("parent", "mock_outputs = { name = \"mock\", more = 1 }\nmock_outputs_merge_strategy_with_state = \"shallow\""),
	})
	f.worker("a")
	contains(t, f.run(f.unitJob(protocol.JobPlan, "strict"), protocol.Failed).Error, "parent has no outputs yet", "planned again after its parent's apply")
	plan := f.unitJob(protocol.JobPlan, "child")
	if result := f.run(plan, protocol.Succeeded); !result.Mocked {
		t.Errorf("a plan without its parent's state is not mocked: %+v", result)
	}
	f.setOutput("parent", "first-secret")
	contains(t, f.refuses(f.applyOf(plan)).Error, "mock_outputs")

	result := f.run(f.unitJob(protocol.JobPlan, "merged"), protocol.Succeeded)
	if contains(t, result.Excerpt, `"parent" lacks more`); !result.Mocked {
		t.Error("a plan whose mocks filled in an output is not mocked")
	}

	f.write("calls", "")
	plan = f.unitJob(protocol.JobPlan, "child")
	if result := f.run(plan, protocol.Succeeded); result.Mocked {
		t.Errorf("unused mocks count: %+v", result)
	}
	if got, want := f.calls(), "init output init plan show"; got != want {
		t.Errorf("the plan ran terraform %s, want %s", got, want)
	}
	f.setOutput("parent", "second-secret")
	apply := f.applyOf(plan)
	if result = f.refuses(apply); !result.OutputsChanged {
		t.Errorf("the apply's result is %+v", result)
	}
	contains(t, result.Error, "dependency parent have changed")
	lacks(t, result.Error+f.artifact(apply, protocol.ArtifactLog), "-secret")

	f.setOutput("parent", "first-secret")
	f.run(f.applyOf(plan), protocol.Succeeded)
	contains(t, f.read("child.tfstate"), "first-secret")
}

func TestScriptsThatCallTerragruntGetProvidersCountsAndTheGuard(t *testing.T) {
	f := newUnitFleet(t, map[string]string{
		// With no remote_state block, Terragrunt has to init all of it.
		"parent/terragrunt.hcl": "",
		"parent/main.tf":        petModule + "terraform {\n  backend \"local\" { path = \"OUT/parent.tfstate\" }\n}\n",
		"child/terragrunt.hcl":  strings.Replace(childOf("parent", ""), "echo", "pet", 1),
	})
	scripted := func(j *job, command string) *job {
		j.spec.Steps = []protocol.Step{
			{Kind: protocol.StepEnv, Name: "TERRAGRUNT_TFPATH", Script: protocol.Script{Command: `echo "terraform$ATLANTIS_TERRAFORM_VERSION"`}},
			{Kind: protocol.StepRun, Script: protocol.Script{Command: command}},
		}
		return j
	}
	f.setOutput("parent", "first")
	drain := f.worker("a")
	plan := scripted(f.unitJob(protocol.JobPlan, "child"), "terragrunt plan -input=false -out $PLANFILE")
	if result := f.run(plan, protocol.Succeeded); result.Mocked || result.Counts == nil || result.Counts.Add != 1 {
		t.Errorf("the plan's result is %+v", result)
	}
	drain()

	f.worker("b")
	f.setOutput("parent", "second")
	if result := f.refuses(scripted(f.applyOf(plan), "terragrunt apply $PLANFILE")); !result.OutputsChanged {
		t.Errorf("the apply's result is %+v", result)
	}
	f.setOutput("parent", "first")
	f.run(scripted(f.applyOf(plan), "terragrunt apply $PLANFILE"), protocol.Succeeded)
	contains(t, f.read("child.tfstate"), "first-")
}

func TestUnitsStateIsEditedThroughTerragrunt(t *testing.T) {
	f := newUnitFleet(t, map[string]string{"app/terragrunt.hcl": echoUnit + "inputs = { v = 1 }\n"})
	f.worker("a")
	j := f.unitJob(protocol.JobImport, "app")
	j.spec.Operands = []string{"terraform_data.it", "some id"}
	f.run(j, protocol.Succeeded)
	contains(t, f.read("app.tfstate"), "some id")
	j = f.unitJob(protocol.JobStateRm, "app")
	j.spec.Operands = []string{"terraform_data.it"}
	f.run(j, protocol.Succeeded)
	lacks(t, f.read("app.tfstate"), "some id")
}

func TestUnitThatIsNotPlannedSaysWhy(t *testing.T) {
	elsewhere := filepath.Join(t.TempDir(), "cache")
	cases := map[string]struct{ unit, want string }{
		"syntax": {"inputs = {\n", "on syntax/terragrunt.hcl line 2"},
		"module": {echoUnit, `on main.tf line 1`},
		"cache":  {echoUnit + "download_dir = \"" + elsewhere + "\"\n", "download_dir is outside the repository"},
		// To Terraform, 2 means a plan with changes.
		"hook": {unitInclude + `inputs = { v = 1 }
terraform {
  source = "../modules/echo"
  after_hook "check" {
    commands = ["plan"]
    execute  = ["sh", "-c", "echo not-compliant >&2; exit 2"]
  }
}`, "not-compliant"},
	}
	files := map[string]string{"off/terragrunt.hcl": echoUnit + "exclude {\n  if = true\n  no_run = true\n  actions = [\"all\"]\n}\n"}
	for name, c := range cases {
		files[name+"/terragrunt.hcl"] = c.unit
	}
	f := newUnitFleet(t, files)
	f.worker("a")
	for name, c := range cases {
		contains(t, f.run(f.unitJob(protocol.JobPlan, name), protocol.Failed).Error, c.want)
	}
	contains(t, f.run(f.unitJob(protocol.JobPlan, "off"), protocol.Succeeded).Excerpt, "exclude block")
}
