package repoconfig

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/terraweft/weft/internal/yamlfile"
	"github.com/terraweft/weft/protocol"
)

var hookCommands = []string{"plan", "apply", "import", "state", "unlock", "cancel", "version", "approve_policies", "force-unlock", "policy_check"}

type hook struct {
	protocol.Hook
	commands []string // none means all
}

func (r *reader) hook(f field) (h hook) {
	found := r.Object(f, "a hook", r.withScript(&h.Script, "run", keys{
		"description": func(f field) { h.Description = r.text(f) },
		"commands":    func(f field) { h.commands = r.hookCommands(f) },
	}))
	r.Require(f, "a hook", found, "run")
	return h
}

func (r *reader) hookCommands(f field) []string {
	var text string
	if f.Is(yaml.SequenceNode) {
		text = strings.Join(listOf(r, f, r.text), ",")
	} else {
		text = r.text(f)
	}
	names := commandNames(text)
	for _, name := range names {
		if !slices.Contains(hookCommands, name) {
			r.Refuse(f.At, "%s is not a command%s", yamlfile.Quote(name), r.Hint(name, hookCommands))
		}
	}
	return names
}

// commandNames splits a list of commands, and gives each its one spelling.
func commandNames(text string) (names []string) {
	isSeparator := func(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune(",;|", c) }
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), isSeparator) {
		switch {
		case word == "rm" && len(names) > 0 && names[len(names)-1] == "state":
		case word == "state_rm":
			names = append(names, "state")
		case word == "autoplan":
			names = append(names, "plan")
		default:
			names = append(names, word)
		}
	}
	return names
}

// PreHooks returns the hooks that run before a command, such as "plan" or "state".
func (r Rules) PreHooks(command string) []protocol.Hook { return hooksFor(command, "Pre", r.preHooks) }

// PostHooks returns the hooks that run after a command.
func (r Rules) PostHooks(command string) []protocol.Hook {
	return hooksFor(command, "Post", r.postHooks)
}

func hooksFor(command, when string, hooks []hook) (chosen []protocol.Hook) {
	name := strings.Join(commandNames(command), " ")
	for i, h := range hooks {
		if len(h.commands) > 0 && !slices.Contains(h.commands, name) {
			continue
		}
		if h.Description == "" {
			h.Description = fmt.Sprintf("%s workflow hook #%d", when, i)
		}
		chosen = append(chosen, h.Hook)
	}
	return chosen
}
