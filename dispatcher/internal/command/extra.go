package command

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// arity says whether an option of Terraform takes a value.
type arity int

const (
	toggle  arity = iota // alone, or with =true or =false
	valued               // with =VALUE or the next word
	onlyOff              // with =false, which is what Weft sets anyway
)

// options are all that may follow "--". An allow-list, because any new option
// of Terraform may name a file to read or write.
var options = map[Verb]map[string]arity{
	Plan: {
		"destroy": toggle, "refresh": toggle, "refresh-only": toggle, "compact-warnings": toggle, "no-color": toggle,
		"target": valued, "exclude": valued, "replace": valued, "var": valued, "var-file": valued,
		"parallelism": valued, "lock-timeout": valued, "lock": onlyOff, "input": onlyOff,
	},
	Apply:   {"parallelism": valued, "lock-timeout": valued, "compact-warnings": toggle, "no-color": toggle, "input": onlyOff},
	Import:  {"var": valued, "var-file": valued, "parallelism": valued, "lock-timeout": valued, "no-color": toggle, "input": onlyOff},
	StateRm: {"lock-timeout": valued, "no-color": toggle},
}

// withExtraArgs checks what followed "--". Options come out with one dash.
func (c Command) withExtraArgs(words []word) (Command, *Mistake) {
	for i := 0; i < len(words); i++ {
		arg, name := words[i].text, flagName(words[i].text)
		kind, allowed := options[c.Verb][name]
		if !allowed {
			return Command{}, c.refuse(arg)
		}
		_, value, joined := strings.Cut(arg, "=")
		args := []string{"-" + name}
		switch {
		case joined:
			args[0] += "=" + value
		// Terraform picks some options out of its arguments first, so a value must not look like one.
		case kind == valued && i+1 < len(words) && !strings.HasPrefix(words[i+1].text, "-"):
			i++
			value = words[i].text
			args = append(args, value)
		}
		if mistake := c.checkValue(name, kind, value); mistake != nil {
			return Command{}, mistake
		}
		c.ExtraArgs = append(c.ExtraArgs, args...)
	}
	return c, nil
}

func (c Command) refuse(arg string) *Mistake {
	name := flagName(arg)
	flag, _, _ := strings.Cut(arg, "=")
	_, forPlan := options[Plan][name]
	switch {
	case options[c.Verb] == nil:
		return mistakef("%s takes nothing after --.", c.Verb)
	case name == "":
		return mistakef("%s is not an option. Only Terraform's options and their values may follow --.", cite(arg))
	case c.Verb == Apply && forPlan && name != "lock":
		return mistakef("An apply carries out the saved plan as it is. Give %s to a new plan instead.", cite(flag))
	}
	names := slices.Sorted(maps.Keys(options[c.Verb]))
	return mistakef("%s is not allowed after --. The options for %s are -%s.", cite(flag), c.Verb, strings.Join(names, ", -"))
}

func (c Command) checkValue(name string, kind arity, value string) *Mistake {
	switch {
	case kind == valued && value == "":
		return mistakef("-%s needs a value.", name)
	case kind == onlyOff && value != "false":
		return mistakef("Weft always runs %s with -%s=false.", c.Verb, name)
	case name != "var-file":
		return nil
	case path.IsAbs(value) || value[0] == '~' || c.Select.Dir != "" && climbs(path.Join(c.Select.Dir, value)):
		return mistakef("The var file %s is outside the repository. Give its path from the project's folder.", cite(value))
	// These parts of a glob may stand for fewer folders than they seem to.
	case (c.Select.Dir == "" || strings.Contains(c.Select.Dir, "**") || strings.Contains(c.Select.Dir, "{")) && climbs(path.Clean(value)):
		return mistakef("The var file %s may be outside the repository. Name the project's folder with -d.", cite(value))
	}
	return nil
}
