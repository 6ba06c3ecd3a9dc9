package fakegitlab

import (
	"regexp"
	"slices"
	"strings"
)

var (
	actionLine = regexp.MustCompile(`^/[A-Za-z_]+(\s|$)`)
	fenceLine  = regexp.MustCompile("^ {0,3}(?:(`{3,})[^`]*$|(~{3,}))")
	blockTag   = regexp.MustCompile(`(?i)^ {0,3}</?(blockquote|details|div|p|summary|table)(\s|/?>|$)`)
	rawTag     = regexp.MustCompile(`(?i)^ {0,3}<(pre(\s|>|$)|!--)`)
)

// QuickActions lists the lines of the bot's notes that GitLab would have run,
// such as /approve. The stand-in only records them.
func (s *Server) QuickActions() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.quickActions)
}

// quickActions finds the commands in a note's top-level paragraphs.
func quickActions(body string) []string {
	var actions []string
	lines := strings.Split(body, "\n")
	for i := 0; i < len(lines); i++ {
		if actionLine.MatchString(lines[i]) {
			actions = append(actions, lines[i])
		}
		i += blockLength(lines[i:])
	}
	return actions
}

// blockLength counts the further lines of the code or HTML block that the first line opens, if any.
func blockLength(lines []string) int {
	until := func(from int, last func(string) bool) int {
		if n := slices.IndexFunc(lines[from:], last); n >= 0 {
			return from + n
		}
		return len(lines)
	}
	if fence := fenceLine.FindStringSubmatch(lines[0]); fence != nil {
		return until(1, regexp.MustCompile(`^ {0,3}`+fence[1]+fence[2]+`+[ \t]*$`).MatchString)
	}
	if tag := rawTag.FindStringSubmatch(lines[0]); tag != nil {
		end := "</pre>"
		if tag[1] == "!--" {
			end = "-->"
		}
		return until(0, func(line string) bool { return strings.Contains(strings.ToLower(line), end) })
	}
	if blockTag.MatchString(lines[0]) {
		return until(1, func(line string) bool { return strings.Trim(line, " \t") == "" })
	}
	return 0
}
