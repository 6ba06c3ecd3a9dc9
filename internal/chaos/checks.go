package chaos

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Rule is what must hold after any fault.
type Rule string

// The rules.
const (
	AppliedOnce  Rule = "no plan is applied twice"
	OneHolder    Rule = "no two merge requests hold one lock"
	OneAnswer    Rule = "every command gets one answer"
	NoDouble     Rule = "no comment is doubled"
	NothingStale Rule = "no comment or status is left outdated"
	NoLockLeft   Rule = "no lock is left"
)

// Violation is a broken rule.
type Violation struct {
	Rule   Rule
	Detail string
}

func (v Violation) String() string { return fmt.Sprintf("broken: %s: %s", v.Rule, v.Detail) }

func broken(rule Rule, format string, args ...any) Violation {
	return Violation{rule, fmt.Sprintf(format, args...)}
}

// Check returns every violation.
func Check(e Evidence) []Violation {
	found := slices.Concat(CheckApplies(e.Runs), CheckLocks(e.Runs, e.Locks))
	for _, mr := range e.MRs {
		found = append(found, CheckMR(mr)...)
	}
	if !strings.Contains(e.Last, "Ready") || strings.Contains(e.Last, "🔒") {
		found = append(found, broken(NoLockLeft, "the last merge request shows:\n%s", e.Last))
	}
	return found
}

// CheckApplies counts starts, so a second apply is caught even if Terraform refuses it.
func CheckApplies(runs []Run) (found []Violation) {
	first := map[string]Run{}
	for _, run := range runs {
		if run.Step != Apply {
			continue
		}
		if earlier, ok := first[run.Plan]; ok {
			found = append(found, broken(AppliedOnce, "plan %.12s of %s in !%d was applied on %s, and %s later on %s",
				run.Plan, run.Project, run.MR, earlier.Worker, run.Start.Sub(earlier.Start), run.Worker))
		} else {
			first[run.Plan] = run
		}
	}
	return found
}

// CheckMR judges what a merge request shows in the end.
func CheckMR(mr MR) []Violation {
	return slices.Concat(mr.checkAnswers(), mr.checkDoubles(), mr.checkComment(), mr.checkStatuses())
}

var hiddenID = regexp.MustCompile(`^<!--.*?-->\s*`)

// NotesStarting returns the notes whose text starts with the prefix, without their hidden ids.
func NotesStarting(notes []string, prefix string) (texts []string) {
	for _, note := range notes {
		if text := hiddenID.ReplaceAllString(note, ""); strings.HasPrefix(text, prefix) {
			texts = append(texts, text)
		}
	}
	return texts
}

// CommentPrefix starts the plan comment, and no other note.
const CommentPrefix = "### "

// checkAnswers asks as much of a command whose webhook failed, since catching up must find it.
func (mr MR) checkAnswers() (found []Violation) {
	for _, command := range mr.Commands {
		if n := len(NotesStarting(mr.Notes, "@"+command.User+" ")); n != 1 {
			found = append(found, broken(OneAnswer, "%q by %s in !%d has %d answers", command.Text, command.User, mr.Number, n))
		}
	}
	return found
}

func (mr MR) checkDoubles() (found []Violation) {
	seen := map[string]bool{}
	for _, note := range mr.Notes {
		id := strings.TrimSpace(hiddenID.FindString(note))
		if seen[id] {
			found = append(found, broken(NoDouble, "!%d has the note %s again", mr.Number, id))
		}
		seen[id] = true
	}
	return found
}

func (mr MR) checkComment() []Violation {
	title := CommentPrefix + "Closed"
	if mr.Merged {
		title = CommentPrefix + "Merged"
	}
	comments := NotesStarting(mr.Notes, CommentPrefix)
	stale := func(comment string) bool {
		return !strings.HasPrefix(comment, title) || strings.Contains(comment, "⏳")
	}
	if len(comments) == 0 || slices.ContainsFunc(comments, stale) {
		return []Violation{broken(NothingStale, "!%d has ended, and shows %q", mr.Number, comments)}
	}
	return nil
}

// checkStatuses relies on people merging only what is green.
func (mr MR) checkStatuses() (found []Violation) {
	for _, s := range mr.Statuses {
		if s.State == "running" || s.State == "pending" || mr.Merged && s.OnHead && s.State != "success" {
			found = append(found, broken(NothingStale, "!%d has ended, and %s is %q on %s", mr.Number, s.Name, s.State, s.Commit))
		}
	}
	return found
}
