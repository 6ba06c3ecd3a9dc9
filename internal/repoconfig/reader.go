package repoconfig

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/terraweft/weft/internal/yamlfile"
)

// MaxBytes limits the size of either file.
const MaxBytes = 16 << 20

var limits = yamlfile.Limits{
	Bytes: MaxBytes, Values: 1_000_000, Items: 100_000, Depth: 64, Findings: 1000,
	Shorten: "with globs in dir, or let Weft find the projects",
}

type (
	// Problem is a remark on a place in a file.
	Problem = yamlfile.Problem
	// Problems are a file's mistakes. Every error of this package is one.
	Problems = yamlfile.Problems
	// Notice says that a key is accepted but has no effect. Callers announce it.
	Notice = Problem

	field    = yamlfile.Field
	keys     = yamlfile.Keys
	position = yamlfile.Position
)

// reader turns nodes into values.
type reader struct {
	*yamlfile.Reader
	untrusted bool            // the file is a repository's
	legacy    bool            // the file is of version 2
	required  map[string]bool // the keys that have had a requirement so far

	regexps    map[string]*regexp.Regexp
	regexpSize int
}

func newReader(file string) *reader {
	return &reader{Reader: yamlfile.NewReader(file, limits), required: map[string]bool{}, regexps: map[string]*regexp.Regexp{}}
}

// listOf reads each item of a list. The result is not nil, since an empty list differs from none.
func listOf[T any](r *reader, f field, read func(field) T) []T {
	values := []T{}
	for _, item := range r.List(f) {
		if r.IsFull() {
			break
		}
		values = append(values, read(item))
	}
	return values
}

func (r *reader) text(f field) string {
	text, _ := r.Scalar(f)
	return text
}

// checked returns a value, unless fault has something to say against it.
func (r *reader) checked(f field, fault func(string) string) string {
	text, ok := r.Scalar(f)
	if !ok {
		return ""
	}
	if why := fault(text); why != "" {
		r.Refuse(f.At, "%s %s %s", f.Key, yamlfile.Quote(text), why)
		return ""
	}
	return text
}

func (r *reader) boolean(f field) bool {
	text, ok := r.Scalar(f)
	switch strings.ToLower(text) {
	case "true", "yes", "y", "on":
		return true
	case "false", "no", "n", "off":
	default:
		if ok {
			r.Refuse(f.At, "%s must be true or false, not %s", f.Key, yamlfile.Quote(text))
		}
	}
	return false
}

func (r *reader) integer(f field) (int, bool) {
	text, ok := r.Scalar(f)
	number, err := strconv.Atoi(strings.TrimSuffix(text, ".0"))
	if ok && err != nil {
		r.Refuse(f.At, "%s must be a whole number, not %s", f.Key, yamlfile.Quote(text))
	}
	return number, err == nil
}

// oneOf returns the valid word that a value spells, in any case, or else an empty one.
func oneOf[T ~string](r *reader, f field, valid ...T) T {
	text, ok := r.Scalar(f)
	if !ok {
		return ""
	}
	words := make([]string, len(valid))
	for i, word := range valid {
		if words[i] = string(word); strings.EqualFold(text, words[i]) {
			return word
		}
	}
	r.Refuse(f.At, "%s cannot be %s%s", f.Key, yamlfile.Quote(text), r.Hint(text, words))
	return ""
}

// unused reads a key that Weft accepts and does not act on.
func (r *reader) unused(why string) func(field) {
	return func(f field) { r.Announce(f.At, "%s has no effect: %s", f.Key, why) }
}
