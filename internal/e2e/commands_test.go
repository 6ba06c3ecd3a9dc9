package e2e

import (
	"testing"

	"github.com/terraweft/weft/internal/testkit/fakegitlab"
)

func TestHelpAndVersionUnderEveryName(t *testing.T) {
	t.Parallel()
	w := withServer(t, setup{flags: []string{"--disable-autoplan"}})
	m := w.open(w.projects("new", "a"))
	for _, text := range []string{"weft help", "atlantis help", "@weft-bot help", "  Weft   HELP\r\n"} {
		w.has(m.ask(text), "`plan`", "`apply`", "`unlock`", "`cancel`", "`version`")
	}
	w.has(m.ask("weft version"), "Terraform v1.")
	w.ran(plan)
}

func TestTypoGetsAHintAndProseNothing(t *testing.T) {
	t.Parallel()
	w := withServer(t, setup{})
	m := w.open(w.projects("new", "a"))
	m.planned()

	w.has(m.ask("weft aply"), "Nothing was run", "weft apply")
	m.say("I will run weft apply after lunch.")
	m.say("> weft apply\n\nNot yet, please.")
	m.sayAs(fakegitlab.Bot, "weft apply")
	m.settle()
	w.ran(apply)
	if n := m.replies(); n != 1 {
		t.Fatalf("the author got %d replies, want only the hint", n)
	}
}

func TestEditedCommentRunsNothing(t *testing.T) {
	t.Parallel()
	w := withServer(t, setup{})
	m := w.open(w.projects("new", "a"))
	m.planned()
	w.must(m.EditComment(m.say("Looks good"), "weft apply"))
	m.settle()
	w.ran(apply)
}

func TestResentWebhookRunsOnce(t *testing.T) {
	t.Parallel()
	w := withServer(t, setup{flags: []string{"--disable-autoplan"}})
	m := w.open(w.projects("new", "a"))
	m.ask("weft plan")
	w.must(w.GitLab.Resend())
	w.restart(w.front)
	w.must(w.GitLab.Resend())
	m.settle()
	w.ran(plan, "a")
	if n := m.replies(); n != 1 {
		t.Fatalf("the author got %d replies to one command", n)
	}
}

func TestCommandsNeedDeveloperAccess(t *testing.T) {
	t.Parallel()
	w := withServer(t, setup{})
	m := w.open(w.projects("new", "a"))
	m.planned()
	w.has(m.askAs(fakegitlab.Reporter, "weft apply"), "Developer")
	w.has(m.askAs(fakegitlab.Outsider, "weft unlock"), "Developer")
	w.ran(apply)

	w.has(m.askAs(fakegitlab.Reviewer, "weft apply"), "✅ Applied")
}

func TestFlagsChooseTheProject(t *testing.T) {
	t.Parallel()
	w := withServer(t, setup{})
	m := w.open(w.projects("new", "a", "b", "c"))
	m.planned()
	w.has(m.ask("weft apply -d nowhere"), "Nothing was applied")
	m.ask("atlantis apply -d ./a/")
	m.ask("weft apply -p b")
	w.ran(apply, "a", "b")
	m.reaches("weft/apply", running)

	m.apply()
	w.ran(apply, "a", "b", "c")
}

func TestWorkspacesHaveTheirOwnPlanAndState(t *testing.T) {
	t.Parallel()
	w := withServer(t, setup{})
	m := w.open(files{"a/main.tf": w.project("a", "in-${terraform.workspace}")})
	m.planned("in-default")
	m.ask("weft plan -d a -w staging")
	m.planned("in-default", "in-staging")

	m.ask("weft apply -d a -w staging")
	w.has(w.read("a.workspaces/staging/terraform.tfstate"), "in-staging")
	w.lacks(w.state("a"), "in-default", "in-staging")
	m.apply()
	w.has(w.state("a"), "in-default")
}

func TestExtraArgumentsReachThePlanButCannotRedirectIt(t *testing.T) {
	t.Parallel()
	w := withServer(t, setup{flags: []string{"--disable-autoplan"}})
	m := w.open(files{"a/main.tf": w.project("a", "${var.word}") + resource("other", "left-out") + "variable \"word\" {}\n"})
	for _, args := range []string{"-chdir=../b", "-out=elsewhere", "-plugin-dir=plugins", "-var-file=../../outside.tfvars"} {
		w.has(m.ask("weft plan -d a -- "+args), "Nothing was run")
	}
	w.ran(plan)

	m.ask(`weft plan -d a -- -var 'word=two words' -target=terraform_data.main`)
	w.lacks(m.planned(`"two words"`), "left-out")
	m.apply()
	w.has(w.state("a"), "two words")
	w.lacks(w.state("a"), "left-out")
}

func TestCancelStopsAPlanButNotAnApply(t *testing.T) {
	t.Parallel()
	w := withServer(t, setup{})
	release := w.hold(plan)
	m := w.open(w.projects("new", "a"))
	cancelled := w.started(plan, 1)
	w.has(m.ask("weft cancel"), "Stopped 1 job")
	w.until("the plan is stopped", cancelled.ended)
	m.reaches("weft/plan", failed)
	release()

	m.ask("weft plan")
	m.planned("a-new")
	release = w.hold(apply)
	command := m.say("weft apply")
	w.started(apply, 1)
	w.has(m.askAs(fakegitlab.Reviewer, "weft cancel"), "running apply goes on")
	release()
	w.has(m.replyTo(fakegitlab.Author, command), "✅ Applied")
	w.has(w.state("a"), "a-new")
}
