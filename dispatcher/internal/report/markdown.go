package report

import (
	"html"
	"strings"
	"unicode"

	"github.com/terraweft/weft/dispatcher/internal/forge"
	"github.com/terraweft/weft/internal/lazy"
	"github.com/terraweft/weft/protocol"
)

// Text from a repository or a comment enters a note only through this file,
// and only as code: forges find mentions, references and links in any other text.
// The one exception is a step's Markdown, which rewrite.go writes anew.

const (
	maxName = 160 // characters of a name or of a list of arguments
	// maxFence stays below the length at which renderers stop counting a fence.
	maxFence = 16
)

var (
	ansi        = lazy.Regexp(`\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))`)
	backticks   = lazy.Regexp("`+")
	closesFence = lazy.Regexp("(?m)^ {0,3}(?:```|~~~)")
	// Older GitLab finds quick actions and block quotes by pattern, and may mistake where a fence ends.
	actsAtMargin = lazy.Regexp(`(?m)^(?:/|>>>)`)
	planMark     = lazy.Regexp(`(?m)^( +)([-+~]) `)
	userName     = lazy.Regexp(`^\w[\w.-]{0,254}$`)

	linkEscapes = strings.NewReplacer(" ", "%20", "(", "%28", ")", "%29", "<", "%3C", ">", "%3E", "|", "%7C", `\`, "%5C", "`", "%60")
	// A zero-width space keeps a name's own backslash from undoing the escape.
	cellEscapes = strings.NewReplacer(`\|`, "\\\u200b\\|", "|", `\|`)
)

// printable drops colours and carriage returns, and marks any other character that could hide or reorder text.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return -1
		case r == '\n' || r == '\t':
			return r
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			return unicode.ReplacementChar
		}
		return r
	}, ansi().ReplaceAllString(text, ""))
}

// oneLine is printable text of at most so many characters. It loses its middle, since paths differ at the end.
func oneLine(text string, most int) string {
	runes := []rune(strings.ReplaceAll(printable(text), "\n", "␤"))
	if len(runes) > most {
		return string(runes[:most/2]) + "…" + string(runes[len(runes)-most/2:])
	}
	return string(runes)
}

// code is a short code span that the text cannot close.
func code(text string) string { return span(oneLine(text, maxName)) }

// span is a code span for one printable line.
func span(text string) string {
	if strings.TrimSpace(text) == "" {
		return "` `"
	}
	taken := map[string]bool{}
	for _, run := range backticks().FindAllString(text, -1) {
		taken[run] = true
	}
	mark := "`"
	for taken[mark] {
		mark += "`"
	}
	if len(taken) > 0 {
		text = " " + text + " "
	}
	return mark + text + mark
}

func name(p protocol.Project) string { return code(p.String()) }

// htmlName is a project's name for a <summary>, where Markdown is not read.
func htmlName(p protocol.Project) string {
	return "<code>" + strings.ReplaceAll(html.EscapeString(oneLine(p.String(), maxName)), "@", "&#64;") + "</code>"
}

// fence is a code block that the text cannot close. It is "" for blank text.
func fence(language, text string) string {
	text = strings.TrimRight(strings.TrimLeft(printable(text), "\n"), " \t\n")
	if text == "" {
		return ""
	}
	length := 3
	for _, run := range backticks().FindAllString(text, -1) {
		length = max(length, min(len(run)+1, maxFence))
	}
	text = actsAtMargin().ReplaceAllString(closesFence().ReplaceAllString(text, "    $0"), " $0")
	mark := strings.Repeat("`", length)
	return mark + language + "\n" + text + "\n" + mark
}

// diff is a plan with its marks moved to the margin, where they colour the line.
// Lines of a heredoc stay, since a dash there may be a YAML list's.
func diff(plan string) string {
	lines := strings.Split(printable(plan), "\n")
	inHeredoc := false
	for i, line := range lines {
		if inHeredoc {
			inHeredoc = !strings.HasPrefix(strings.TrimSpace(line), "EOT")
			continue
		}
		inHeredoc = strings.HasSuffix(line, "<<-EOT") || strings.Contains(line, "<<-EOT #")
		if m := planMark().FindStringSubmatch(line); m != nil {
			lines[i] = strings.Replace(m[2], "~", "!", 1) + m[1] + line[len(m[0])-1:]
		}
	}
	return fence("diff", strings.Join(lines, "\n"))
}

// fold hides Markdown behind a summary, which is HTML.
func fold(summary, body string, open bool) string {
	tag := "<details>"
	if open {
		tag = "<details open>"
	}
	return blocks(tag+"<summary>"+summary+"</summary>", body, "</details>")
}

func link(label, target string) string {
	return "[" + label + "](" + linkEscapes.Replace(oneLine(target, len(target))) + ")"
}

func tableRow(cells ...string) string {
	for i, cell := range cells {
		cells[i] = cellEscapes.Replace(cell)
	}
	return "| " + strings.Join(cells, " | ") + " |"
}

// mention notifies the user and nobody else.
func mention(user forge.User) string {
	switch {
	case user.Name == "":
		return ""
	case userName().MatchString(user.Name) && !strings.EqualFold(user.Name, "all"):
		return "@" + user.Name
	}
	return code(user.Name)
}
