package e2e

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/terraweft/weft/internal/testkit/fakegitlab"
)

func TestPlanApplyMerge(t *testing.T) {
	t.Parallel()
	w := withServer(t, setup{})
	w.commit("main", w.projects("old", "untouched"))

	m := w.open(w.projects("new", "a", "b"))
	if comment := m.planned("a-new", "b-new"); !strings.HasSuffix(comment, "weft apply\n```") {
		t.Fatalf("the plan comment does not end with the next command:\n%s", comment)
	}
	w.ran(plan, "a", "b")
	w.ran(apply)

	m.apply()
	w.has(w.state("a"), "a-new")
	w.has(w.state("b"), "b-new")
	m.shows("Merge to free the locks")
	m.merge()

	w.open(w.projects("newer", "a")).planned(`"a-new" -> "a-newer"`)
	w.ran(apply, "a", "b")
}

func TestFailedPlanNamesItsCauseAndSparesTheOthers(t *testing.T) {
	t.Parallel()
	w := withServer(t, setup{})
	m := w.open(files{"bad/main.tf": w.project("bad", "${var.never_declared}"), "good/main.tf": w.project("good", "fine")})
	m.reaches("weft/plan", failed)
	m.shows("never_declared", `"fine"`)

	m.push(files{"bad/main.tf": w.project("bad", "mended")})
	w.lacks(m.planned("mended"), "never_declared")
}

func TestAutoplanFollowsPushReopenAndRetargetButNoOtherEdit(t *testing.T) {
	t.Parallel()
	w := withServer(t, setup{})
	w.commit("release", files{"a/release.tf": resource("extra", "only-on-release")})
	m := w.open(w.projects("opened", "a"))
	m.planned("a-opened")

	m.push(w.projects("pushed", "a"))
	w.lacks(m.planned("a-pushed"), "a-opened")

	w.must(m.SetTitle("A better title"))
	w.must(m.Approve(fakegitlab.Reviewer))
	m.settle()
	w.ran(plan, "a", "a")

	w.must(m.Close())
	m.shows("### Closed")
	w.must(m.Reopen())
	m.planned("a-pushed")
	w.ran(plan, "a", "a", "a")

	w.must(m.Retarget("release"))
	m.planned("only-on-release")
}

func TestChangeWithoutTerraformIsGreenAndSilent(t *testing.T) {
	t.Parallel()
	w := withServer(t, setup{})
	w.commit("main", w.projects("old", "a"))
	m := w.open(files{"README.md": "Hello\n"})
	m.reaches("weft/plan", success)
	m.reaches("weft/apply", success)
	w.ran(plan)
	if notes := m.BotNotes(); len(notes) > 0 {
		t.Fatalf("Weft wrote %d comments, want none", len(notes))
	}
}

func TestDraftIsPlannedOnceItIsReady(t *testing.T) {
	t.Parallel()
	w := withServer(t, setup{})
	m := w.openWith(fakegitlab.OpenOptions{Draft: true}, w.projects("first", "a"))
	m.push(w.projects("second", "a"))
	m.settle()
	w.ran(plan)

	w.must(m.MarkReady())
	m.planned("a-second")
}

func TestForkRunsNothing(t *testing.T) {
	t.Parallel()
	w := withServer(t, setup{})
	m := w.openWith(fakegitlab.OpenOptions{Fork: true}, w.projects("new", "a"))
	m.settle()
	w.has(m.askAs(fakegitlab.Reviewer, "weft plan"), "forks are turned off")
	w.ran(plan)
}

func TestForksAndDraftsCanBeAllowed(t *testing.T) {
	t.Parallel()
	w := withServer(t, setup{flags: []string{"--allow-fork-prs", "--allow-draft-prs"}})
	w.openWith(fakegitlab.OpenOptions{Fork: true}, w.projects("forked", "a")).shows("a-forked")
	w.openWith(fakegitlab.OpenOptions{Draft: true}, w.projects("draft", "b")).planned("b-draft")
}

func TestGitLabUnderAPathWithSignedWebhooksAndMergedResults(t *testing.T) {
	t.Parallel()
	w := withServer(t, setup{
		gitlab: fakegitlab.Options{Prefix: "/tools/gitlab", Signed: true, Pipelines: fakegitlab.MergedResults},
		flags:  []string{"--vcs-status-name=infra"},
	})
	m := w.open(w.projects("new", "a"))
	m.reaches("infra/plan", success)
	m.shows("a-new")
	m.ask("weft apply")
	m.reaches("infra/apply", success)
	w.has(w.state("a"), "a-new")
}

func TestWebhookWithAnotherSecretIsRefused(t *testing.T) {
	t.Parallel()
	w := withServer(t, setup{flags: []string{"--gitlab-webhook-secret=not-what-gitlab-has"}})
	w.openWith(fakegitlab.OpenOptions{Quiet: true}, w.projects("new", "a"))
	refusal, ok := errors.AsType[*fakegitlab.DeliveryError](w.GitLab.Resend())
	if !ok || refusal.Status != http.StatusUnauthorized {
		t.Fatalf("the delivery ended with %v, want status 401", refusal)
	}
}

func TestPushReplacesTheRunningPlan(t *testing.T) {
	t.Parallel()
	w := withServer(t, setup{})
	release := w.hold(plan)
	m := w.open(w.projects("older", "a"))
	older := w.started(plan, 1)

	m.push(w.projects("newer", "a"))
	w.until("the older plan is stopped", older.ended)
	w.started(plan, 2)
	release()
	w.lacks(m.planned("a-newer"), "a-older")
	w.ran(plan, "a", "a")
}
