package e2e

import (
	"fmt"
	"testing"
)

// noPublic is Rego v0, as most of conftest's rules are.
const noPublic = `package main

deny[msg] {
	change := input.resource_changes[_]
	startswith(change.change.after.input, "public")
	msg := sprintf("%s is %s", [change.address, change.change.after.input])
}
`

const policySets = `
policies:
  policy_sets:
  - {name: exposure, source: local, path: %s, owners: {teams: [org/sre]}}
`

func TestPlanThatFailsAPolicyNeedsAnOwner(t *testing.T) {
	t.Parallel()
	repos := yamlFile(t, fmt.Sprintf(policySets, newFile(t, "exposure.rego", noPublic)))
	w := withServer(t, setup{flags: []string{"--repo-config=" + repos, "--enable-policy-checks"}})
	w.addOperator()
	m := w.open(files{"site/main.tf": w.project("site", "public-read"), "db/main.tf": w.project("db", "private")})
	m.reaches("weft/policy_check", failed)
	m.shows("**The policy set `exposure` fails** for `site`", "terraform_data.main is public-read", "All policies pass for `db`")
	w.has(m.ask("weft approve_policies"), "You have no say")
	w.has(m.ask("weft apply"), "✅ Applied", "Blocked by policy")
	w.ran(apply, "db")

	w.has(m.askAs(operator, "weft approve_policies"), "Recorded your approval")
	m.reaches("weft/policy_check", success)

	// The approval was for other failures.
	m.push(files{"site/main.tf": w.project("site", "public-write")})
	m.reaches("weft/policy_check", failed)
	m.shows("terraform_data.main is public-write")
	w.has(m.ask("weft apply -d site"), "Blocked by policy")
	m.askAs(reviewer, "weft approve_policies")
	m.apply()
	w.ran(apply, "db", "site")
	m.audited("site",
		"decision author apply: denied ()",
		"approval operator approve_policies: approved exposure ()",
		"decision author apply: denied ()",
		"approval reviewer approve_policies: approved exposure ()",
		"start author apply: started ()",
		"outcome author apply: succeeded ()")
	w.lacks(w.Logs(), "resource_changes")
}
