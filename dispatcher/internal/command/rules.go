package command

import (
	"slices"
	"strings"
)

// Allows reports whether the installation takes the command.
func (p Parser) Allows(c Command) bool { return p.IsOn(c.Verb) && p.forbid(c) == nil }

// IsOn reports whether the installation takes any command with the verb.
func (p Parser) IsOn(verb Verb) bool {
	if p.Allowed == nil {
		return verb != Import && verb != StateRm
	}
	return verb == Help || slices.Contains(p.Allowed, verb)
}

func (p Parser) verbsOn() []Verb {
	return slices.DeleteFunc(slices.Clone(verbs), func(verb Verb) bool { return !p.IsOn(verb) })
}

// forbid says why the installation refuses a command that reads well.
func (p Parser) forbid(c Command) *Mistake {
	if p.NoApplyAll && c.Verb == Apply && c.Select.IsZero() {
		return mistakef("An apply must name its projects with -d or -p, because this server runs with --disable-apply-all.")
	}
	args := c.ExtraArgs
	if c.Destroy {
		args = append([]string{"-destroy"}, args...)
	}
	for _, blocked := range p.Blocked {
		name := flagName("-" + strings.TrimLeft(strings.TrimSpace(blocked), "-"))
		if name != "" && slices.ContainsFunc(args, func(arg string) bool { return flagName(arg) == name }) {
			return mistakef("-%s is turned off on this server, by --blocked-extra-args.", name)
		}
	}
	return nil
}
