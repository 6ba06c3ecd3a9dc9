package repoconfig

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agext/levenshtein"
)

const (
	// maxProblems limits the mistakes, and the notices, that are kept of one file.
	maxProblems = 1000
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

// Notice says that a key is accepted but has no effect. Callers announce it.
type Notice = Problem

// Problems are a file's mistakes, in the order of the file. Every error of this package is one.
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

type position struct{ line, column int }

// findings collects what there is to say of one file. Each thing is said once, however many aliases repeat it.
type findings struct {
	file              string
	mistakes, notices map[Problem]bool
	comparisons       int
}

func newFindings(file string) *findings {
	return &findings{file: file, mistakes: map[Problem]bool{}, notices: map[Problem]bool{}}
}

func (f *findings) refuse(at position, format string, args ...any) {
	f.add(f.mistakes, at, format, args...)
}

func (f *findings) announce(at position, format string, args ...any) {
	f.add(f.notices, at, format, args...)
}

func (f *findings) add(to map[Problem]bool, at position, format string, args ...any) {
	switch {
	case len(to) < maxProblems:
		to[Problem{f.file, at.line, at.column, fmt.Sprintf(format, args...)}] = true
	case len(to) == maxProblems:
		to[Problem{File: f.file, Text: fmt.Sprintf("only the first %d findings are listed", maxProblems)}] = true
	}
}

// isFull reports whether further mistakes would be dropped, so that reading can stop.
func (f *findings) isFull() bool { return len(f.mistakes) > maxProblems }

func (f *findings) err() error {
	if len(f.mistakes) == 0 {
		return nil
	}
	return Problems(sorted(f.mistakes))
}

func sorted(set map[Problem]bool) []Problem {
	var list []Problem
	for problem := range set {
		list = append(list, problem)
	}
	slices.SortFunc(list, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column), cmp.Compare(a.Text, b.Text))
	})
	return list
}

// hint ends a message about an unknown word: with the nearest valid one or, if there are few, with all.
func (f *findings) hint(word string, valid []string) string {
	const few = 20
	if f.comparisons += len(valid); f.comparisons > maxComparisons {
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
		return "; did you mean " + quote(nearest) + "?"
	}
	if len(valid) == 0 || len(valid) > few {
		return ""
	}
	quoted := make([]string, len(valid))
	for i, candidate := range valid {
		quoted[i] = quote(candidate)
	}
	return "; choose from " + strings.Join(quoted, ", ")
}

func clip(text string) string {
	if short := fmt.Sprintf("%.*s", maxQuoted, text); len(short) < len(text) {
		return short + "..."
	}
	return text
}

func quote(text string) string { return strconv.Quote(clip(text)) }
