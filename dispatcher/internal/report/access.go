package report

import (
	"slices"
	"strings"

	"github.com/terraweft/weft/dispatcher/internal/runs"
	"github.com/terraweft/weft/protocol"
)

const (
	maxReasonLines = 5
	maxReasonRunes = 1000 // of one line
)

// ruling is a decision with its project. The zero project is the merge request as a whole.
type ruling struct {
	project protocol.Project
	runs.Decision
}

func jobRulings(run runs.RunView) []ruling {
	var rulings []ruling
	for _, job := range run.Jobs {
		if job.Decision != nil {
			rulings = append(rulings, ruling{job.Project, *job.Decision})
		}
	}
	return rulings
}

func planDenials(plans []runs.PlanView) []ruling {
	var rulings []ruling
	for _, p := range missing(plans, runs.ReasonDenied) {
		if p.Decision != nil {
			rulings = append(rulings, ruling{p.Project, *p.Decision})
		}
	}
	return rulings
}

func anyDenied(run runs.RunView) bool {
	return slices.ContainsFunc(run.Jobs, func(job runs.Job) bool { return job.Reason == runs.ReasonDenied })
}

// byRule follows "allowed" or "denied".
func byRule(d *runs.Decision) string {
	if d == nil || d.Rule == "" {
		return ""
	}
	return " by " + code(d.Rule)
}

// allowedBy is "" unless a rule allowed it.
func allowedBy(lead string, d *runs.Decision) string {
	if d == nil || !d.Allow || d.Rule == "" {
		return ""
	}
	return lead + byRule(d)
}

func subjects(rulings []ruling) string {
	if rulings[0].project == (protocol.Project{}) {
		return "this merge request"
	}
	rows := make([]row, len(rulings))
	for i, r := range rulings {
		rows[i].project = r.project
	}
	return names(rows)
}

// denials gives each different reason once.
func denials(rulings []ruling, space *room) string {
	var parts []string
	hidden := 0
	denied := where(rulings, func(r ruling) bool { return !r.Allow })
	for _, g := range groupBy(denied, func(r ruling) string { return r.Rule + "\x00" + r.Reason }) {
		part := blocks("⛔ **Denied** for "+subjects(g)+byRule(&g[0].Decision)+".", reasonLines(g[0].Reason))
		if space.take(part) {
			parts = append(parts, part)
		} else {
			hidden += len(g)
		}
	}
	if len(parts) > maxErrors {
		parts = append(parts[:maxErrors], fold(count(len(parts)-maxErrors, "more reason"), blocks(parts[maxErrors:]...), false))
	}
	if hidden > 0 {
		parts = append(parts, "There is no room for the reasons of "+count(hidden, "denied project")+". To see one, name it with `-d`.")
	}
	return blocks(parts...)
}

// reasonLines uses code spans, since sentences in a code block would not wrap.
func reasonLines(reason string) string {
	var lines []string
	for line := range strings.Lines(reason) {
		if line = strings.TrimSpace(line); line != "" && len(lines) < maxReasonLines {
			lines = append(lines, "- "+span(oneLine(line, maxReasonRunes)))
		}
	}
	return strings.Join(lines, "\n")
}

// decisions gives the rules and the reasons of a run whose reply has no table.
func decisions(run runs.RunView, space *room) string {
	rulings := jobRulings(run)
	var allowed []string
	for _, g := range groupBy(rulings, func(r ruling) string { return allowedBy("Allowed", &r.Decision) }) {
		allowed = append(allowed, space.fitting(allowedBy("Allowed", &g[0].Decision)+" for "+subjects(g)+"."))
	}
	return blocks(denials(rulings, space), blocks(allowed...))
}
