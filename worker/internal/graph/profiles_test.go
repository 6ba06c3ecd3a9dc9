package graph_test

import (
	"testing"

	"github.com/terraweft/weft/worker/internal/graph"
)

func TestProfilesAreListedWhereTheyCanBeTold(t *testing.T) {
	const include = "include \"root\" { path = find_in_parent_folders(\"root.hcl\") }\n"
	g := build(t, tree{
		"plain/backend.tf":   "terraform {\n  backend \"s3\" { profile = \"state\" }\n}\n" + call("../modules/old"),
		"plain/providers.tf": "provider \"aws\" { profile = var.account }\nprovider \"aws\" { profile = data.a.b.c }\nprovider \"alicloud\" { profile = \"no\" }\n",
		"plain/variables.tf": "variable \"account\" { default = \"prod\" }\n",
		"plain/read.tf.json": `{"data": {"terraform_remote_state": {"a": {"backend": "s3", "config": {"profile": "network"}}}}}`,
		"modules/old/a.tf":   "provider \"aws\" { profile = \"prod\" }\nprovider \"aws\" { profile = \"dns\" }\n",
		"live/root.hcl": `locals { account = "shared" }
remote_state {
  backend = "s3"
  config  = { profile = "${local.account}-state" }
}
generate "provider" {
  path     = "provider.tf"
  contents = "provider \"aws\" { profile = \"${local.account}\" }"
}
`,
		"live/a/terragrunt.hcl": include, "live/a/main.tf": "",
		"live/b/terragrunt.hcl": include + "remote_state {\n  backend = \"s3\"\n  config = { profile = \"own\" }\n}\n", "live/b/main.tf": "",
	}, graph.Options{Profiles: true})
	for dir, want := range map[string]string{"plain": "dns network prod state", "live/a": "shared shared-state", "live/b": "own shared"} {
		wantList(t, dir, project(t, g, dir).Profiles, want)
	}
}
