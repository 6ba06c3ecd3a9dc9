// Package excerpt cuts text down to a size, between characters and, where that
// costs little, between lines.
package excerpt

import (
	"slices"
	"strings"
	"unicode/utf8"
)

const gap = "\n[...]\n"

// Start returns at most limit bytes from the start of text.
func Start(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	if end := strings.LastIndexByte(text[:limit+1], '\n'); end > limit/2 {
		return text[:end]
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}

// End returns at most limit bytes from the end of text.
func End(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	start := len(text) - limit
	if skip := strings.IndexByte(text[start-1:], '\n'); 0 <= skip && skip <= limit/2 {
		return text[start+skip:]
	}
	for start < len(text) && !utf8.RuneStart(text[start]) {
		start++
	}
	return text[start:]
}

// Ends returns at most limit bytes of text, with a mark in place of its middle.
func Ends(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	if limit < len(gap) {
		return End(text, limit)
	}
	half := (limit - len(gap)) / 2
	return Start(text, half) + gap + End(text, half)
}

// Tail is a writer that remembers the last Limit bytes.
type Tail struct {
	Limit int

	kept    []byte
	written int64
}

// Write never fails.
func (t *Tail) Write(p []byte) (int, error) {
	t.written += int64(len(p))
	// One byte over the limit lets End see whether the cut falls between lines.
	keep := t.Limit + 1
	t.kept = append(t.kept, p[max(0, len(p)-keep):]...)
	if len(t.kept) > 2*keep {
		t.kept = append(t.kept[:0], t.kept[len(t.kept)-keep:]...)
	}
	return len(p), nil
}

// Text returns the end of what was written, and the number of bytes before it.
func (t *Tail) Text() (text string, omitted int64) {
	text = End(string(t.kept), t.Limit)
	return text, t.written - int64(len(text))
}

// Shares divides limit among texts of the given sizes, so that no long one crowds out the rest.
func Shares(sizes []int, limit int) []int {
	shortestFirst := make([]int, len(sizes))
	for i := range shortestFirst {
		shortestFirst[i] = i
	}
	slices.SortStableFunc(shortestFirst, func(a, b int) int { return sizes[a] - sizes[b] })
	shares := make([]int, len(sizes))
	for done, i := range shortestFirst {
		shares[i] = min(sizes[i], max(0, limit)/(len(sizes)-done))
		limit -= shares[i]
	}
	return shares
}
