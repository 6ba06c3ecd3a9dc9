package config

import (
	"errors"
	"io"
	"strings"

	"github.com/spf13/pflag"
)

// ErrHelp means that the arguments ask for the help text.
var ErrHelp = pflag.ErrHelp

// Flags describes a role's flags, for help and completion. Load does the parsing.
func Flags(role Role) *pflag.FlagSet {
	flags := pflag.NewFlagSet("weft", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.SortFlags = false
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName { return pflag.NormalizedName(spelling(name)) })
	for _, s := range table(new(Settings)) {
		for _, name := range []string{s.name, s.alias} {
			if name == "" {
				continue
			}
			flag := flags.VarPF(flagKind(s.value.kind), name, "", s.usage(role))
			flag.DefValue, flag.Hidden = s.preset, s.roles&role == 0 || name == s.alias
			if s.value.kind == switchKind {
				flag.NoOptDefVal = "true"
			}
		}
	}
	return flags
}

func (s setting) usage(role Role) string {
	usage := s.help
	if s.alias != "" {
		usage += " (also --" + s.alias + ")"
	}
	if s.required&role != 0 {
		usage += " (required)"
	}
	if s.derived != "" {
		usage += " (default " + s.derived + ")"
	}
	return usage
}

// flagKind is a pflag.Value that holds nothing, so that pflag never rejects or prints a value.
type flagKind string

func (k flagKind) Type() string   { return string(k) }
func (flagKind) String() string   { return "" }
func (flagKind) Set(string) error { return nil }

// readFlags reads on past each unknown flag, where pflag would stop.
func (l *loader) readFlags(args []string) (source, error) {
	flags := Flags(l.Role)
	found := source{}
	collect := func(flag *pflag.Flag, text string) error {
		if s, known := l.find(flag.Name); known {
			if earlier, again := found[s.name]; again && s.value.kind == listKind {
				text = earlier.text + "," + text
			}
			delete(found, s.name) // the last one counts
			l.add(found, s, entry{text, "--" + flag.Name})
		}
		return nil
	}
	for guessed := false; ; guessed = true {
		clear(found)
		err := flags.ParseAll(args, collect)
		unknown, isUnknown := errors.AsType[*pflag.NotExistError](err)
		valueless, isValueless := errors.AsType[*pflag.ValueRequiredError](err)
		switch {
		case errors.Is(err, ErrHelp):
			return nil, err
		case isUnknown && unknown.GetSpecifiedShortnames() == "":
			name := unknown.GetSpecifiedName()
			l.refuse("--"+name, "is not a flag%s", l.hint(spelling(name), func(near string) string { return "--" + near }))
			flags.Bool(name, false, "")
			continue
		case isValueless:
			l.refuse("--"+valueless.GetSpecifiedName(), "needs a value")
		case err != nil:
			// pflag's message would repeat the value.
			return nil, append(l.mistakes, Remark{l.malformed(args), "a flag starts with two dashes and its name"})
		case flags.NArg() > 0 && !guessed: // else it may be an unknown flag's value
			l.refuse(strayAfter(args, flags.Arg(0)), "is followed by a stray word; write --name=value, in quotes if it has spaces")
		}
		return found, nil
	}
}

// malformed names the first setting that is written with the wrong number of dashes.
func (l *loader) malformed(args []string) string {
	for _, arg := range args {
		written, _, _ := strings.Cut(arg, "=")
		name := strings.TrimLeft(written, "-")
		if _, known := l.find(name); known && written != name && written != "--"+name {
			return written
		}
	}
	return "the command line"
}

// strayAfter names the flag before a stray word. The word itself may be a secret.
func strayAfter(args []string, stray string) string {
	before := "the command"
	for _, arg := range args {
		if arg == stray {
			break
		}
		if strings.HasPrefix(arg, "--") {
			before, _, _ = strings.Cut(arg, "=")
		}
	}
	return before
}
