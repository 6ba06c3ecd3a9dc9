package repoconfig

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
)

var (
	parserMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
	aboutEncoding = regexp.MustCompile(`UTF-|Unicode character|control characters|surrogate`)
	aboutTab      = regexp.MustCompile(`tab character|cannot start any token`)
	tabIndent     = regexp.MustCompile(`^[ -]*\t[ \t]*[^\s#]`)
)

// debris is what editing and pasting leave in a file, and the parser notices elsewhere or not by name.
var debris = []struct {
	pattern *regexp.Regexp
	text    string
}{
	{regexp.MustCompile(`^<<<<<<< `), "a merge conflict is marked here; resolve it"},
	{regexp.MustCompile("^```"), "this line is a Markdown code fence; remove it"},
	{regexp.MustCompile(`^[ -]*(?:\w+:)?[\x{A0}\x{2000}-\x{200B}\x{202F}\x{3000}]`), "this line has a no-break or other special space; YAML needs plain spaces"},
}

// syntaxError adds the likely cause to the parser's message, which often has the wrong line or none.
func (f *findings) syntaxError(data []byte, err error) {
	parts := parserMessage.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	message := clip(parts[2])
	if strings.Contains(message, "max depth") {
		f.refuse(position{line: line}, "the file is nested more than %d levels deep", maxDepth)
		return
	}
	if aboutEncoding.MatchString(message) {
		f.refuse(position{line: line}, "the file is not plain text (%s); save it as UTF-8", message)
		return
	}
	if anchor := unknownAnchor.FindStringSubmatch(message); anchor != nil {
		found := lineOf(regexp.MustCompile(`\*`+regexp.QuoteMeta(anchor[1])), data, 1)
		f.refuse(position{line: found}, "no anchor &%s comes before this alias; if it is a pattern, put it in quotes", anchor[1])
		return
	}
	for _, kind := range debris {
		if found := lineOf(kind.pattern, data, 1); found > 0 {
			f.refuse(position{line: found}, "%s", kind.text)
			return
		}
	}
	if found := lineOf(tabIndent, data, line); found > 0 && aboutTab.MatchString(message) {
		f.refuse(position{line: found}, "this line is indented with a tab; YAML needs spaces")
		return
	}
	f.refuse(position{line: max(line, 1)},
		`this is not valid YAML: %s; check the indentation from here on, and put a value in quotes if it starts with * or !, or holds ": "`, message)
}

// lineOf returns the first line, not before from, that has a match, or 0.
func lineOf(pattern *regexp.Regexp, data []byte, from int) int {
	number := 0
	for line := range bytes.Lines(data) {
		if number++; number >= from && pattern.Match(line) {
			return number
		}
	}
	return 0
}
