package authz

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

type files = map[string]string

const (
	header   = "package weft.authz\n"
	allowAll = header + `decision := {"allow": true, "rule": "first"}`
	anyone   = "rules: [{name: open, commands: all, anyone: true}]"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, dir string, content files) string {
	t.Helper()
	for name, text := range content {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func open(t testing.TB, content files) (*Engine, *strings.Builder) {
	t.Helper()
	var log strings.Builder
	engine, err := Open(write(t, t.TempDir(), content), slog.New(slog.NewTextHandler(&log, nil)))
	must(t, err)
	return engine, &log
}

func load(t testing.TB, content files) *Policy {
	t.Helper()
	engine, _ := open(t, content)
	return engine.Current()
}

func ask(command, dir string, groups ...string) Input {
	in := Input{Command: command, User: User{"author", groups}, Repo: "org/infra", MR: MR{Author: "author"}}
	if dir != "" {
		in.Project = Project{Dir: dir, Workspace: "default"}
	}
	return in
}

// expect holds a decision, as "allow RULE: REASON" or "deny RULE: REASON", against a regular expression.
func expect(t *testing.T, policy *Policy, in Input, want string) {
	t.Helper()
	d := policy.Decide(t.Context(), in)
	got := map[bool]string{true: "allow ", false: "deny "}[d.Allow] + d.Rule + ": " + d.Reason
	if !regexp.MustCompile("^" + want).MatchString(got) {
		t.Errorf("want %q, got %q", want, got)
	}
}

func TestAnythingButAWellFormedAllowDenies(t *testing.T) {
	for rego, want := range map[string]string{
		`decision := {"allow": true, "rule": "r"}`:                                 "allow r: $",
		`decision.allow := true`:                                                   "allow : $",
		`decision := {"allow": false}`:                                             "deny .*gives no reason",
		`decision := {"allow": true} if input.command == "plan"`:                   "deny .*undefined",
		`decision := {"allow": true} if input.plan.counts.destroy < 1`:             "deny .*undefined",
		`decision := {"allow": true} if not to_number(input.repo)`:                 `deny .*p.rego:2.*to_number`,
		`decision := {"allow": a} if some a in [true, false]`:                      "deny .*conflict_error",
		`decision := true`:                                                         "deny .*must be an object",
		`decision := {"allow": "true"}`:                                            "deny .*must be true or false",
		`decision := {"allow": true, "rule": 1}`:                                   "deny .*must be strings",
		`decision := {"allow": [input.mr.labels, input.user.groups] == [[], []]}`:  "allow",
		`decision := {"allow": false, "reason": sprintf("%9000s", [input.repo])} `: `deny :  {1000}\.\.\.$`,
	} {
		t.Run(rego, func(t *testing.T) {
			in := ask("apply", "a")
			in.Plan = &Plan{}
			expect(t, load(t, files{"p.rego": header + rego}), in, want)
		})
	}
}

func TestUncleanFolderNeverReachesTheRules(t *testing.T) {
	policy := load(t, files{"p.rego": allowAll})
	for _, dir := range []string{"dev/../prod", "./prod", "prod/", "/prod", "prod//a"} {
		expect(t, policy, ask("plan", dir), "deny .*not a clean path")
	}
	expect(t, policy, ask("plan", "."), "allow")
	expect(t, policy, ask("apply", ""), "deny .*needs a project")
}

func TestGroupsAreThoseThatTheRulesName(t *testing.T) {
	policy := load(t, files{
		"access.yaml": "rules: [{name: a, commands: all, groups: t/asks, approvals: {groups: t/approves}, destroy_approvals: {groups: [t/destroys, t/asks]}}]",
		"teams/a.yml": "all: [data]",
		"p.rego": header + `import data.weft.table
groups := data.teams.all
decision := table.decision if { not "kept-out" in input.user.groups; input.user.groups[_] == "equal"; "label" in input.mr.labels }`,
	})
	if want := []string{"data", "equal", "kept-out", "t/approves", "t/asks", "t/destroys"}; !slices.Equal(policy.Groups(), want) {
		t.Errorf("want %v, got %v", want, policy.Groups())
	}
}

func TestBrokenFolderStopsTheStart(t *testing.T) {
	for want, content := range map[string]files{
		"has neither":              {"p.rego": "package weft.auth\ndecision := {}"},
		"p.rego:2":                 {"p.rego": header + "decision := {", "access.yaml": anyone},
		"there is no access.yaml":  {"p.rego": header + "decision := data.weft.table.decision"},
		"two access tables":        {"access.yaml": anyone, "access.yml": anyone},
		"must be a set or list of": {"p.rego": allowAll + "\ngroups := 1"},
	} {
		if _, err := Open(write(t, t.TempDir(), content), slog.Default()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestFileThatDecidesNothingIsAnnounced(t *testing.T) {
	for want, rego := range map[string]string{"access.yaml is read as plain data": allowAll, "p.rego decides nothing": "package weft.auth\ndecision := {}"} {
		if _, log := open(t, files{"access.yaml": anyone, "p.rego": rego}); !strings.Contains(log.String(), want) {
			t.Errorf("want %q, got %q", want, log)
		}
	}
}

func TestBadEditKeepsTheLastGoodPolicy(t *testing.T) {
	engine, log := open(t, files{"p.rego": allowAll})
	settle := func(rule string, complaints int) {
		t.Helper()
		for range 4 {
			engine.poll()
		}
		expect(t, engine.Current(), ask("plan", "a"), "allow "+rule)
		if got := strings.Count(log.String(), "level=ERROR"); got != complaints {
			t.Errorf("want %d complaints, got:\n%s", complaints, log)
		}
	}
	write(t, engine.dir, files{"p.rego": header + `decision := {"allow": true, "rule": "half"}`})
	engine.poll()
	expect(t, engine.Current(), ask("plan", "a"), "allow first")
	write(t, engine.dir, files{"p.rego": header + "decision := {"})
	settle("first", 1)
	must(t, os.Remove(filepath.Join(engine.dir, "p.rego")))
	settle("first", 2)
	must(t, os.Remove(engine.dir))
	settle("first", 3)
	write(t, engine.dir, files{"access.yaml": anyone})
	settle("open", 3)
}

func TestWatchTakesAnEdit(t *testing.T) {
	t.Parallel()
	engine, _ := open(t, files{"p.rego": allowAll})
	before := engine.Current()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	go engine.Watch(ctx)
	write(t, engine.dir, files{"p.rego": strings.Replace(allowAll, "first", "again", 1)})
	for engine.Current() == before && ctx.Err() == nil {
		time.Sleep(20 * time.Millisecond)
	}
	expect(t, engine.Current(), ask("plan", "a"), "allow again")
	expect(t, before, ask("plan", "a"), "allow first")
}

func TestManualsExamplesWork(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/access.md")
	must(t, err)
	block := func(language string) string {
		return string(regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindSubmatch(manual)[1])
	}
	var in Input
	must(t, json.Unmarshal([]byte(block("json")), &in))
	policy := load(t, files{"access.yaml": block("yaml"), "p.rego": block("rego")})
	expect(t, policy, in, "deny hold")
	expect(t, load(t, files{"p.rego": header + `decision := {"allow": input == ` + block("json") + "}"}), in, "allow")
	in.MR.Labels = nil
	expect(t, policy, in, "deny production: .*needs 2 approvals")
	in.MR.Approvers = append(in.MR.Approvers, User{"auditor", []string{"org/security"}})
	expect(t, policy, in, "allow production")
}
