package command

import (
	"slices"
	"strings"
	"unicode"

	"github.com/terraweft/weft/internal/lazy"
)

const (
	maxLockID = 256

	quotedKey   = `\["(?:[^"\\]|\\.)*"\]`
	addressStep = `[\pL_][\pL\pM\pN_-]*(?:\[\d+\]|` + quotedKey + `)?`
)

var (
	// startsWithKey finds an instance key, whose quotes belong to the address and not to the shell.
	startsWithKey = lazy.Regexp(`^` + quotedKey)
	address       = lazy.Regexp(`^` + addressStep + `(?:\.` + addressStep + `)+$`)
	// likeAddress also takes one that is quoted or misspelt.
	likeAddress = lazy.Regexp(`[\pL\pN\]]\.[\pL_]`)
	lockID      = lazy.Regexp(`^[[:alnum:]][\w./:@+=-]*$`)
)

func (v Verb) takesOperands() bool { return v == Import || v == StateRm }

// withOperands checks the words of import and state rm that belong to no flag.
func (c Command) withOperands(words []word) (Command, *Mistake) {
	for _, w := range words {
		c.Operands = append(c.Operands, w.text)
	}
	var addresses []string
	switch {
	case c.Verb == Import && (len(words) != 2 || words[1].text == ""):
		return Command{}, mistakef("import takes an address and an ID, as in: import -d live/app aws_instance.web i-0abc123. Quote an ID that has spaces.")
	case c.Verb == Import:
		addresses = c.Operands[:1]
	case len(words) < 2 || !strings.EqualFold(words[0].text, "rm"):
		return Command{}, mistakef("state takes rm and one or more addresses, as in: state rm -d live/app aws_instance.web")
	default:
		c.Operands = c.Operands[1:]
		addresses = c.Operands
	}
	for _, operand := range c.Operands {
		if strings.HasPrefix(operand, "-") || strings.ContainsFunc(operand, unicode.IsControl) {
			return Command{}, mistakef("%s cannot be an address or an ID, which has no control character and does not start with a dash.", cite(operand))
		}
	}
	if i := slices.IndexFunc(addresses, func(text string) bool { return !address().MatchString(text) }); i >= 0 {
		return Command{}, mistakef(`%s is not an address, such as aws_instance.web or module.app["blue"].aws_instance.web[0]. A key is a number, or text in double quotes.`, cite(addresses[i]))
	}
	return c, nil
}

// IsLockID reports whether force-unlock takes the text. Backends print a UUID, a number, or a workspace's path.
func IsLockID(text string) bool { return len(text) <= maxLockID && lockID().MatchString(text) }

func (c Command) withLockID(words, extra []word) (Command, *Mistake) {
	if len(words) != 1 || slices.Contains(courtesies, bare(words[0].text)) {
		return Command{}, mistakef("force-unlock takes the ID of one lock on Terraform's state, as in: force-unlock -d live/app LOCK_ID. " +
			"For Weft's own lock on a project, the command is unlock.")
	}
	if !IsLockID(words[0].text) {
		return Command{}, mistakef("%s cannot be a lock ID, which has at most %d letters, digits and signs of _ . / : @ + = -, and does not start with a sign.",
			cite(words[0].text), maxLockID)
	}
	c.Operands = []string{words[0].text}
	return c.withExtraArgs(extra)
}

// startsWithAddress reports whether a verb's operands start as they should, so that they are no sentence.
func startsWithAddress(verb Verb, loose []string) bool {
	if verb == StateRm && len(loose) > 1 && strings.EqualFold(loose[0], "rm") {
		loose = loose[1:]
	}
	return verb.takesOperands() && likeAddress().MatchString(loose[0])
}
