package chaos

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func at(second int64) time.Time { return time.Unix(second, 0) }

// soundEvidence has !1 apply and merge, and then !2 apply. !2 got the lock before !1 was seen to be merged.
func soundEvidence() Evidence {
	return Evidence{
		Runs: []Run{
			{Step: Plan, MR: 1, Project: "a", Plan: "-", Start: at(1), End: at(2)},
			{Step: Apply, MR: 1, Project: "a", Plan: "one", Start: at(4), End: at(6)},
			{Step: Plan, MR: 2, Project: "a", Plan: "-", Start: at(11), End: at(12)},
			{Step: Apply, MR: 2, Project: "a", Plan: "two", Start: at(14)},
		},
		Locks: []LockEvent{
			{"a", 1, Holds, "ready", at(1), at(3)},
			{"b", 2, Holds, "ready", at(1), at(3)},
			{"a", 1, Frees, "merge", at(10), at(20)},
			{"a", 2, Borrows, "ready", at(11), at(13)},
		},
		MRs: []MR{{
			Number: 1, Merged: true, Commands: []Command{{"author-1", "weft apply"}},
			Notes:    []string{"<!-- weft:plan -->\n### Merged\n\n`a` · ✅ Applied", "<!-- weft:reply-x -->\n@author-1 ✅ Applied"},
			Statuses: []Status{{"old", "weft/plan", "canceled", false}, {"new", "weft/plan", "success", true}},
		}},
		Last: "### Plan for 4f2a9c1e: ready\n\n`a` · Ready",
	}
}

func rulesOf(violations []Violation) (rules []Rule) {
	for _, violation := range violations {
		rules = append(rules, violation.Rule)
	}
	return slices.Compact(rules)
}

func TestChecksCatchBadEvidence(t *testing.T) {
	if found := Check(soundEvidence()); len(found) > 0 {
		t.Fatalf("sound evidence: %v", found)
	}
	for name, c := range map[string]struct {
		spoil func(*Evidence, *MR)
		want  Rule
	}{
		"a plan applied twice":          {func(e *Evidence, _ *MR) { e.Runs = append(e.Runs, e.Runs[3]) }, AppliedOnce},
		"an apply under another's lock": {func(e *Evidence, _ *MR) { e.Runs[3].Start = at(8) }, OneHolder},
		"an apply outliving its lock":   {func(e *Evidence, _ *MR) { e.Runs[1].End = at(21) }, OneHolder},
		"two plans ready at once":       {func(e *Evidence, _ *MR) { e.Locks[1].Project = "a" }, OneHolder},
		"a borrowed lock that is held":  {func(e *Evidence, _ *MR) { e.Locks[3].From, e.Locks[3].To = at(7), at(9) }, OneHolder},
		"a lock freed by another":       {func(e *Evidence, _ *MR) { e.Locks[2].MR = 3 }, OneHolder},
		"no answer":                     {func(_ *Evidence, m *MR) { m.Notes = m.Notes[:1] }, OneAnswer},
		"an answer to someone else":     {func(_ *Evidence, m *MR) { m.Notes[1] = "<!-- weft:reply-x -->\n@author-10 Done" }, OneAnswer},
		"two answers":                   {func(_ *Evidence, m *MR) { m.Notes = append(m.Notes, "<!-- weft:reply-y -->\n@author-1 No") }, OneAnswer},
		"two plan comments":             {func(_ *Evidence, m *MR) { m.Notes = append(m.Notes, m.Notes[0]) }, NoDouble},
		"no plan comment":               {func(_ *Evidence, m *MR) { m.Notes = m.Notes[1:] }, NothingStale},
		"a comment from before the end": {func(_ *Evidence, m *MR) { m.Notes[0] = "<!-- weft:plan -->\n### Plan for 4f2a9c1e" }, NothingStale},
		"a comment that is applying":    {func(_ *Evidence, m *MR) { m.Notes[0] += "\n`b` · ⏳ Applying" }, NothingStale},
		"running on an old commit":      {func(_ *Evidence, m *MR) { m.Statuses[0].State = "running" }, NothingStale},
		"red after a green merge":       {func(_ *Evidence, m *MR) { m.Statuses[1].State = "failed" }, NothingStale},
		"a lock left":                   {func(e *Evidence, _ *MR) { e.Last += "\n`b` · 🔒 Waiting for !2" }, NoLockLeft},
		"no last plan":                  {func(e *Evidence, _ *MR) { e.Last = "" }, NoLockLeft},
	} {
		t.Run(name, func(t *testing.T) {
			evidence := soundEvidence()
			c.spoil(&evidence, &evidence.MRs[0])
			if found := Check(evidence); !slices.Equal(rulesOf(found), []Rule{c.want}) {
				t.Fatalf("got %v, want only %q", found, c.want)
			}
		})
	}
}

func TestJournalPairsEndsWithTheLatestStart(t *testing.T) {
	runs, err := ParseRuns("start 1000000000 7 plan w 1 a -\nstart 2000000000 7 apply w 1 a f00\nend 3000000000 7\nstart 4")
	want := []Run{{Plan, 7, "w", 1, "a", "-", at(1), time.Time{}}, {Apply, 7, "w", 1, "a", "f00", at(2), at(3)}}
	if diff := cmp.Diff(want, runs); err != nil || diff != "" {
		t.Fatalf("%v\n%s", err, diff)
	}
	for _, journal := range []string{"end 1 7\n", "start 1 7 apply w 1 a\n"} {
		if _, err := ParseRuns(journal); err == nil {
			t.Errorf("%q was accepted", journal)
		}
	}
}
