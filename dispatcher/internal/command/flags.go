package command

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/terraweft/weft/protocol"
)

// flagName is the name of a flag in any spelling, or "" for another word.
func flagName(w string) string {
	name, _, _ := strings.Cut(w, "=")
	if !strings.HasPrefix(name, "-") {
		return ""
	}
	return strings.ToLower(strings.TrimPrefix(name[1:], "-"))
}

func isHelpFlag(w string) bool { return flagName(w) == "h" || flagName(w) == "help" }

// readFlags reads what follows the verb.
func readFlags(verb Verb, words []word) (Command, *Mistake) {
	command := Command{Verb: verb}
	var strays []word
	for len(words) > 0 && words[0].text != "--" {
		w := words[0]
		var mistake *Mistake
		switch name := flagName(w.text); name {
		case "":
			strays, words = append(strays, w), words[1:]
		case "h", "help":
			return Command{Verb: Help}, nil
		case "d", "dir", "w", "workspace", "p", "project":
			words, mistake = command.readSelector(name[0], words)
		case "verbose":
			mistake = mistakef("There is no --verbose: the full log is always linked.")
		default:
			mistake = command.unknownFlag(words, len(strays) == 0)
		}
		if mistake != nil {
			return Command{}, mistake
		}
	}
	if command.Select.Name != "" && command.Select != (protocol.Selector{Name: command.Select.Name}) {
		return Command{}, mistakef("-p cannot go with -d or -w: name the project, or its folder and workspace.")
	}
	var extra []word
	if len(words) > 0 {
		extra = words[1:]
	}
	if len(strays) > 0 {
		return Command{}, command.strayWords(strays, extra)
	}
	return command.withExtraArgs(extra)
}

// readSelector reads the flag -d, -w or -p that starts the words, and returns the others.
func (c *Command) readSelector(letter byte, words []word) ([]word, *Mistake) {
	value, rest := words[0], words[1:]
	_, text, joined := strings.Cut(value.text, "=")
	value.text = text
	if !joined && len(rest) > 0 && !strings.HasPrefix(rest[0].text, "-") {
		value, rest = rest[0], rest[1:]
	}
	field, check := &c.Select.Name, func(w word) (string, *Mistake) { return w.text, nil }
	switch letter {
	case 'd':
		field, check = &c.Select.Dir, cleanDir
	case 'w':
		field, check = &c.Select.Workspace, checkWorkspace
	}
	switch {
	case value.text == "":
		return nil, mistakef("-%c needs a value.", letter)
	case *field != "":
		return nil, mistakef("-%c is given twice. Write one comment for each project.", letter)
	}
	var mistake *Mistake
	*field, mistake = check(value)
	return rest, mistake
}

func cleanDir(w word) (string, *Mistake) {
	dir := path.Clean(w.text)
	switch {
	case path.IsAbs(dir) || climbs(dir):
		return "", mistakef("The folder %s is outside the repository. Give its path from the repository's root, with no leading slash.", cite(w.text))
	case !w.quoted && strings.Contains(dir, `\`):
		return "", mistakef("The folder %s has a backslash. Separate folders with forward slashes.", cite(w.text))
	}
	return dir, nil
}

// climbs reports whether a clean path leaves the folder that it starts in.
func climbs(clean string) bool { return clean == ".." || strings.HasPrefix(clean, "../") }

func checkWorkspace(w word) (string, *Mistake) {
	name := w.text
	odd := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) || strings.ContainsRune(`/\$`, r) }
	if name == "." || name[0] == '-' || name[0] == '~' || strings.Contains(name, "..") || strings.ContainsFunc(name, odd) {
		return "", mistakef(`%s cannot be a workspace. A name has no space, slash, backslash, $ or "..", and does not start with - or ~.`, cite(name))
	}
	return name, nil
}

// unknownFlag explains the flag that starts the words. It may be one of Terraform's that lacks its "--".
func (c Command) unknownFlag(words []word, mendable bool) *Mistake {
	flag, _, _ := strings.Cut(words[0].text, "=")
	if _, ok := options[c.Verb][flagName(flag)]; !ok {
		return mistakef("%s has no flag %s. Its flags are -d, -w and -p.", c.Verb, cite(flag))
	}
	mistake := mistakef("%s is an option of Terraform, so it goes at the end, after --.", cite(flag))
	if mended, remaining := c.withExtraArgs(words); mendable && remaining == nil {
		mistake.Try = mended.String()
	}
	return mistake
}

// strayWords explains words that belong to no flag. One alone is probably a folder.
func (c Command) strayWords(strays, extra []word) *Mistake {
	mistake := mistakef("%s does not belong to a flag. Name one project with -d or -p, and quote a name that has spaces.", cite(strays[0].text))
	switch {
	case len(strays) > 1:
		return mistake
	case slices.Contains(courtesies, bare(strays[0].text)):
		mistake = mistakef("A command takes no further words, such as %s.", cite(strays[0].text))
	case c.Select.Dir != "" || c.Select.Name != "":
		return mistake
	default:
		var remaining *Mistake
		if c.Select.Dir, remaining = cleanDir(strays[0]); remaining != nil {
			return mistake
		}
		mistake = mistakef("%s needs a flag before it.", cite(strays[0].text))
	}
	mended, remaining := c.withExtraArgs(extra)
	return suggest(mistake, mended, remaining)
}
