package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// Allowlist says which repositories Weft serves. The zero value allows none.
type Allowlist struct {
	allow, deny []*regexp.Regexp
}

// ParseAllowlist reads rules such as "gitlab.example.com/org/*, !*/sandbox".
// Commas separate them, * stands for any text, and ! excludes, wherever in the
// list it comes. Letter case and spaces around a rule do not count.
func ParseAllowlist(text string) (Allowlist, error) {
	var list Allowlist
	var mistakes []error
	for rule := range strings.SplitSeq(text, ",") {
		rule, denies := strings.CutPrefix(strings.TrimSpace(rule), "!")
		if rule == "" && !denies {
			continue
		}
		pattern, err := compileRule(strings.TrimSpace(rule))
		switch {
		case err != nil:
			mistakes = append(mistakes, err)
		case denies:
			list.deny = append(list.deny, pattern)
		default:
			list.allow = append(list.allow, pattern)
		}
	}
	if len(mistakes) > 0 {
		return Allowlist{}, errors.Join(mistakes...)
	}
	if len(list.allow) == 0 {
		return Allowlist{}, errors.New("no rule allows a repository; add one such as gitlab.example.com/org/*")
	}
	return list, nil
}

// compileRule refuses what could never match, since an exclusion would then fail in silence.
func compileRule(rule string) (*regexp.Regexp, error) {
	host, _, hasPath := strings.Cut(rule, "/")
	var fault string
	switch {
	case strings.Contains(rule, "://"):
		// The rule is not repeated: a URL may hold a password.
		return nil, errors.New("a rule has a scheme such as https://; write only host/path")
	case strings.ContainsFunc(rule, unicode.IsSpace):
		fault = "has a space in it; separate rules with commas"
	case strings.ContainsAny(rule, `"'!`):
		fault = "has a quote or a misplaced ! in it; remove that"
	case strings.ContainsAny(host, ":@") && !strings.HasSuffix(host, "]"):
		fault = "has a port or a user; write only host/path"
	case host == "", !hasPath && !strings.Contains(rule, "*"):
		fault = "is not host/path, as in gitlab.example.com/org/infra"
	case strings.HasSuffix(rule, "/"):
		fault = "ends in a slash; end it in /* for a whole group"
	case strings.HasSuffix(strings.ToLower(rule), ".git"):
		fault = "ends in .git; leave that out"
	default:
		return regexp.Compile("(?is)^" + strings.ReplaceAll(regexp.QuoteMeta(rule), `\*`, ".*") + "$")
	}
	return nil, fmt.Errorf("rule %q %s", rule, fault)
}

// Allows reports whether a rule allows the repository and none excludes it. A
// port on the host does not count. If the repository's path has several
// spellings, as under a GitLab with a URL path, pass them all in one call: an
// exclusion of any one of them then holds.
func (a Allowlist) Allows(host string, paths ...string) bool {
	if bare, hasPort := strings.CutSuffix(strings.TrimRight(host, "0123456789"), ":"); hasPort {
		host = bare
	}
	matches := func(rules []*regexp.Regexp) bool {
		for _, rule := range rules {
			for _, path := range paths {
				if rule.MatchString(host + "/" + strings.Trim(path, "/")) {
					return true
				}
			}
		}
		return false
	}
	return matches(a.allow) && !matches(a.deny)
}
