package command_test

import (
	"errors"
	"path"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/terraweft/weft/dispatcher/internal/command"
	"github.com/terraweft/weft/protocol"
)

var parser = command.Parser{Prefixes: []string{"weft", "atlantis"}, Bot: "infra-bot"}

func plan(dir string, extra ...string) command.Command {
	return command.Command{Verb: command.Plan, Select: protocol.Selector{Dir: dir}, ExtraArgs: extra}
}

var commands = []struct {
	want     command.Command
	comments []string
}{
	{plan(""), []string{
		"weft plan", "Atlantis PLAN", "@Infra-Bot plan", "@infra-bot, plan", "\ufeffweft plan\r\n\r\n", "  weft\u00a0plan\u200b ", "weft\u3000plan",
		"we\u200dft\tplan", "`weft plan`", "```weft plan```", "```sh\r\nweft plan\r\n```", "~~~\nweft plan\n~~~", "weft plan --", "weft plan --verbose", "weft plan\n\n&nbsp;",
	}},
	{plan("live/a_b"), []string{
		"weft plan -d live/a_b", "weft plan -d=live/a_b", "weft plan --dir ./live//a_b/", "weft plan —dir live/a_b", "weft plan –d live/a_b",
		`weft plan \-d live/a\_b`, `weft plan -d "live/a\_b"`, "weft plan -D “live/a_b”", "weft plan -d `live/a_b`",
	}},
	{plan("my dir"), []string{`weft plan -d my\ dir`, "weft plan -d ‘my dir’", `weft plan -d $'my\u0020dir'`}},
	{plan("this is the one"), []string{`weft plan -d "this is the one"`, `weft plan -d 'so/../this is the one'`, `weft plan -d this\ is\ the\ one`}},
	{plan("."), []string{"weft plan -d .", "weft plan -d ./"}},
	{plan("本番/сеть"), []string{"weft plan -d 本番/сеть"}},
	{plan("می\u200cرود"), []string{"weft plan -d می\u200cرود"}},
	{plan("live/*/{a,b}/**"), []string{"weft plan -d live/*/{a,b}/**", `weft plan -d live/\*/{a,b}/\*\*`}},
	{command.Command{Verb: command.Plan, Select: protocol.Selector{Dir: "a"}, Destroy: true}, []string{"weft plan --destroy -d a", "weft plan -d a —destroy"}},
	{command.Command{Verb: command.Apply, NoAutomerge: true}, []string{"weft apply --auto-merge-disabled", "weft apply --verbose --auto-merge-disabled=true"}},
	{plan("#1"), []string{"weft plan -d #1"}},
	{plan("", `-target=a.b["c"]`), []string{
		`weft plan -- -target=a.b["c"]`, `weft plan -- -target='a.b["c"]'`, `weft plan -- --target=a.b[\"c\"]`, `weft plan \-- -target='a.b\["c"\]'`, "weft plan — -target=‘a.b[“c”]’",
	}},
	{plan("", "-var", `x=a\_b — $HOME`, "-destroy"), []string{"`weft plan -- -var 'x=a\\_b — $HOME' -destroy`"}},
	{plan("", "-var", "note=this is the one"), []string{`weft plan -- -var "note=this is the one"`}},
	{plan("live/a", "-var-file", "../../common.tfvars"), []string{"weft plan -d live/a -- -var-file ../../common.tfvars"}},
	{command.Command{Verb: command.Apply, ExtraArgs: []string{"-parallelism=2"}}, []string{"weft apply -- -parallelism=2"}},
	{command.Command{Verb: command.Unlock, Select: protocol.Selector{Dir: "a", Workspace: "prod"}}, []string{"weft unlock -w prod -d a"}},
	{command.Command{Verb: command.Cancel, Select: protocol.Selector{Name: "db"}}, []string{"weft cancel --project=db"}},
	{command.Command{Verb: command.Version, Select: protocol.Selector{Name: ".*db.*"}}, []string{`weft version -p .\*db.\*`}},
	{command.Command{Verb: command.Help}, []string{"weft", "@infra-bot", "weft help", "weft -h", "weft —help", "weft plan --help", "weft help plan"}},
}

func TestCommandsAreReadAsPeopleTypeThem(t *testing.T) {
	for _, c := range commands {
		for _, comment := range c.comments {
			if got, err := parser.Parse(comment); err != nil || !cmp.Equal(got, c.want) {
				t.Errorf("%q: got %+v, %v; want %+v", comment, got, err, c.want)
			}
		}
	}
}

var prose = []string{
	"", "LGTM", "weft is great", "weft rocks", "atlantis plan failed for me, why?", "atlantis apply failed", "weft apply?", "> weft apply",
	">weft apply", "`weft apply` is next", "`weft apply -d a` fails", `"weft apply"`, "~~weft apply~~", "please run weft apply", "LGTM\nweft apply",
	"weft plans are slow", "weft plan — it's broken again", "weft plan -d a failed for me", "terraform plan shows no changes", "we plan",
	"@infra-bot thanks!", "@reviewer plan", "weft help me understand this", "weft\nis great", "weft plan läuft bei mir nicht", "weft - what a tool",
	"```\nterraform plan\nNo changes.\n```", "<!-- weft apply -->", "weft is " + strings.Repeat("very ", 200_000),
}

func TestProseGetsNoReply(t *testing.T) {
	for _, comment := range prose {
		if got, err := parser.Parse(comment); !errors.Is(err, command.ErrProse) {
			t.Errorf("%.60q: got %+v, %v", comment, got, err)
		}
	}
}

var mistakes = []struct{ comment, problem, try string }{
	{"weft paln -d a", "no command “paln”", "plan -d a"},
	{"weft aply", "no command", "apply"},
	{"weft apply.", "no command", "apply"},
	{"weft --version", "no command", "version"},
	{"weft destroy -d a", "no command", "plan -d a -- -destroy"},
	{"atlantis import a.b id", "--allow-commands", ""},
	{"atlantis state rm a.b", "--allow-commands", ""},
	{"weft deploy -d a", "no command", ""},
	{"weft -d a plan", "must come before", ""},
	{"wetf plan", "does not answer to “wetf”", "plan"},
	{"atlantsi apply -p db", "does not answer", "apply -p db"},
	{"/weft plan", "does not answer", "plan"},
	{"terraform plan -target=a.b", "does not answer", "plan -- -target=a.b"},
	{"weft plan live/a", "needs a flag", "plan -d live/a"},
	{"weft plan prod staging", "does not belong", ""},
	{"weft plan -d my dir", "quote a name", ""},
	{"weft apply please", "no further words", "apply"},
	{"weft apply\r\nthanks", "whole comment", "apply"},
	{"```\nweft plan\nweft apply\n```", "whole comment", "plan"},
	{"weft plan -x", "no flag “-x”", ""},
	{"weft unlock --force", "no flag", ""},
	{"weft plan -d a -destroy", "write --destroy, with two dashes", "plan -d a -- -destroy"},
	{"weft plan -d a -refresh=false", "after --", "plan -d a -- -refresh=false"},
	{"weft plan --destroy", "needs -d or -p", ""},
	{"weft plan --destroy -w a", "needs -d or -p", ""},
	{"weft plan --destroy live/a", "needs a flag", "plan --destroy -d live/a"},
	{"weft plan --destroy=maybe -d a", "true or false", ""},
	{"weft apply --destroy -d a", "no flag", ""},
	{"weft plan --auto-merge-disabled", "no flag", ""},
	{"weft apply --auto-merge-method squash", "GitLab", ""},
	{"weft plan -d a/** -- -var-file ../../b", "may be outside", ""},
	{"weft plan -d a --dir b", "twice", ""},
	{"weft plan -d", "needs a value", ""},
	{"weft apply -d ''", "needs a value", ""},
	{"weft plan -d -w a", "needs a value", ""},
	{"weft plan -p a -w b", "cannot go with", ""},
	{"weft plan -d 'a", "never closed", ""},
	{`weft plan -d $'\q'`, "bad escape", ""},
	{"weft plan -d a/../..", "outside", ""},
	{"weft plan -d /a", "outside", ""},
	{`weft plan -d live\a`, "forward slashes", ""},
	{"weft plan -w ../a", "cannot be a workspace", ""},
	{"weft plan -w=-a", "cannot be a workspace", ""},
	{"weft plan -- other", "not an option", ""},
	{"weft plan -- -destroy other", "not an option", ""},
	{"weft plan -- -- -destroy", "not an option", ""},
	{"weft plan -- -target -no-color -var -out=x", "needs a value", ""},
	{"weft plan -- -lock=true", "-lock=false", ""},
	{"weft plan -- -var-file=/a.tfvars", "outside", ""},
	{"weft plan -- --var-file ~/a.tfvars", "outside", ""},
	{"weft plan -- -var-file=a/../../b", "with -d", ""},
	{"weft plan -d a -- -var-file ../../b", "outside", ""},
	{"weft apply -- -target=a.b", "saved plan", ""},
	{"weft apply -- -lock=false", "not allowed", ""},
	{"weft unlock -- -destroy", "takes nothing", ""},
	{"weft plan -d " + strings.Repeat("a", command.MaxLength), "at most 8192 bytes", ""},
}

func TestAttemptsThatCannotRunGetAHint(t *testing.T) {
	for _, c := range mistakes {
		_, err := parser.Parse(c.comment)
		if m, ok := errors.AsType[*command.Mistake](err); !ok || !strings.Contains(m.Problem, c.problem) || m.Try != c.try {
			t.Errorf("%.60q: got %#v; want %q and %q", c.comment, err, c.problem, c.try)
		}
	}
}

func TestExtraArgsCannotRedirectAJob(t *testing.T) {
	for name := range strings.FieldsSeq("chdir out OUT plugin-dir state state-out backup generate-config-out json-into") {
		for _, form := range []string{"plan -- -N=x", "plan -- --N x", "plan — —N=x", `plan -- -destroy "-N"=x`, "apply -- -N x"} {
			comment := "weft " + strings.Replace(form, "N", name, 1)
			_, err := parser.Parse(comment)
			if m, ok := errors.AsType[*command.Mistake](err); !ok || !strings.Contains(m.Problem, name+"” is not allowed") {
				t.Errorf("%q: got %v", comment, err)
			}
		}
	}
}

func checkRoundTrip(t *testing.T, parser command.Parser, want command.Command) {
	t.Helper()
	text := "weft " + want.String()
	if strings.ContainsFunc(text, func(r rune) bool { return r == '`' || !unicode.IsPrint(r) }) {
		t.Errorf("%q cannot be copied", text)
	}
	for _, comment := range []string{text, "`" + text + "`", "```\n" + text + "\n```"} {
		if got, err := parser.Parse(comment); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%q: got %#v, %v; want %#v", comment, got, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range commands {
		for _, comment := range c.comments {
			f.Add(comment)
		}
	}
	for _, c := range mistakes {
		f.Add(c.comment)
	}
	for _, c := range optional {
		for _, comment := range c.comments {
			f.Add(comment)
		}
	}
	f.Fuzz(func(t *testing.T, comment string) {
		for _, p := range []command.Parser{parser, everything, strict} {
			got, err := p.Parse(comment)
			mistake, isMistake := errors.AsType[*command.Mistake](err)
			switch {
			case err == nil:
				checkRoundTrip(t, p, got)
			case !isMistake && !errors.Is(err, command.ErrProse):
				t.Errorf("unexpected error %v", err)
			case isMistake && mistake.Try != "":
				if _, err := p.Parse("weft " + mistake.Try); err != nil {
					t.Errorf("the hint %q fails: %v", mistake.Try, err)
				}
			}
		}
	})
}

func FuzzAnyNameCanBeTyped(f *testing.F) {
	for _, name := range []string{"a b", "-a", "it's", `'"`, "a\nb", "`a`", `a\_b`, "l’été", "a—b", "—", "a\u202eb", "a\u00a0b", "&nbsp;", "x is the one?", "$'a'", "\U000e0001"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if name == "" || len(name) > 200 || !utf8.ValidString(name) || strings.Contains(name, "\x00") {
			return
		}
		checkRoundTrip(t, parser, command.Command{Verb: command.Apply, Select: protocol.Selector{Name: name}})
		if !strings.HasPrefix(name, "-") && !strings.ContainsFunc(name, unicode.IsControl) {
			checkRoundTrip(t, everything, command.Command{Verb: command.Import, Operands: []string{"a.b", name}})
		}
		checkRoundTrip(t, parser, plan(path.Clean("/" + name)[1:], "-var", "x="+name))
	})
}
