package planpolicy

import (
	"regexp"
	"strings"
	"sync"

	"github.com/terraweft/weft/protocol"
)

// countsFailures matches conftest's summary, or its JSON, when there are some.
var countsFailures = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[1-9]\d* failure|failures": \[`) })

// isCut reports whether the worker has put its mark in place of the middle of PolicyOutput.
func (j Job) isCut() bool {
	return len(j.Result.PolicyOutput) > protocol.MaxExcerpt/2 && strings.Contains(j.Result.PolicyOutput, "\n[...]\n")
}

func (j Job) count(kind protocol.StepKind) (count int) {
	for _, step := range j.Steps {
		if step.Kind == kind {
			count++
		}
	}
	return count
}

// needsRego reports whether the sets' own rules are evaluated. A custom check stands in for
// them only if it has a script, and its stage does not ask for them too.
func (j Job) needsRego() bool {
	return !j.Custom || j.count(protocol.StepRun) == 0 || j.count(protocol.StepPolicyCheck) > 0
}

// scriptFailure says why the stage's run steps fail the plan, if they do.
func (j Job) scriptFailure() string {
	output, scripts := strings.TrimSpace(j.Result.PolicyOutput), j.count(protocol.StepRun)
	switch {
	case j.Result.PolicyFailed:
		return "A run step of the policy_check stage failed."
	case !j.Custom || scripts == 0:
		return ""
	case output == "":
		return "The custom policy check printed nothing, which counts as a failure."
	// The steps' outputs come joined, so with several, any line may be the start of one.
	case countsFailures().MatchString(output), strings.HasPrefix(output, "FAIL"), scripts > 1 && hasFailLine(output):
		return "The custom policy check reports failures."
	case j.isCut():
		return "The custom policy check printed too much to be read in full, which counts as a failure. Have it print a summary."
	}
	return ""
}

func hasFailLine(output string) bool {
	for line := range strings.Lines(output) {
		if strings.HasPrefix(strings.TrimSpace(line), "FAIL") {
			return true
		}
	}
	return false
}
