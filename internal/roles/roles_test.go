package roles_test

import (
	"cmp"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/terraweft/weft/internal/roles"
	"github.com/terraweft/weft/protocol"
)

const infra = "gitlab.example.com/platform/infra"

func parse(t testing.TB, file string) *roles.Config {
	t.Helper()
	config, err := roles.Parse("roles.yaml", []byte(file))
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func manualsExample(t *testing.T) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/roles.md")
	if err != nil {
		t.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(page), "```yaml\n")
	example, _, _ := strings.Cut(rest, "```")
	return example
}

// brief is the pool, then each name with its source.
func brief(p roles.Placement) string {
	words := []string{string(p.Pool)}
	for _, profile := range p.Access.Profiles {
		source := cmp.Or(profile.Role.VaultPath, profile.Role.FileProfile, profile.Role.ARN)
		words = append(words, profile.Name+"="+source[strings.LastIndex(source, "/")+1:])
	}
	for _, secret := range p.Access.Secrets {
		words = append(words, secret.Name+"="+cmp.Or(secret.WorkerEnv, secret.VaultField))
	}
	return strings.Join(words, " ")
}

func grants(t *testing.T, config *roles.Config, repo string, project protocol.Project, want string) {
	t.Helper()
	grant := config.For(repo, project)
	if got := brief(grant.Plan) + " | " + brief(grant.Apply); got != want {
		t.Errorf("%s %+v:\n got %s\nwant %s", repo, project, got, want)
	}
}

func TestManualsExampleGrantsWhatItSays(t *testing.T) {
	config := parse(t, manualsExample(t))
	const nothing = "default | default"
	for dir, want := range map[string]string{
		"live/dev":            "default default=dev dev=dev | default default=dev dev=dev",
		"live/prod/app":       "default network=plan prod=prod-plan | prod network=plan prod=prod-apply",
		"live/prod/network":   "default network=plan prod=prod-plan | prod network=apply prod=prod-apply",
		"live/prod/network/x": "default network=plan prod=prod-plan | prod network=plan prod=prod-apply",
		"live/qa/monitoring":  "default DD_APP_KEY=read_key TF_VAR_pager_key=PAGER_KEY | default DD_APP_KEY=write_key TF_VAR_pager_key=PAGER_KEY",

		".": nothing, "live/production": nothing, "live/Prod/app": nothing, "live/prod/../qa": nothing, "x/live/prod": nothing,
	} {
		grants(t, config, strings.ToUpper(infra), protocol.Project{Dir: dir, Name: "live/prod/network"}, want)
	}
	grants(t, config, infra+"-fork", protocol.Project{Dir: "live/prod/app"}, nothing)
	grants(t, nil, infra, protocol.Project{Dir: "live/prod/app"}, nothing)

	want := []protocol.Profile{
		{Name: "network", Region: "us-east-1", Role: protocol.Role{ARN: "arn:aws:iam::222222222222:role/apply", ExternalID: "weft"}},
		{Name: "prod", Region: "eu-west-1", Role: protocol.Role{VaultPath: "aws/sts/prod-apply"}},
	}
	if got := config.For(infra, protocol.Project{Dir: "live/prod/network"}).Apply.Access.Profiles; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	if got := fmt.Sprint(config.Pools(), config.Sources()); got != "[default prod] {true true [PAGER_KEY]}" {
		t.Error(got)
	}
}

func TestHookGetsSecretsByRepositoryPhaseAndDescription(t *testing.T) {
	config := parse(t, manualsExample(t))
	for hook, want := range map[[3]string]int{
		{infra, "pre", "Generate the config"}: 1, {infra, "post", "Generate the config"}: 0,
		{infra, "pre", "Lint"}: 0, {infra, "pre", ""}: 0, {"h/other", "pre", "Generate the config"}: 0,
	} {
		if got := config.HookSecrets(hook[0], hook[1], hook[2]); len(got) != want {
			t.Errorf("%q gets %v", hook, got)
		}
	}
}

func TestLaterRuleWins(t *testing.T) {
	config := parse(t, `
repos: "**"
profiles:
  a: &a {plan: {file: a-plan}, apply: {file: a-apply}}
  b: {<<: *a, apply: {file: b-apply}}
rules:
  - {dirs: "**", profiles: a as default, pool: wide, secrets: {TF_VAR_x: {env: WIDE}}}
  - {dirs: ./app/, workspaces: "prod-*", profiles: b as default, pool: narrow, plan_secrets: {TF_VAR_x: {env: NARROW}}}
  - {dirs: "**", state_access: a as default}
`)
	wide := "wide default=a-plan TF_VAR_x=WIDE | wide default=a-apply TF_VAR_x=WIDE"
	grants(t, config, infra, protocol.Project{Dir: ".", Workspace: "prod-eu"}, wide)
	grants(t, config, infra, protocol.Project{Dir: "app", Workspace: "dev"}, wide)
	grants(t, config, infra, protocol.Project{Dir: "app", Workspace: "prod-eu"}, "narrow default=a-plan TF_VAR_x=NARROW | narrow default=b-apply")
}

func TestFileAsAnEditorSavesItReadsTheSame(t *testing.T) {
	clean := manualsExample(t)
	saved := "\ufeff---\r\n" + strings.ReplaceAll(clean, "\n", " \r\n") + "---\r\n"
	if !reflect.DeepEqual(parse(t, saved), parse(t, clean)) {
		t.Error("a BOM, CRLF or document marks changed the rules")
	}
}

func TestMistakes(t *testing.T) {
	rule := func(keys string) string {
		return "repos: h/r\nprofiles: {prod: {role: {file: p}}, ro: {plan: {file: p}}}\nrules:\n- {dirs: a, " + keys + "}"
	}
	role := func(keys string) string { return "profiles: {p: {role: {" + keys + "}}}" }
	for file, want := range map[string]string{
		rule("profile: prod"):                             `:4:13: "profile" is not a key of a rule; did you mean "profiles"?`,
		rule("name: prod"):                                `"name" is not a key`,
		rule("profiles: prd"):                             `:4:13: profile "prd" is not defined; did you mean "prod"?`,
		rule("profiles: ro"):                              "has no apply role",
		rule("profiles: [prod, prod]"):                    "twice",
		rule("profiles: 'prod as a]b'"):                   "AWS config file",
		rule("profiles: {a: b}"):                          "profiles: expected a list",
		rule("workspaces: []"):                            "is empty",
		rule("workspaces: "):                              "a value is missing",
		rule("pool: a.b"):                                 "ASCII letters",
		rule("dirs: b"):                                   "already set on line 4",
		rule("apply_secrets: {TF_VAR_x: {env: X}}"):       "frozen into the plan",
		rule("secrets: {PATH: {env: X}}"):                 "set-up",
		rule("secrets: {TF_CLI_ARGS_plan: {env: X}}"):     "set-up",
		rule("secrets: {AWS_CONFIG_FILE: {env: X}}"):      "set-up",
		rule("secrets: {X: {env: WEFT_GIT_TOKEN}}"):       "worker's own",
		rule("secrets: {X: {vault: secret/x}}"):           "vault and field",
		rule("secrets: {X: {vault: a/../sys, field: f}}"): "path in Vault",

		rule("secrets: {X: {env: A}}, plan_secrets: {X: {env: B}}"): "keep one",

		role("file: a, vault: a/b"):                "used as it is",
		role("vault: a/b, external_id: id"):        "assumes itself",
		role("arn: prod"):                          "not a role's ARN",
		role("session_tags: maybe"):                "true or false",
		`profiles: {"a]\n[b": {role: {file: p}}}`:  "invisible",
		"rules: [{dirs: a}]":                       "needs repos",
		"rules: [{repos: h/r}]":                    "needs dirs",
		"rules: [{repos: 'https://h/r', dirs: a}]": "no scheme",
		"rules: [{repos: h/r, dirs: ../a}]":        "repository's root",
		"rules: [{repos: h/r, dirs: 'a, b'}]":      "as a list",
		"rules:\n- dirs: !prod":                    "for a tag",
		"rules:\n- dirs: **":                       "not valid YAML",
		"version: 2":                               "reads version 1",
		"# nothing":                                "is empty",
		"rules: []\n---\nrules: []":                "second YAML document",
		"rules: &a [*a]":                           "its own alias",

		strings.Repeat(" ", roles.MaxBytes+1):                                                  "larger than",
		"rules: [" + strings.Repeat("a,", 10_001) + "]":                                        "more than 10000",
		"a: &a [" + strings.Repeat("x,", 1000) + "]\nb: [" + strings.Repeat("*a,", 1000) + "]": "aliases filled in",
	} {
		if _, err := roles.Parse("roles.yaml", []byte(file)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.120q: got %v, want %s", file, err, want)
		}
	}
}

func TestAllMistakesComeAtOnceInOrder(t *testing.T) {
	_, err := roles.Parse("f", []byte("regoin: x\nrules:\n- repos: h/r\n  dirs: /a\n  pol: x\n  profiles: p\n"))
	var places []string
	for line := range strings.Lines(fmt.Sprint(err)) {
		places = append(places, strings.Fields(line)[0])
	}
	if fmt.Sprint(places) != "[f:1:1: f:4:3: f:5:3: f:6:3:]" {
		t.Error(err)
	}
}

func BenchmarkNineHundredProjectsWithARuleEach(b *testing.B) {
	var file strings.Builder
	file.WriteString("repos: " + infra + "\nprofiles: {p: {role: {file: p}}}\nrules:\n")
	for i := range 900 {
		fmt.Fprintf(&file, "- {dirs: live/%d/**, profiles: p}\n", i)
	}
	for b.Loop() {
		config := parse(b, file.String())
		for i := range 900 {
			config.For(infra, protocol.Project{Dir: fmt.Sprintf("live/%d/app", i)})
		}
	}
}
