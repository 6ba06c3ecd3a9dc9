package repoconfig

import (
	"errors"
	"path"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/hashicorp/go-version"

	"github.com/terraweft/weft/internal/lazy"
	"github.com/terraweft/weft/internal/yamlfile"
	"github.com/terraweft/weft/protocol"
)

const (
	// maxPatternBytes limits a path, a glob, a name and a regular expression.
	maxPatternBytes = 8192
	// maxRegexpSize limits the instructions of a file's distinct regular expressions together.
	maxRegexpSize = 1_000_000
)

const (
	tooLong       = "is longer than 8192 bytes"
	hasBackslash  = "has a backslash; separate folders with /"
	malformedGlob = "is not a valid pattern; check its brackets"
)

// textFault is what is wrong with any path, pattern or name.
func textFault(text string) string {
	switch {
	case strings.TrimSpace(text) == "":
		return "is empty"
	case len(text) > maxPatternBytes:
		return tooLong
	case strings.TrimSpace(text) != text:
		return "starts or ends with white space; remove it"
	case strings.ContainsFunc(text, unicode.IsControl) || strings.ContainsAny(text, "\u200b\ufeff"):
		return "holds an invisible character; remove it"
	case strings.IndexAny(text, "“”‘’") == 0:
		return `is in typographic quotes; use " or none`
	}
	return ""
}

// cleanPath takes a leading slash for the repository's root.
func cleanPath(text string) string { return path.Clean("./" + text) }

func pathFault(text string) string {
	switch clean := cleanPath(text); {
	case strings.Contains(text, `\`):
		return hasBackslash
	case clean == ".." || strings.HasPrefix(clean, "../"):
		return "leaves the repository; give a path from its root"
	}
	return textFault(text)
}

func isGlob(dir string) bool { return strings.ContainsAny(dir, "*?[") }

func dirFault(text string) string {
	if isGlob(text) {
		return globFault(text)
	}
	return pathFault(text)
}

func globFault(text string) string {
	if why := pathFault(text); why != "" {
		return why
	}
	if !doublestar.ValidatePattern(cleanPath(text)) {
		return malformedGlob
	}
	return ""
}

func configFileFault(text string) string {
	if text != "" && (cleanPath(text) == "." || strings.HasSuffix(text, "/")) {
		return "is a folder; name the file"
	}
	return pathFault(text)
}

// windowsSeparator is a backslash that escapes nothing, or follows "..".
var windowsSeparator = lazy.Regexp(`\\[\pL\pN_]|\.\.\\|\*\*\\`)

func whenModifiedFault(text string) string {
	pattern := strings.TrimPrefix(strings.TrimSpace(text), "!")
	if why := textFault(pattern); why != "" {
		return why
	}
	if strings.Contains(pattern, `\`) && windowsSeparator().MatchString(pattern) {
		return hasBackslash
	}
	if _, err := path.Match(pattern, ""); err != nil {
		return malformedGlob
	}
	return ""
}

var projectName = lazy.Regexp(`^[A-Za-z0-9_.~/-]+$`)

func nameFault(text string) string {
	if why := textFault(text); why != "" || projectName().MatchString(text) {
		return why
	}
	return "may hold only ASCII letters, digits and - _ . ~ /"
}

func workspaceFault(text string) string {
	switch {
	case text == "":
		return ""
	case text == "." || strings.Contains(text, "..") || strings.ContainsAny(text, `/\$`) || strings.ContainsFunc(text, unicode.IsSpace):
		return `cannot be "." or hold "..", a slash, a backslash, "$" or a space`
	case text[0] == '-' || text[0] == '~':
		return `cannot start with "-" or "~"`
	}
	return textFault(text)
}

func versionFault(text string) string {
	if len(text) > maxPatternBytes {
		return tooLong
	}
	if _, err := version.NewVersion(text); err != nil {
		return "is not an exact version, such as 1.9.8; a range belongs in required_version"
	}
	return ""
}

func variableFault(text string) string {
	if strings.Contains(text, "=") {
		return `cannot hold "="; give the rest as value`
	}
	return textFault(text)
}

func commandFault(text string) string {
	if strings.TrimSpace(text) == "" {
		return "is empty"
	}
	return ""
}

func inSlashes(text string) bool {
	return len(text) >= 2 && text[0] == '/' && text[len(text)-1] == '/'
}

// branch reads a /regex/. It returns nil for an empty value.
func (r *reader) branch(f field) *regexp.Regexp {
	text := r.checked(f, func(text string) string {
		if text == "" || inSlashes(text) {
			return ""
		}
		return "must be a regular expression between slashes, such as /^main$/"
	})
	if text == "" {
		return nil
	}
	return r.compile(f, text[1:len(text)-1])
}

// compile returns nil if it refuses the expression.
func (r *reader) compile(f field, expression string) *regexp.Regexp {
	if known := r.regexps[expression]; known != nil || r.regexpSize > maxRegexpSize {
		return known
	}
	if len(expression) > maxPatternBytes {
		r.Refuse(f.At, "%s %s", f.Key, tooLong)
		return nil
	}
	size, err := programSize(expression)
	if r.regexpSize += size; r.regexpSize > maxRegexpSize {
		r.Refuse(f.At, "the file's regular expressions are too large together; use fewer or shorter repeats")
		return nil
	}
	if err == nil {
		r.regexps[expression], err = regexp.Compile(expression)
	}
	if err != nil {
		why := "it cannot be compiled"
		if cause, ok := errors.AsType[*syntax.Error](err); ok {
			why = cause.Code.String() + " in " + yamlfile.Quote(cause.Expr)
		}
		r.Refuse(f.At, "%s %s is not a regular expression in Go's syntax: %s", f.Key, yamlfile.Quote(expression), why)
	}
	return r.regexps[expression]
}

func programSize(expression string) (int, error) {
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return 0, err
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return 0, err
	}
	return len(program.Inst), nil
}

func (r *reader) autodiscover(f field) (found protocol.Autodiscover) {
	r.Object(f, "autodiscover", keys{
		"mode": func(f field) {
			found.Mode = oneOf(r, f, protocol.DiscoverAuto, protocol.DiscoverEnabled, protocol.DiscoverDisabled)
		},
		"ignore_paths": func(f field) {
			found.IgnorePaths = listOf(r, f, func(f field) string { return cleanPath(r.checked(f, globFault)) })
		},
	})
	return found
}
