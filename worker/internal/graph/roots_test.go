package graph_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/terraweft/weft/worker/internal/graph"
)

func TestHelperCodeIsNoProject(t *testing.T) {
	const stub = "terraform {\n  backend \"s3\" {}\n}\n"
	const filled = "terraform {\n  backend \"s3\" { key = \"k\" }\n}\n"
	generate := func(contents string) string {
		return "generate \"g\" {\n  path = \"g.tf\"\n  contents = " + contents + "\n}\n"
	}
	for _, l := range []layout{{
		name: "empty backends",
		files: tree{
			"a/terragrunt.hcl": `terraform { source = "../lib//m" }`, "lib/m/main.tf": stub, "modules/m/main.tf": stub, "partial/main.tf": stub,
			"b/terragrunt.hcl": `terraform { source = "../lib/own" }`, "lib/own/main.tf": filled, "modules/own/main.tf": filled,
		},
		roots: "a b lib/own modules/own partial", readers: readers{"lib/m/main.tf": "a"},
	}, {
		name: "a file that is generated from",
		files: tree{
			"root.hcl": local(`file("common/c.tf")`) + generate("local.v"), "common/c.tf": filled + local(`file("../tags.json")`),
			"a/terragrunt.hcl": `include { path = "../root.hcl" }`, "tags.json": "",
		},
		roots: "a", readers: readers{"common/c.tf tags.json": "a"},
	}, {
		name: "modules that generated code calls",
		files: tree{
			"a/terragrunt.hcl": generate("<<EOT\n" + call("../lib/m") + "EOT"),
			"b/terragrunt.hcl": generate("<<EOT\n" + call("${get_repo_root()}/lib/n") + "EOT"),
		}.with("lib/m/main.tf lib/n/main.tf"),
		roots: "a b", readers: readers{"lib/m/main.tf": "a", "lib/n/main.tf": "b"},
	}, {
		name: "modules that tests call",
		files: tree{
			"a/tests/x.tftest.hcl": "run \"s\" {\n  module { source = \"./tests/setup\" }\n}\nrun \"t\" {\n  module { source = \"./\" }\n}\n",
			"a/y.tftest.json":      `{"run": {"s": {"module": {"source": "./fixture"}}}}`,
		}.with("a/main.tf a/tests/setup/main.tf a/fixture/main.tf"),
		roots: "a", readers: readers{"a/tests/setup/main.tf a/fixture/main.tf": ""},
	}} {
		l.run(t)
	}
}

func TestAStackFailsInPlaceOfItsTemplates(t *testing.T) {
	files := tree{
		"live/terragrunt.stack.hcl":     `stack "s" { source = "../stacks/s" }`,
		"stacks/s/terragrunt.stack.hcl": "unit \"a\" { source = \"${get_repo_root()}/units/a\" }\nunit \"b\" { source = \"../../units/b\" }",
		"units/a/terragrunt.hcl":        "include { path = find_in_parent_folders(\"root.hcl\") }\nterraform { source = \"../../lib\" }",
		"real/terragrunt.hcl":           `dependencies { paths = ["../units/b"] }`,
	}.with("root.hcl lib/main.tf units/b/terragrunt.hcl units/a/README.md")
	g := build(t, files, graph.Options{})
	wantList(t, "roots", g.Roots(), "live real units/b")
	readers{"live/terragrunt.stack.hcl stacks/s/terragrunt.stack.hcl units/a/terragrunt.hcl lib/main.tf root.hcl": "live", "units/a/README.md": ""}.check(t, files, g)
	if errors := project(t, g, "live").Errors; len(errors) != 1 || !strings.Contains(fmt.Sprint(errors), "stacks are not supported") {
		t.Errorf("got %v, want it to say only that stacks are not supported", errors)
	}
}
