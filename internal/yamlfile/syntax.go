package yamlfile

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
)

// debris is what editing and pasting leave in a file, and the parser notices elsewhere or not by name.
var debris = []struct{ pattern, text string }{
	{`^<<<<<<< `, "a merge conflict is marked here; resolve it"},
	{"^```", "this line is a Markdown code fence; remove it"},
	{`^[ -]*(?:\w+:)?[\x{A0}\x{2000}-\x{200B}\x{202F}\x{3000}]`, "this line has a no-break or other special space; YAML needs plain spaces"},
}

// syntaxError adds the likely cause to the parser's message, which often has the wrong line or none.
func (r *Reader) syntaxError(data []byte, err error) {
	parts := regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`).FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	message := clip(parts[2])
	if strings.Contains(message, "max depth") {
		r.Refuse(Position{Line: line}, "the file is nested more than %d levels deep", r.limits.Depth)
		return
	}
	if regexp.MustCompile(`UTF-|Unicode character|control characters|surrogate`).MatchString(message) {
		r.Refuse(Position{Line: line}, "the file is not plain text (%s); save it as UTF-8", message)
		return
	}
	if anchor := regexp.MustCompile(`^unknown anchor '(.*)' referenced`).FindStringSubmatch(message); anchor != nil {
		found := lineOf(`\*`+regexp.QuoteMeta(anchor[1]), data, 1)
		r.Refuse(Position{Line: found}, "no anchor &%s comes before this alias; if it is a pattern, put it in quotes", anchor[1])
		return
	}
	for _, kind := range debris {
		if found := lineOf(kind.pattern, data, 1); found > 0 {
			r.Refuse(Position{Line: found}, "%s", kind.text)
			return
		}
	}
	aboutTab := regexp.MustCompile(`tab character|cannot start any token`)
	if found := lineOf(`^[ -]*\t[ \t]*[^\s#]`, data, line); found > 0 && aboutTab.MatchString(message) {
		r.Refuse(Position{Line: found}, "this line is indented with a tab; YAML needs spaces")
		return
	}
	r.Refuse(Position{Line: max(line, 1)},
		`this is not valid YAML: %s; check the indentation from here on, and put a value in quotes if it starts with * or !, or holds ": "`, message)
}

// lineOf returns the first line, not before from, that has a match, or 0.
func lineOf(expression string, data []byte, from int) int {
	pattern, number := regexp.MustCompile(expression), 0
	for line := range bytes.Lines(data) {
		if number++; number >= from && pattern.Match(line) {
			return number
		}
	}
	return 0
}
