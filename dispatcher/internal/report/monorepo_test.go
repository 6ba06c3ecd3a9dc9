package report_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/terraweft/weft/dispatcher/internal/command"
	"github.com/terraweft/weft/dispatcher/internal/forge"
	"github.com/terraweft/weft/dispatcher/internal/report"
	"github.com/terraweft/weft/dispatcher/internal/runs"
	"github.com/terraweft/weft/protocol"
)

const costs = "## Cost\n\n| Resource | Monthly |\n|-|-:|\n| `queue` | **$4.20** |\n\n- See [the report](https://costs.example.com/r?id=1&v=2)\n- Ask @finance"

func unplanned(dir string, reason runs.Reason, edits ...func(*runs.PlanView)) runs.PlanView {
	return plan(dir, runs.PlanMissing, append(edits, because(reason))...)
}

func outdated(p *runs.PlanView) { p.Outdated = true }
func silent(p *runs.PlanView)   { p.Silent = true }
func brief(p *runs.PlanView)    { p.Result.Excerpt = "" }

func edited(v runs.View, edit func(*runs.View)) runs.View {
	edit(&v)
	return v
}

func writing(edit func(*report.Writer)) report.Writer {
	w := writer
	edit(&w)
	return w
}

var hookFault = &runs.Fault{Reason: runs.ReasonHookFailed, Error: "The hook “notify” exited with status 1.", Attempt: attempt("hooks")}

func TestMonorepoComments(t *testing.T) {
	moved := func(p *runs.PlanView) { p.MovedTo = "live/edge" }
	two := view(plan("live/app", runs.PlanReady, brief), plan("live/cdn", runs.PlanEmpty), plan("live/db", runs.PlanReady, brief))
	for name, got := range map[string]string{
		"deleted":  writer.Comment(view(unplanned("live/cdn", runs.ReasonDeleted, moved), unplanned("live/dns", runs.ReasonDeleted), unplanned("live/iam", runs.ReasonManual))),
		"destroy":  writer.Comment(view(plan("live/cdn", runs.PlanReady, destroys, brief, moved, func(p *runs.PlanView) { p.Destroy = true }))),
		"over-cap": writer.Comment(view(unplanned("live/app", runs.ReasonOverCap), unplanned("live/db", runs.ReasonOverCap))),
		"ordered": writer.Comment(view(
			plan("live/app", runs.PlanReady, brief, func(p *runs.PlanView) { p.Result.Mocked, p.After = true, []protocol.Project{project("live/net")} }),
			plan("live/db", runs.PlanReady, brief, func(p *runs.PlanView) { p.Group, p.Result.Counts = 1, nil }),
			plan("live/dns", runs.PlanReady, outdated), plan("live/net", runs.PlanReady, brief),
		)),
		"fault": writer.Comment(edited(view(plan("live/app", runs.PlanEmpty)), func(v *runs.View) {
			v.MR.PlanFault, v.MR.Searched.Notes = hookFault, "Generated 3 projects"
		})),
		"markdown": writer.Comment(view(plan("live/app", runs.PlanReady, func(p *runs.PlanView) { p.Result.Markdown = costs }))),
		"silent":   writer.Comment(view(plan("live/app", runs.PlanReady, silent), plan("live/db", runs.PlanFailed, silent))),
		"shadow":   writing(func(w *report.Writer) { w.Shadow = true }).Comment(two),
		"strict":   writing(func(w *report.Writer) { w.HideUnchanged, w.Parser.NoApplyAll = true, true }).Comment(two),
	} {
		golden(t, "comment-"+name, got)
	}
}

func TestMonorepoReplies(t *testing.T) {
	applied := view(plan("live/app", runs.PlanApplied))
	done, locked := job("live/app", runs.JobSucceeded, ""), job("live/iam", runs.JobSkipped, runs.ReasonLocked)
	done.Result.Markdown, locked.Holder = "Deployed to https://app.example.com", 12
	quiet := done
	quiet.Silent = true
	imported := job("live/app", runs.JobSucceeded, "")
	imported.Result = protocol.Result{Excerpt: "Import successful!"}
	merging := func(m runs.Merge) func(*runs.RunView) { return func(r *runs.RunView) { r.Merge = m } }
	operands := func(words ...string) func(*runs.RunView) { return func(r *runs.RunView) { r.Command.Operands = words } }
	for name, got := range map[string]string{
		"apply-merged":  writer.Reply(applied, with(run(command.Apply, done), merging(runs.Merge{State: runs.MergeDone}))),
		"apply-refused": writer.Reply(applied, with(run(command.Apply, quiet), merging(runs.Merge{State: runs.MergeRefused, Error: "The pipeline must succeed."}))),
		"apply-ordered": writer.Reply(view(plan("live/app", runs.PlanApplied), plan("live/db", runs.PlanReady)), with(
			run(command.Apply, quiet, job("live/db", runs.JobSkipped, runs.ReasonChanged), job("live/dns", runs.JobSkipped, runs.ReasonNoChanges), locked),
			merging(runs.Merge{State: runs.MergeWanted}))),
		"apply-fault": writer.Reply(edited(applied, func(v *runs.View) { v.MR.ApplyFault = hookFault }),
			with(run(command.Apply, quiet), func(r *runs.RunView) { r.Fault, r.Notes = hookFault, "Ticket 41 is open" })),
		"import":     writer.Reply(view(unplanned("live/app", runs.ReasonStateChanged)), with(run(command.Import, imported), operands(`aws_instance.web["a"]`, "i-0abc"))),
		"state-lost": writer.Reply(view(plan("live/app", runs.PlanUnknown)), with(run(command.StateRm, job("live/app", runs.JobUnknown, "")), operands("aws_instance.web"))),
		"help-narrow": writing(func(w *report.Writer) {
			w.Parser = command.Parser{Allowed: []command.Verb{command.Plan, command.Import}, Regexp: true}
		}).Reply(view(), run(command.Help)),
	} {
		golden(t, "reply-"+name, got)
	}
}

func TestShadowNeverSuggestsApplyOrUnlock(t *testing.T) {
	w := writing(func(w *report.Writer) { w.Shadow = true })
	for _, state := range constants[runs.PlanState](t, "PlanState") {
		v := view(plan("a", state), plan("b", state))
		got := w.Comment(v) + w.Reply(v, run(command.Help))
		if strings.Contains(got, "weft apply") || strings.Contains(got, "weft unlock") || strings.Contains(got, "`apply`") || w.Statuses(v) != nil {
			t.Errorf("%s: statuses %v and:\n%s", state, w.Statuses(v), got)
		}
	}
}

func TestSilentProjectsNeedNoCommentButKeepTheirStatus(t *testing.T) {
	v := view(plan("a", runs.PlanReady, silent))
	v.MR.Shown, v.Replies = runs.Shown{}, []runs.RunView{run(command.Plan)}
	if comment, statuses := writer.Comment(v), writer.Statuses(v); comment != "" || len(statuses) != 1 {
		t.Errorf("got %q and %v", comment, statuses)
	}
}

func TestASuggestedNameMatchesNoOtherAsARegexp(t *testing.T) {
	w := writing(func(w *report.Writer) { w.Parser = command.Parser{Prefixes: []string{"weft"}, Regexp: true} })
	for _, name := range []string{"a.b", "c++", "a[b", "a|a-b"} {
		ready := plan("a", runs.PlanReady, func(p *runs.PlanView) { p.Project.Name = name })
		lines := strings.Split(w.Comment(view(ready, plan("b", runs.PlanEmpty))), "\n")
		got, err := w.Parser.Parse(lines[len(lines)-2])
		if err != nil || !got.Select.Matches(ready.Project) || got.Select.Matches(protocol.Project{Name: "a-b"}) {
			t.Errorf("%q gives %+v, %v", lines[len(lines)-2], got, err)
		}
	}
}

func TestOmittedAreTheUnseenPlansWithNoRow(t *testing.T) {
	v, _ := many(600, "live/service-")
	if got := writer.Omitted(v); len(got) > 0 {
		t.Errorf("%d omitted from a comment with room", len(got))
	}
	v.Plans[597].ShownAt = time.Unix(1, 0)
	w := writing(func(w *report.Writer) { w.Style.MaxNoteBytes = 32_000 })
	comment, omitted := w.Comment(v), w.Omitted(v)
	for _, p := range v.Plans {
		want := p.State == runs.PlanReady && p.ShownAt.IsZero() && !strings.Contains(comment, string(p.Attempt))
		if omitted[p.Project] != want {
			t.Errorf("%s: omitted is %t", p.Project, !want)
		}
	}
	if len(omitted) == 0 || !strings.Contains(comment, "A bare `apply` leaves out") {
		t.Errorf("%d omitted, or the comment does not say so", len(omitted))
	}
	w.Style.MaxNoteBytes = 75_000
	if got := w.Omitted(v); len(got) > 0 || !strings.Contains(w.Comment(v), "has no room") {
		t.Errorf("other rows should go first, but %d ready plans did", len(got))
	}
}

func TestEveryProjectsMarkdownIsReachable(t *testing.T) {
	v, _ := many(900, "live/service-")
	for i := range v.Plans {
		v.Plans[i].Result.Markdown = fmt.Sprintf("[Cost](https://costs.example.com/%d)", i)
	}
	if got := strings.Count(writer.Comment(v), "[Cost](https://"); got != len(v.Plans) {
		t.Errorf("got %d links", got)
	}
}

func TestStatusSettings(t *testing.T) {
	pending := writing(func(w *report.Writer) { w.PendingApply = true })
	noProjects := writing(func(w *report.Writer) { w.QuietStatusNoProjects = true })
	noPlans := writing(func(w *report.Writer) { w.QuietStatusNoPlans = true })
	each := writing(func(w *report.Writer) { w.ProjectStatuses = true })
	named := plan("b", runs.PlanFailed, func(p *runs.PlanView) { p.Project.Name = "db" })
	crowd, _ := many(201, "a")
	wasRed := edited(view(), func(v *runs.View) {
		v.MR.Shown.Commit, v.MR.Shown.Statuses = head, []forge.Status{{Name: "weft/plan", State: forge.StatusFailed}}
	})
	for name, c := range map[string]struct {
		writer report.Writer
		view   runs.View
		want   string
	}{
		"pending":           {pending, view(plan("a", runs.PlanReady)), "plan=success apply=running"},
		"quiet":             {noProjects, view(), ""},
		"quiet discovery":   {noPlans, doubted(runs.ReasonDiscovering), ""},
		"quiet but failed":  {noProjects, doubted(runs.ReasonDiscoveryFailed), "plan=failed"},
		"quiet but faulty":  {noProjects, edited(view(), func(v *runs.View) { v.MR.PlanFault = hookFault }), "plan=failed"},
		"quiet but was red": {noProjects, wasRed, "plan=success apply=success"},
		"no plans":          {noPlans, view(unplanned("a", runs.ReasonManual)), ""},
		"each":              {each, view(plan("a", runs.PlanApplied), named), "plan=failed apply=running plan: a/default=success apply: a/default=success plan: db=failed"},
		"each, discovering": {each, doubted(runs.ReasonDiscovering, named), "plan=running"},
		"each, too many":    {each, crowd, "plan=failed"},
	} {
		var got []string
		for _, s := range c.writer.Statuses(c.view) {
			got = append(got, strings.TrimPrefix(s.Name, "weft/")+"="+string(s.State))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}

	long := strings.Repeat("長", 300)
	got := each.Statuses(view(plan(long+"a", runs.PlanReady), plan(long+"b", runs.PlanReady)))
	if got[1].Name == got[2].Name || utf8.RuneCountInString(got[1].Name) != 255 {
		t.Errorf("long names become %q and %q", got[1].Name, got[2].Name)
	}
}
