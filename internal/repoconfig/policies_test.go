package repoconfig

import (
	"strings"
	"testing"
)

func TestAnEntryNeverDropsARequirementByAccident(t *testing.T) {
	for later, want := range map[string][]Requirement{
		"policy_check: true":                           {Approved, Mergeable},
		"apply_requirements: []":                       {Approved, Mergeable},
		"apply_requirements: [Undiverged, undiverged]": {Undiverged},
		"apply_requirements: [policies_passed]":        nil,
	} {
		server := mustServer(t, "repos:\n- {id: /.*/, apply_requirements: [mergeable, approved]}\n- {id: /infra/, "+later+"}")
		equal(t, server.Rules(infra, "main").Project(nil, 0).ApplyRequirements, want)
		equal(t, len(server.Notices) > 0, strings.HasSuffix(later, "[]"))
		equal(t, server.HasApplyRequirement(), true)
	}
	equal(t, mustServer(t, "repos: [{id: /.*/, plan_requirements: [approved], apply_requirements: [policies_passed]}]").HasApplyRequirement(), false)
	equal(t, (*Server)(nil).HasApplyRequirement(), false)
}

func TestARepositoryChangesAGuardOnlyIfAllowed(t *testing.T) {
	server := mustServer(t, `repos:
- {id: /.*/, plan_requirements: [undiverged], apply_requirements: [approved], import_requirements: [mergeable], policy_check: true}
- {id: /other/, allowed_overrides: [apply_requirements, policy_check, custom_policy_check]}`)
	repo := mustRepo(t, `version: 3
policies: {owners: {users: [author]}}
projects:
- dir: a
  plan_requirements: [undiverged]
  apply_requirements: []
  policy_check: false
  custom_policy_check: true`)
	wantProblems(t, Problems(repo.Notices), ":2:1: policies has no effect")
	want := Settings{
		Workflow: builtInWorkflow(), Locking: LockOnPlan, Autoplan: true, PolicyCheck: new(true),
		PlanRequirements: []Requirement{Undiverged}, ApplyRequirements: []Requirement{Approved}, ImportRequirements: []Requirement{Mergeable},
	}
	rules := server.Rules(infra, "main")
	wantProblems(t, rules.Check(repo), "may not set apply_requirements", "may not set policy_check", "may not set custom_policy_check")
	equal(t, rules.Project(repo, 1), want)

	rules = server.Rules(other, "main")
	wantProblems(t, rules.Check(repo))
	want.ApplyRequirements, want.PolicyCheck, want.CustomPolicyCheck = nil, new(false), true
	equal(t, rules.Project(repo, 1), want)
}

func TestAnotherWorkflowKeepsTheAssignedOnesChecks(t *testing.T) {
	const workflows = `
workflows:
  strict: {policy_check: {steps: [{policy_check: {extra_args: [-n prod]}}, {run: scan}]}}
  script: {policy_check: {steps: [{run: scan}]}}
  team: {policy_check: {steps: [{policy_check: {extra_args: [-n, team]}}]}}
  none: {policy_check: {steps: []}}`
	const own = `
workflows:
  empty: {policy_check: {steps: []}}
  plain: {}
  lax: {policy_check: {steps: [{policy_check: {extra_args: [-n, lax]}}, {run: echo}]}}`
	for _, c := range []struct{ assigned, custom, asked, want string }{
		{"strict", "no", "empty", "policy_check -n prod; run scan"},
		{"strict", "no", "none", "policy_check -n prod; run scan"},
		{"strict", "no", "lax", "policy_check -n prod; run scan; policy_check -n lax; run echo"},
		{"strict", "no", "team", "run scan; policy_check -n team"},
		{"none", "no", "lax", "policy_check; policy_check -n lax; run echo"},
		{"default", "no", "plain", "show; policy_check"},
		{"default", "yes", "lax", "show; policy_check; policy_check -n lax; run echo"},
		{"default", "yes", "script", "run scan"},
		{"script", "yes", "plain", "run scan"},
		{"script", "yes", "none", "run scan"},
	} {
		server := mustServer(t, "repos: [{id: /.*/, allowed_overrides: [workflow], allow_custom_workflows: true, workflow: "+c.assigned+", custom_policy_check: "+c.custom+"}]"+workflows)
		repo := mustRepo(t, "version: 3\nprojects: [{dir: a, workflow: "+c.asked+"}]"+own)
		var steps []string
		for _, step := range server.Rules(infra, "main").Project(repo, 1).Workflow.PolicyCheck {
			steps = append(steps, strings.TrimSpace(string(step.Kind)+" "+strings.Join(step.ExtraArgs, " ")+step.Script.Command))
		}
		if got := strings.Join(steps, "; "); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
	_, err := ParseRepo("a.yaml", []byte(`{version: 3, workflows: {w: {policy_check: {steps: [{policy_check: {extra_args: ["-n a '--data' /etc"]}}]}}}}`))
	wantProblems(t, err, "only the server's workflows")
}

func TestASetInheritsFromTheTopLevel(t *testing.T) {
	server := mustServer(t, `policies:
  policy_sets:
  - {name: a, path: /a, source: local}
  - {name: b, path: /b, owners: {teams: ["@dba"], users: [b]}, approve_count: 3, sticky_policy_approvals: no, prevent_self_approve: yes}
  owners: {users: [reviewer]}
  approve_count: 2
  sticky_policy_approvals: true
  conftest_version: v0.46.0
  policy_item_regex: .+
team_authz: {command: ./check.sh, args: [a]}`)
	top := Approval{Users: []string{"reviewer"}, Count: 2, Sticky: true}
	equal(t, server.PlanPolicies(), Policies{Approval: top, RegoV0: true, Sets: []PolicySet{
		{"a", "/a", top}, {"b", "/b", Approval{Users: []string{"reviewer", "b"}, Teams: []string{"dba"}, Count: 3, NotByAuthor: true}},
	}})
	equal(t, server.TeamCheck(), &TeamAuthz{"./check.sh", []string{"a"}})
	wantProblems(t, Problems(server.Notices), ":8:…conftest_version only", ":9:…no effect")

	_, err := ParseServer("r.yaml", []byte("policies:\n  policy_sets:\n  - {name: a, path: /a, source: github}\n  - {name: a}"))
	wantProblems(t, err, `:3:…write "local"`, `:4:…needs "path"`, ":4:…also on line 3")
}
