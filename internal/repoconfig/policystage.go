package repoconfig

import (
	"reflect"
	"slices"
	"strings"

	"github.com/google/shlex"

	"github.com/terraweft/weft/internal/yamlfile"
	"github.com/terraweft/weft/protocol"
)

// conftestArgs splits a policy_check step's extra_args into words, since "-n name" is often written as one item.
func (r *reader) conftestArgs(f field, args []string) (words []string) {
	for _, arg := range args {
		split, err := shlex.Split(arg)
		if err != nil {
			r.Refuse(f.At, "extra_args: %s cannot be split into words: %v", yamlfile.Quote(arg), err)
		}
		words = append(words, split...)
	}
	readsFiles := func(word string) bool { return strings.HasPrefix(word, "-d") || strings.HasPrefix(word, "--data") }
	if r.untrusted && slices.ContainsFunc(words, readsFiles) {
		r.Refuse(f.At, "--data names files on the dispatcher's host, which only the server's workflows may do; remove it")
	}
	return words
}

// policyStage is the stage of a project that has left the workflow that the server assigns, for
// another of the server's or for its own. What the assigned one checks stays, and goes first, unless
// the server's other workflow has something of the same kind in its place.
func policyStage(assigned, chosen []protocol.Step, ofServer, custom bool) []protocol.Step {
	hasScripts, hasArgs := ofServer && slices.ContainsFunc(chosen, isRun), ofServer && slices.ContainsFunc(chosen, isCheckWithArgs)
	if custom && hasScripts {
		return chosen
	}
	kept := slices.Clone(assigned)
	if isReplaced := custom && slices.ContainsFunc(kept, isRun); !isReplaced && !slices.ContainsFunc(kept, isCheck) {
		kept = append(kept, protocol.Step{Kind: protocol.StepPolicyCheck})
	}
	kept = slices.DeleteFunc(kept, func(step protocol.Step) bool { return isCheck(step) && hasArgs || !isCheck(step) && hasScripts })
	// A stage that was left out has the default steps, which would run Rego where the server has only scripts.
	if reflect.DeepEqual(chosen, builtInWorkflow().PolicyCheck) && (reflect.DeepEqual(kept, chosen) || !slices.ContainsFunc(kept, isCheck)) {
		return kept
	}
	return append(kept, chosen...)
}

func isRun(step protocol.Step) bool { return step.Kind == protocol.StepRun }

func isCheck(step protocol.Step) bool { return step.Kind == protocol.StepPolicyCheck }

func isCheckWithArgs(step protocol.Step) bool { return isCheck(step) && len(step.ExtraArgs) > 0 }
