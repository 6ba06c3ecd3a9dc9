package discovery_test

import (
	"fmt"
	"testing"
)

func changing(dirs ...string) files {
	change := files{}
	for _, dir := range dirs {
		change[dir+"/main.tf"] = edited
	}
	return change
}

func listed(projects ...string) files {
	return files{"atlantis.yaml": listing(projects...), "a/main.tf": code, "b/main.tf": code, "c/main.tf": code, "d/main.tf": code}
}

func TestOrderPassesThroughProjectsThatAreNotReturned(t *testing.T) {
	target := listed("{dir: a, name: a}", "{dir: b, name: b, depends_on: [a]}", "{dir: c, name: c, depends_on: [b]}")
	request{target: target, change: changing("a", "c")}.gives(t, "a*", "c* < [a]")
	request{target: target, change: changing("a", "b", "c")}.gives(t, "a*", "b* < [a]", "c* < [b]")
}

func unit(dependency string) string {
	return fmt.Sprintf("dependency \"d\" {\n  config_path = \"../%s\"\n}\n", dependency)
}

func TestATerragruntDependencyMeansTheSameWorkspace(t *testing.T) {
	target := listed("{dir: a, workspace: qa}", "{dir: a, workspace: prod}", "{dir: c, workspace: qa}", "{dir: c}").
		with(files{"a/terragrunt.hcl": "", "b/terragrunt.hcl": unit("a"), "c/terragrunt.hcl": unit("a")})
	request{target: target, change: changing("a", "c")}.gives(t, "a (prod)*", "a (qa)*", "c* < [a (prod) a (qa)]", "c (qa)* < [a (qa)]")
	target["c/terragrunt.hcl"] = unit("b") // which is not listed
	request{target: target, change: changing("a", "c")}.gives(t, "a (prod)*", "a (qa)*", "c* < [a (prod) a (qa)]", "c (qa)* < [a (qa)]")
}

func TestACycleFailsThoseOnAndBehindIt(t *testing.T) {
	units := files{"a/terragrunt.hcl": unit("b"), "b/terragrunt.hcl": unit("a"), "c/terragrunt.hcl": unit("b")}
	r := request{target: listed("{dir: '*'}").with(units), change: changing("a", "c", "d")}
	r.gives(t, "a*!", "b*!", "c*!", "d*")
	says(t, r.projects(t)[2].Error, "a -> b -> a")
}

func TestDependingOnALaterGroupIsACycle(t *testing.T) {
	units := files{"a/terragrunt.hcl": unit("b"), "b/terragrunt.hcl": "", "c/terragrunt.hcl": unit("a")}
	target := listed("{dir: a}", "{dir: b, execution_order_group: 1}", "{dir: c, execution_order_group: 2}").with(units)
	r := request{target: target, change: changing("a", "b", "c")}
	r.gives(t, "a*!", "b*", "c*!")
	says(t, r.projects(t)[0].Error, "a -> b -> a")
}
