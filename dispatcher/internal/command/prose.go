package command

import (
	"slices"
	"strings"
	"unicode"

	"github.com/agext/levenshtein"

	"github.com/terraweft/weft/internal/lazy"
)

// enoughWords is how much of a line tells prose from a command.
const enoughWords = 64

var (
	// roughWords keeps quoted text in one piece and, unlike split, bears a lone apostrophe.
	roughWords = lazy.Regexp(`(?:"[^"]*"|\B'[^']*'|\\.|[^ ])+`)
	// otherTools are typed from habit in place of a prefix.
	otherTools = strings.Fields("terraform tofu terragrunt tf run")
	// otherVerbs are commands of Terraform or Atlantis that Weft does not have.
	otherVerbs = strings.Fields("destroy fmt init lock output refresh show status taint validate")
	// sentenceWords are common after a command's name in a sentence, and rare as a folder's name.
	sentenceWords = strings.Fields(`is isn't are was wasn't were has hasn't had does doesn't did didn't will won't would can can't
		should seems looks says shows gives takes keeps fails failed failing works worked succeeded passed finished hangs hung broke
		ran still never just the this that it i me we you why when`)
	// courtesies are added to a command and name nothing.
	courtesies = strings.Fields("please pls now again all thanks")
)

// isSentence reports whether the words after a verb talk about a command rather than give one.
func isSentence(verb Verb, words []string) bool {
	loose, flagged := looseWords(words)
	if len(loose) == 0 || isPath(loose[0]) || startsWithAddress(verb, loose) {
		return false
	}
	if flagged {
		return len(loose) > 1 && isSentenceWord(loose[0])
	}
	return len(loose) > 2 || slices.ContainsFunc(loose, isSentenceWord)
}

// looseWords returns the words that are neither flags nor their values, and whether a flag came before them.
func looseWords(words []string) (loose []string, flagged bool) {
	isValue := false
	for _, w := range words {
		name := strings.TrimLeft(w, "-"+longDashes)
		switch {
		case name == "":
			isValue = false
		case name != w:
			flagged = flagged || len(loose) == 0
			isValue = !strings.Contains(w, "=") && !strings.EqualFold(name, "verbose") && !strings.EqualFold(name, "force")
		case isValue:
			isValue = false
		default:
			loose = append(loose, w)
		}
	}
	return loose, flagged
}

func isSentenceWord(w string) bool {
	return strings.HasSuffix(w, "?") || slices.Contains(sentenceWords, bare(w))
}

func isPath(w string) bool { return strings.ContainsAny(w, "/_=") }

func isFlag(w string) bool {
	name := strings.TrimLeft(w, "-"+longDashes)
	return name != w && name != ""
}

// bare is a word in lower case, less the punctuation that may follow it.
func bare(w string) string { return strings.ToLower(strings.TrimRight(w, ".,:;!")) }

// resembles reports whether typed is want, or a slip of the fingers away from it.
func resembles(typed, want string) bool {
	if len(typed) > 2*len(want) || strings.ContainsFunc(typed, func(r rune) bool { return unicode.IsSymbol(r) || strings.ContainsRune(`"'*?(#`, r) }) {
		return false
	}
	switch levenshtein.Distance(typed, want, nil) {
	case 0, 1:
		return true
	case 2:
		// Two edits turn a short word into too many others, unless they swap letters.
		return len(want) > 5 || slices.Equal(slices.Sorted(slices.Values([]rune(typed))), slices.Sorted(slices.Values([]rune(want))))
	}
	return false
}
