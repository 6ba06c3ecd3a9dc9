// Package yamlfile reads YAML that people type: within limits, and with every mistake named at its place.
package yamlfile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agext/levenshtein"
)

const (
	// maxInError limits the mistakes that Problems.Error spells out, so that they fit in a comment.
	maxInError = 50
	// maxComparisons limits the search for near names in one file, which would otherwise be quadratic.
	maxComparisons = 100_000
	// maxQuoted limits the characters of a file that a message repeats.
	maxQuoted = 80
)

// Problem is a remark on a place in a file. Line and Column count from 1, and are 0 if unknown.
type Problem struct {
	File   string `json:"file"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
	Text   string `json:"text"` // plain text on one line; it may quote the file
}

func (p Problem) String() string {
	switch {
	case p.Line == 0:
		return fmt.Sprintf("%s: %s", p.File, p.Text)
	case p.Column == 0:
		return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Text)
	}
	return fmt.Sprintf("%s:%d:%d: %s", p.File, p.Line, p.Column, p.Text)
}

// Problems are a file's mistakes, in the order of the file.
type Problems []Problem

// Error gives one mistake a line.
func (p Problems) Error() string {
	var lines []string
	for _, problem := range p[:min(len(p), maxInError)] {
		lines = append(lines, problem.String())
	}
	if len(p) > maxInError {
		lines = append(lines, fmt.Sprintf("and %d more; weft config check lists them", len(p)-maxInError))
	}
	return strings.Join(lines, "\n")
}

// Position counts from 1. Its zero value stands for the whole file.
type Position struct{ Line, Column int }

// Reader reads one file. It notes a mistake and goes on, so that one reading finds them all.
// Each thing is said once, however many aliases repeat it.
type Reader struct {
	file              string
	limits            Limits
	mistakes, notices map[Problem]bool
	comparisons       int
}

// NewReader takes the file's name for its messages.
func NewReader(file string, limits Limits) *Reader {
	return &Reader{file: file, limits: limits, mistakes: map[Problem]bool{}, notices: map[Problem]bool{}}
}

// File returns the file's name.
func (r *Reader) File() string { return r.file }

// Refuse notes a mistake.
func (r *Reader) Refuse(at Position, format string, args ...any) {
	r.add(r.mistakes, at, format, args...)
}

// Announce notes what is accepted but has no effect.
func (r *Reader) Announce(at Position, format string, args ...any) {
	r.add(r.notices, at, format, args...)
}

func (r *Reader) add(to map[Problem]bool, at Position, format string, args ...any) {
	switch {
	case len(to) < r.limits.Findings:
		to[Problem{r.file, at.Line, at.Column, fmt.Sprintf(format, args...)}] = true
	case len(to) == r.limits.Findings:
		to[Problem{File: r.file, Text: fmt.Sprintf("only the first %d findings are listed", r.limits.Findings)}] = true
	}
}

// IsFull reports whether further mistakes would be dropped, so that reading can stop.
func (r *Reader) IsFull() bool { return len(r.mistakes) > r.limits.Findings }

// Mistakes returns what was refused, in the order of the file.
func (r *Reader) Mistakes() Problems { return sorted(r.mistakes) }

// Notices returns what was announced, in the order of the file.
func (r *Reader) Notices() []Problem { return sorted(r.notices) }

// Err returns the mistakes as Problems, or nil if there are none.
func (r *Reader) Err() error {
	if len(r.mistakes) == 0 {
		return nil
	}
	return r.Mistakes()
}

func sorted(set map[Problem]bool) []Problem {
	return slices.SortedFunc(maps.Keys(set), func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column), cmp.Compare(a.Text, b.Text))
	})
}

// Hint ends a message about an unknown word: with the nearest valid one or, if there are few, with all.
func (r *Reader) Hint(word string, valid []string) string {
	const few = 20
	if r.comparisons += len(valid); r.comparisons > maxComparisons {
		return ""
	}
	word = strings.ToLower(clip(word))
	nearest, best := "", 0.49
	for _, candidate := range valid {
		if score := levenshtein.Match(word, strings.ToLower(clip(candidate)), nil); score > best {
			nearest, best = candidate, score
		}
	}
	if nearest != "" {
		return "; did you mean " + Quote(nearest) + "?"
	}
	if len(valid) == 0 || len(valid) > few {
		return ""
	}
	quoted := make([]string, len(valid))
	for i, candidate := range valid {
		quoted[i] = Quote(candidate)
	}
	return "; choose from " + strings.Join(quoted, ", ")
}

func clip(text string) string {
	if short := fmt.Sprintf("%.*s", maxQuoted, text); len(short) < len(text) {
		return short + "..."
	}
	return text
}

// Quote makes a file's text safe and short enough for a message.
func Quote(text string) string { return strconv.Quote(clip(text)) }
