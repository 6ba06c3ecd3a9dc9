// Package report turns what is stored about a merge request into comments and
// commit statuses. All of Weft's wording is here, and none of it does I/O or
// reads the clock.
package report

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/terraweft/weft/dispatcher/internal/command"
	"github.com/terraweft/weft/dispatcher/internal/forge"
	"github.com/terraweft/weft/protocol"
)

// Writer writes for one installation and forge.
type Writer struct {
	Prefix     string // starts the commands that it suggests
	StatusName string
	URL        string // of the dispatchers, which serve the output
	Style      forge.Style
}

// command is the comment to write.
func (w Writer) command(c command.Command) string { return w.Prefix + " " + c.String() }

// commandFor is the command for one project alone.
func commandFor(verb command.Verb, p protocol.Project) command.Command {
	selector := protocol.Selector{Dir: p.Dir}
	switch {
	case p.Name != "":
		selector = protocol.Selector{Name: p.Name}
	case p.Workspace != protocol.DefaultWorkspace:
		selector.Workspace = p.Workspace
	}
	return command.Command{Verb: verb, Select: selector}
}

// step is a sentence, then a command in a block, which the forge gives a copy button.
func (w Writer) step(lead string, c command.Command) string {
	return lead + "\n\n```\n" + w.command(c) + "\n```"
}

// output links to an attempt's artifact. It is "" if there was no attempt.
func (w Writer) output(label string, attempt protocol.AttemptID, artifact protocol.Artifact) string {
	if attempt == "" {
		return ""
	}
	return link(label, strings.TrimRight(w.URL, "/")+"/output/"+url.PathEscape(string(attempt))+"/"+string(artifact))
}

func (w Writer) log(attempt protocol.AttemptID) string {
	return w.output("log", attempt, protocol.ArtifactLog)
}

// mergeRequest refers to another merge request of the same repository.
func (w Writer) mergeRequest(mr protocol.MR) string {
	if mr.Number == 0 {
		return "another merge request"
	}
	return fmt.Sprintf("%s%d", w.Style.MRSigil, mr.Number)
}

// count is a number with its noun.
func count(n int, noun string) string {
	return fmt.Sprintf("%d %s", n, pick(n, noun, noun+"s"))
}

// pick chooses the words that agree with a number.
func pick(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

// join joins the parts that are not empty.
func join(separator string, parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, separator)
}

// blocks joins paragraphs, tables and fences.
func blocks(parts ...string) string { return join("\n\n", parts...) }

// tense holds the words for resources that are added, changed, destroyed and imported.
type tense [4]string

var (
	future = tense{"to add", "to change", "to destroy", "to import"}
	past   = tense{"added", "changed", "destroyed", "imported"}
)

// changes puts counts in words, with destroys in bold.
func changes(c *protocol.Counts, t tense) string {
	if c == nil {
		return "not counted"
	}
	part := func(n int, form, words string) string {
		if n == 0 {
			return ""
		}
		return fmt.Sprintf(form, n, words)
	}
	destroy := part(c.Destroy, "**%d %s**", t[2])
	if c.Replace > 0 {
		destroy += fmt.Sprintf(" (%d by replacement)", c.Replace)
	}
	if text := join(", ", part(c.Add, "%d %s", t[0]), part(c.Change, "%d %s", t[1]), destroy, part(c.Import, "%d %s", t[3])); text != "" {
		return text
	}
	return "no resource changes"
}

// total puts the sum of several projects' counts in words.
func total(all []*protocol.Counts, t tense) string {
	var sum protocol.Counts
	uncounted := 0
	for _, c := range all {
		if c == nil {
			uncounted++
			continue
		}
		sum.Add += c.Add
		sum.Change += c.Change
		sum.Destroy += c.Destroy
		sum.Replace += c.Replace
		sum.Import += c.Import
	}
	switch uncounted {
	case len(all):
		return ""
	case 0:
		return changes(&sum, t)
	}
	return changes(&sum, t) + ", besides " + count(uncounted, "project") + " not counted"
}
