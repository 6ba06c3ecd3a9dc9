package repoconfig

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/terraweft/weft/protocol"
)

func sample(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func mustRepo(t testing.TB, text string) *Repo {
	t.Helper()
	repo, err := ParseRepo("a.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return repo
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Project{}), cmpopts.IgnoreFields(Project{}, "Branch")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// wantProblems checks the mistakes in order, each against a pattern whose parts are joined by "…".
func wantProblems(t *testing.T, err error, patterns ...string) {
	t.Helper()
	problems, _ := errors.AsType[Problems](err)
	if len(problems) != len(patterns) {
		t.Fatalf("want %q, got:\n%v", patterns, err)
	}
	for i, pattern := range patterns {
		for part := range strings.SplitSeq(pattern, "…") {
			if !strings.Contains(problems[i].String(), part) {
				t.Errorf("%q lacks %q", problems[i], part)
			}
		}
	}
}

func TestRepoIsReadHoweverItWasSaved(t *testing.T) {
	text := sample(t, "atlantis.yaml")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"plain": text, "BOM": "\ufeff" + text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "UTF-16": utf16, "last ---": text + "---\n",
	} {
		t.Run(name, func(t *testing.T) {
			repo := mustRepo(t, text)
			equal(t, repo.Projects, []Project{
				{Line: 10, Name: "net", Dir: "infra/net", Workspace: "default", Version: "1.10", Autoplan: true,
					WhenModified: []string{"*.tf", "!docs/**", "../modules/**/*.tf"}},
				{Line: 16, Name: "dev/app", Dir: "infra/net", Workspace: "dev", Version: "v1.5.7", Distribution: protocol.OpenTofu,
					WhenModified: []string{}, Group: 2, DependsOn: []string{"net"}},
				{Line: 27, Dir: "teams/*", Workspace: "default", Autoplan: true},
			})
			equal(t, []bool{repo.Projects[1].OnBranch("main"), repo.Projects[1].OnBranch("dev")}, []bool{true, false})
			equal(t, []*bool{repo.Automerge, repo.ParallelPlan, repo.ParallelApply}, []*bool{new(true), new(false), nil})
			equal(t, repo.Autodiscover, protocol.Autodiscover{Mode: protocol.DiscoverEnabled, IgnorePaths: []string{"sandbox/**"}})
			equal(t, repo.RegexpPrefixes, []string{"dev/"})
			wantProblems(t, Problems(repo.Notices), "a.yaml:4:1: abort_on_execution_order_fail has no effect")

			want := builtInWorkflow()
			want.Apply = []protocol.Step{}
			want.Plan = []protocol.Step{
				{Kind: "env", Name: "ACCOUNT", Value: "007"},
				{Kind: "env", Name: "WHO", Script: protocol.Script{Command: "whoami", Shell: "bash", ShellArgs: []string{"-e", "-c"}}},
				{Kind: "multienv", Script: protocol.Script{Command: "./vars.sh"}},
				{Kind: "multienv", Script: protocol.Script{Command: "./secrets.sh"}, Output: []protocol.OutputMode{"hide"}},
				{Kind: "init"},
				{Kind: "plan", ExtraArgs: []string{"-parallelism", "20"}},
				{Kind: "run", Script: protocol.Script{Command: "echo \"Zoë's plan\"\necho done\n"}},
				{Kind: "run", Script: protocol.Script{Command: "./cost.sh", ShellArgs: []string{"-eu", "-c"}},
					Output: []protocol.OutputMode{"markdown", "strip_refreshing"}, Filters: []string{`(key=)\w+`}},
			}
			equal(t, repo.workflows["own"], want)
		})
	}
}

func TestAnEmptyListOfProjectsDiffersFromNone(t *testing.T) {
	for rest, want := range map[string]bool{"": false, "projects: []": true, "projects:": true} {
		equal(t, mustRepo(t, "version: 3\n"+rest).ListsProjects, want)
	}
}

func TestTheFirstOfSeveralMergedMappingsWins(t *testing.T) {
	repo := mustRepo(t, "version: 3\nprojects:\n- &a {dir: a}\n- &b {dir: b, workspace: w}\n- <<: [*a, *b]\n")
	equal(t, repo.Projects[2], Project{Line: 5, Dir: "a", Workspace: "w", Autoplan: true})
}

func TestVersion2SplitsAndRejoinsCommands(t *testing.T) {
	repo := mustRepo(t, "workflows: {w: {plan: {steps: [{run: \"echo 'a  b'   c\"}]}}}\nversion: 2")
	equal(t, repo.workflows["w"].Plan[0].Script.Command, "echo a  b c")
}

func TestEveryMistakeIsReportedOnceAndInOrder(t *testing.T) {
	_, err := ParseRepo("a.yaml", []byte(`version: 4
projects:
- &a {dir: a, worksapce: x}
- *a
- name: b
automerge: maybe
`))
	wantProblems(t, err, "a.yaml:1:1: version", `:3:15: "worksapce"…did you mean "workspace"?`, `:5:3: a project needs "dir"`, ":6:1: automerge")
}

func TestMistakesNameTheirCause(t *testing.T) {
	project := func(keys string) string { return "version: 3\nprojects:\n- {" + keys + "}\n" }
	steps := func(stage, steps string) string {
		return "version: 3\nworkflows:\n  w:\n    " + stage + ":\n      steps: [" + steps + "]\n"
	}
	pattern := func(item string) string {
		return "version: 3\nprojects:\n- dir: a\n  autoplan:\n    when_modified:\n    - " + item + "\n"
	}
	for text, want := range map[string]string{
		"":                                  "version: 3",
		"```yaml\nversion: 3\n```":          ":1:…code fence",
		"version:\u00a03\nprojects: []":     ":1:…no-break",
		"- a":                               "found a list",
		"version: 3\nversion: 3":            ":2:1:…already set on line 1",
		"version: 3\n---\nprojects: []":     ":2:…second YAML document",
		"version: 3\nprojects:\n\t- dir: a": ":3:…tab",
		"version: 3\nprojects:\n- dir: a\n\tname: b": ":4:…tab",
		"version: 3\n<<<<<<< HEAD\na: b\n=======\n":  ":2:…merge conflict",
		"version: 3\n# caf\xe9 x\n":                  "UTF-8",
		"version: 3\nprojects:\n  dir: a":            `start each item with "- "`,
		"version: 3\nprojects:\n-\n":                 "empty item",
		"version: 3\nprojects: *none":                ":2:…no anchor &none",

		pattern("*.tf"):            ":6:…in quotes",
		pattern("!docs/a.md"):      ":6:…in quotes",
		pattern(`"[a"`):            "brackets",
		pattern(`..\modules\*.tf`): "backslash",

		project("dir: a/../../b"):                        "leaves the repository",
		project(`dir: 'a\b'`):                            "backslash",
		project(`dir: ""`):                               "is empty",
		project(`dir: "a/[b"`):                           "brackets",
		project(`dir: "a/*", name: a`):                   "cannot have a name",
		project("dir: a, name:b"):                        "space after the colon",
		project("dir: a, name: a b"):                     "only ASCII letters",
		project("dir: a, workspace: ../x"):               "workspace",
		project("dir: a, workspace: -x"):                 "cannot start",
		project("dir: a, branch: main"):                  "between slashes",
		project("dir: a, branch: /"):                     "between slashes",
		project(`dir: a, branch: "/(?!x)/"`):             "Go's syntax",
		project(`dir: a, terraform_version: "~> 1.5"`):   "exact version",
		project("dir: a, terraform_distribution: tofu"):  `"opentofu"`,
		project("dir: a, execution_order_group: 1.5"):    "whole number",
		project("dir: a, name: net, depends_on: [nett]"): `did you mean "net"?`,

		steps("plan", "terraform plan"):                                   `put "run: " before it`,
		steps("plan", "inti"):                                             `"init"`,
		steps("plan", "run"):                                              `needs "command"`,
		steps("plan", "apply"):                                            "cannot run in the plan stage",
		steps("apply", "plan, apply"):                                     "the plan that was shown",
		steps("plan", "{plan: , extra_args: [a]}"):                        `indent "extra_args" under "plan"`,
		steps("plan", "{env: {name: A}}"):                                 `needs "value" or "command"`,
		steps("plan", "{env: {name: A, value: b, command: c}}"):           "has both",
		steps("plan", "{multienv: {command: a, output: markdown}}"):       `choose from "show", "hide"`,
		steps("plan", "{run: {command: a, output: [{filter_regex: (}]}}"): "missing closing )",
	} {
		t.Run(want, func(t *testing.T) {
			_, err := ParseRepo("a.yaml", []byte(text))
			wantProblems(t, err, want)
		})
	}
}

func TestProjectsMustDifferOnTheirBranch(t *testing.T) {
	repo := mustRepo(t, `version: 3
projects:
- {name: a, dir: a, branch: /main/}
- {name: a, dir: a, branch: /dev/}
- {dir: b}
- {dir: ./b, branch: /old/}
- {dir: b, name: named}
`)
	wantProblems(t, repo.CheckUnique("main"))
	wantProblems(t, repo.CheckUnique("main-dev"), ":4:3:…also on line 3")
	wantProblems(t, repo.CheckUnique("old"), ":6:3:…also on line 5")
	wantProblems(t, repo.CheckUnique(""), ":6:3:…also on line 5")
}

func TestInputPastALimitIsRefused(t *testing.T) {
	var laughs, repeats strings.Builder
	laughs.WriteString("a0: &a0 [x, x]\n")
	repeats.WriteString("version: 3\nprojects:\n")
	for i := range 30 {
		fmt.Fprintf(&laughs, "a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
		fmt.Fprintf(&repeats, "- {dir: a, branch: '/%d%s/'}\n", i, strings.Repeat("a{1000}", 40))
	}
	for name, c := range map[string]struct{ text, want string }{
		"size":      {strings.Repeat("#", MaxBytes+1), "larger than 16 MiB"},
		"values":    {"[" + strings.Repeat("a,", limits.Values) + "]", "more than 1000000 keys and values"},
		"items":     {"[" + strings.Repeat("a,", limits.Items+1) + "]", "more than 100000 items"},
		"depth":     {strings.Repeat("[", 100) + strings.Repeat("]", 100), "64 levels"},
		"abyss":     {strings.Repeat("[", 100_000), "64 levels"},
		"own alias": {"a: &a {<<: *a}", "its own alias"},
		"aliases":   {laughs.String(), "aliases filled in"},
		"long text": {"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 40) + "]", "aliases filled in"},
		"regexps":   {repeats.String(), "too large together"},
		"stage":     {"version: 3\nworkflows: {w: {plan: {steps: [{run: " + strings.Repeat("x", maxStageBytes) + "}]}}}", "256 KiB"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := ParseRepo("a.yaml", []byte(c.text))
			wantProblems(t, err, c.want)
		})
	}
}

func TestAnErrorOfManyMistakesFitsInAComment(t *testing.T) {
	_, err := ParseRepo("a.yaml", []byte("version: 3\nprojects:\n"+strings.Repeat("- dir: ../"+strings.Repeat("x", 200)+"\n", 2000)))
	if text := fmt.Sprint(err); len(text) > 10_000 || !strings.Contains(text, "only the first 1000") || !strings.Contains(text, "951 more") {
		t.Errorf("got %d bytes: %.2000s", len(text), text)
	}
}

// generated is a file such as config generators write.
func generated(projects int) string {
	var text strings.Builder
	text.WriteString("version: 3\nprojects:\n")
	for i := range projects {
		fmt.Fprintf(&text, "- name: p%d\n  dir: accounts/p%[1]d\n  workspace: default\n  depends_on: [p%d]\n  autoplan:\n    enabled: true\n    when_modified:\n", i, i/2)
		for module := range 15 {
			fmt.Fprintf(&text, "    - ../../modules/module-%d/*.tf*\n", module)
		}
	}
	return text.String()
}

func TestTenThousandGeneratedProjectsFit(t *testing.T) {
	repo := mustRepo(t, generated(10_000))
	equal(t, len(repo.Projects), 10_000)
	wantProblems(t, repo.CheckUnique("main"))
}

func BenchmarkParseRepo(b *testing.B) {
	for _, projects := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(projects), func(b *testing.B) {
			text := generated(projects)
			b.ReportAllocs()
			for b.Loop() {
				mustRepo(b, text)
			}
		})
	}
}
