package repoconfig

import (
	"testing"

	"github.com/terraweft/weft/protocol"
)

const (
	infra = "gitlab.example.com/platform/infra"
	other = "gitlab.example.com/platform/other"
)

func mustServer(t testing.TB, text string) *Server {
	t.Helper()
	server, err := ParseServer("r.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return server
}

func TestWithNeitherFileTheDefaultsHold(t *testing.T) {
	rules := (*Server)(nil).Rules(infra, "main")
	if !rules.Serves || rules.ConfigFile != "atlantis.yaml" || rules.Check(nil) != nil || rules.PreHooks("plan") != nil {
		t.Errorf("got %+v", rules)
	}
	equal(t, rules.Project(nil, 0), Settings{Workflow: builtInWorkflow(), Locking: LockOnPlan, Autoplan: true})
}

func TestTheLastEntryThatSetsAKeyWins(t *testing.T) {
	server := mustServer(t, sample(t, "repos.yaml"))
	wantProblems(t, Problems(server.Notices), "r.yaml:39:1: metrics has no effect")

	rules := server.Rules(infra, "main")
	equal(t, rules.ConfigFile, "ci/atlantis.yaml")
	equal(t, rules.Autodiscover.Mode, protocol.DiscoverDisabled)
	equal(t, []bool{rules.Serves, server.Rules(infra, "dev").Serves}, []bool{true, false})
	equal(t, rules.Project(nil, 0), Settings{Workflow: server.workflows["strict"], Locking: LockOnApply, Autoplan: true, DeleteSourceBranch: true, PolicyCheck: new(false)})
	equal(t, server.Rules(other, "main").Project(nil, 0),
		Settings{Workflow: server.workflows["default"], Locking: LockOnPlan, Autoplan: true, SilencePlan: true, PolicyCheck: new(false)})
}

func TestHooksAddUpAndMatchWholeCommands(t *testing.T) {
	server := mustServer(t, sample(t, "repos.yaml"))
	generate := protocol.Hook{Script: protocol.Script{Command: "./generate.sh"}, Description: "Pre workflow hook #0"}
	state := protocol.Hook{Script: protocol.Script{Command: "./state.sh"}, Description: "Back up the state"}
	lint := protocol.Hook{Script: protocol.Script{Command: "./lint.sh"}, Description: "Pre workflow hook #2"}
	for command, want := range map[string][]protocol.Hook{
		"plan": {generate, lint}, "apply": {generate},
		"import": {generate, state}, "state": {generate, state}, "state_rm": {generate, state}, "state rm": {generate, state},
	} {
		equal(t, server.Rules(infra, "main").PreHooks(command), want)
	}
	equal(t, server.Rules(infra, "main").PostHooks("apply"), []protocol.Hook{
		{Script: protocol.Script{Command: "./notify.sh", Shell: "bash", ShellArgs: []string{"-e", "-c"}}, Description: "Post workflow hook #0"},
	})
	equal(t, server.Rules(infra, "dev").PostHooks("apply"), nil)
}

func TestARepositoryGetsOnlyWhatTheServerAllows(t *testing.T) {
	server := mustServer(t, sample(t, "repos.yaml"))
	repo := mustRepo(t, `version: 3
delete_source_branch_on_merge: true
repo_locks: {mode: disabled}
projects:
- {dir: a, workflow: quick, repo_locks: {mode: on_plan}}
- {dir: b, workflow: strict}
- {dir: c, workflow: default, branch: /release/}
- {dir: d, workflow: quik, branch: /release/, repo_locking: false}
workflows:
  strict: {plan: {steps: [{run: own}]}}
`)
	chosen := func(rules Rules) (commands []string) {
		for entry := range 6 {
			commands = append(commands, rules.Project(repo, entry).Workflow.Plan[0].Script.Command)
		}
		return commands
	}

	rules := server.Rules(infra, "main")
	wantProblems(t, rules.Check(repo))
	equal(t, chosen(rules), []string{"strict", "quick", "own", "strict", "strict", "strict"})
	equal(t, []LockMode{rules.Project(repo, 1).Locking, rules.Project(repo, 2).Locking}, []LockMode{LockOnPlan, LockDisabled})
	wantProblems(t, server.Rules(infra, "release").Check(repo), ":7:…allowed_workflows", `:8:…did you mean "quick"?`, ":8:…may not set repo_locking")

	rules = server.Rules(other, "main")
	wantProblems(t, rules.Check(repo), ":2:1:…may not set delete_source_branch_on_merge", ":9:1:…allow_custom_workflows")
	equal(t, chosen(rules)[2], "strict")
	equal(t, rules.Project(repo, 1).DeleteSourceBranch, false)
}

func TestARepositorysDefaultWorkflowDoesNotReplaceTheServers(t *testing.T) {
	rules := mustServer(t, "repos: [{id: /.*/, allow_custom_workflows: true}]").Rules(infra, "main")
	repo := mustRepo(t, "version: 3\nprojects: [{dir: a}]\nworkflows: {default: {plan: {steps: []}}}")
	equal(t, rules.Project(repo, 1).Workflow, builtInWorkflow())
	wantProblems(t, Problems(repo.Notices), ":3:1:…no effect")
}

func TestServerMayBeJSON(t *testing.T) {
	server := mustServer(t, "\t{\n\t\"repos\":[{\"id\":\"\\/.*\\/\",\"pre_workflow_hooks\":[{\"run\":\"echo \\ud83d\\ude00\\t\\\\\"}]}],\n\t\"policies\":null}")
	equal(t, server.Rules(infra, "main").PreHooks("plan")[0].Command, "echo 😀\t\\")
	_, err := ParseServer("r.json", []byte("{\n\t\"repo\": []\n}"))
	wantProblems(t, err, `r.json:2:…"repos"`)
}

func TestServerMistakesAreAllReported(t *testing.T) {
	_, err := ParseServer("r.yaml", []byte(`repos:
- id: /(/
  workflow: nope
  allowed_overrides: [workflows]
  repo_config_file: ../x.yaml
  plan_requirements: [mergable]
  custom_policy_check: maybe
  pre_workflow_hooks:
  - {run: a, commands: aply}
  - description: b
- branch: /main/
team_authz: {args: [a]}
policies: {policy_sets: []}
`))
	wantProblems(t, err, ":2:…regular expression", ":3:…not defined", `:4:…"workflow"?`, ":5:…leaves", `:6:…"mergeable"?`, ":7:…true or false",
		`:9:…"apply"?`, `:10:…needs "run"`, `:11:…needs "id"`, `:12:…needs "command"`)
}

func TestAnIDThatCannotMatchIsAnnounced(t *testing.T) {
	server := mustServer(t, "repos:\n- id: https://example.com/a/b\n- id: example.com/a/*\n- id: example.com/a/b")
	wantProblems(t, Problems(server.Notices), ":2:…matches no repository", ":3:…matches no repository")
}

func TestReviewHoldsAFaultyFileAgainstTheRules(t *testing.T) {
	repo := &File{"a.yaml", []byte("version: 3\nprojects:\n- {dir: a, names: a}\n- {dir: a, workflow: default}\n")}
	mistakes, _ := Review(&File{"r.yaml", []byte("repos: []")}, repo, "", "")
	wantProblems(t, mistakes, `:3:…"name"?`, ":4:…also on line 3", ":4:…may not set workflow")

	mistakes, _ = Review(&File{"r.yaml", []byte("repos: [{id: " + infra + ", allowed_overrides: [workflow]}]")}, repo, "", "")
	wantProblems(t, mistakes, `:3:…"name"?`, ":4:…also on line 3")

	_, notices := Review(&File{"r.yaml", []byte("repos: [{id: /a/}, {id: /b/}]")}, repo, "", "")
	wantProblems(t, Problems(notices), "--repo-id")
}
