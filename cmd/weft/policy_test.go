package main

import (
	"io"
	"os"
	"regexp"
	"strings"
	"testing"
)

func askPolicy(args, stdin string) (stdout, stderr string, code int) {
	var out, errs strings.Builder
	command := newPolicyCommand()
	command.SetOut(&out)
	command.SetErr(io.Discard)
	command.SetIn(strings.NewReader(stdin))
	command.SetArgs(strings.Fields(args))
	command.SilenceUsage = true
	if err := command.Execute(); err != nil {
		code = report(&errs, "weft policy eval", err)
	}
	return out.String(), errs.String(), code
}

func TestPolicyEval(t *testing.T) {
	const (
		plan  = `{"command": "plan", "user": {"username": "author"}, "project": {"dir": "a"}}`
		apply = "--command apply --user author --groups org/sre --approver reviewer=org/other,org/sre "
	)
	for name, c := range map[string]struct {
		args, stdin string
		code        int
		want        string
	}{
		"allowed":          {apply + "--dir ./prod/vpc/ --add 1", "", 0, "Allowed by rule production"},
		"unknown counts":   {apply + "--dir prod/vpc", "", 1, "not known what this plan destroys"},
		"replacement":      {apply + "--dir sandbox/../prod --replace 1", "", 1, "needs 2 approvals"},
		"own approval":     {apply + "--dir a --author reviewer", "", 1, "and has 0"},
		"no project":       {"--command cancel --user author", "", 0, "anyone-plans"},
		"JSON":             {apply + "--dir prod --json", "", 1, `"allow": false`},
		"input":            {"--input -", "\ufeff" + plan, 0, "anyone-plans"},
		"misspelt input":   {"--input -", `{"comand": "plan"}`, 2, `"comand"`},
		"two inputs":       {"--input -", plan + plan, 2, "more than one"},
		"input and flag":   {"--input - --user author", plan, 2, "[input user]"},
		"unknown command":  {"--command aply --user author", "", 2, "must be one of"},
		"counts of a plan": {"--command plan --user author --dir a --destroy 1", "", 2, "only apply"},
		"no folder":        {apply, "", 2, "--dir"},
		"no policy":        {apply + "--dir a --authz-policy absent", "", 2, "cannot be loaded"},
	} {
		t.Run(name, func(t *testing.T) {
			stdout, stderr, code := askPolicy("eval --authz-policy ../../deploy/policy "+c.args, c.stdin)
			if code != c.code || !strings.Contains(stdout+stderr, c.want) {
				t.Errorf("want exit %d and %q, got %d and:\n%s%s", c.code, c.want, code, stdout, stderr)
			}
		})
	}
}

func TestPolicyEvalAnswersAsTheManualShows(t *testing.T) {
	t.Chdir("../..")
	manual, err := os.ReadFile("docs/access.md")
	check(t, err)
	examples := regexp.MustCompile(`(?m)^\$ weft policy (.*)\n(.*\n)`).FindAllStringSubmatch(string(manual), -1)
	if len(examples) == 0 {
		t.Fatal("the manual has no example")
	}
	for _, example := range examples {
		if stdout, stderr, _ := askPolicy(example[1], ""); stdout != example[2] {
			t.Errorf("%s gives:\n%s%s", example[1], stdout, stderr)
		}
	}
}
