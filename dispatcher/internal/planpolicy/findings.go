package planpolicy

import (
	"maps"
	"slices"
	"strings"

	"github.com/terraweft/weft/dispatcher/internal/runs"
	"github.com/terraweft/weft/protocol"
)

// findings are a set's messages, each under a key that says which rule gave it and all that the rule gave.
type findings struct{ failures, warnings map[string]string }

func newFindings() findings { return findings{map[string]string{}, map[string]string{}} }

// summarize fills in the result's messages, counts and digest.
func (f findings) summarize(result *runs.PolicyResult, job Job) {
	failures := slices.Sorted(maps.Values(f.failures))
	identity := strings.Join(slices.Sorted(maps.Keys(f.failures)), "\n")
	if why := job.scriptFailure(); why != "" {
		failures = slices.Insert(failures, 0, why)
		identity += job.Result.PolicyOutput
		result.Sticky = result.Sticky && !job.isCut() // the digest would miss a new failure in the part that is gone
	}
	if len(failures) > 0 {
		result.Digest = protocol.DigestOf([]byte(identity))
	}
	// With --fail-on-warn in one step and not in another, a message is in both.
	maps.DeleteFunc(f.warnings, func(key, _ string) bool { _, fails := f.failures[key]; return fails })
	result.Failures, result.Failed = firstFew(failures), len(failures)
	result.Warnings, result.Warned = firstFew(slices.Sorted(maps.Values(f.warnings))), len(f.warnings)
}

func firstFew(messages []string) (few []string) {
	for _, message := range messages[:min(len(messages), maxMessages)] {
		few = append(few, cut(message, maxMessageBytes))
	}
	return few
}

func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
