package authz

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/terraweft/weft/internal/yamlfile"
)

const (
	// maxTableBytes limits access.yaml.
	maxTableBytes = 2 << 20
	// maxValueBytes limits a name or a pattern.
	maxValueBytes = 1024
)

var tableLimits = yamlfile.Limits{Bytes: maxTableBytes, Values: 200_000, Items: 200_000, Depth: 64, Findings: 1000, Shorten: "with globs"}

type (
	field = yamlfile.Field
	keys  = yamlfile.Keys
)

// reader refuses every empty value: a key left blank must not lift a condition.
type reader struct{ *yamlfile.Reader }

func (r *reader) filled(f field) bool {
	switch {
	case !strings.HasPrefix(f.Node.ShortTag(), "!!"):
		r.Refuse(f.At, "%s: YAML takes %s for a tag; a pattern cannot be negated, so give the exception a rule of higher priority", f.Key, yamlfile.Quote(f.Node.Tag))
	case f.Node.ShortTag() == "!!null" || f.Node.Value == "" && len(f.Node.Content) == 0:
		r.Refuse(f.At, "%s is empty; fill it in or remove it", f.Key)
	default:
		return true
	}
	return false
}

// object reads a mapping with fixed keys. It returns those that it has, or nil if it is no mapping.
func (r *reader) object(f field, valid keys) map[string]field {
	if !r.filled(f) || !r.Expect(f, yaml.MappingNode, `lines of the form "key: value"`) {
		return nil
	}
	found := r.Object(f, f.Key, valid)
	for _, pair := range found {
		r.filled(pair)
	}
	return found
}

func (r *reader) list(f field) []field {
	if !r.filled(f) {
		return nil
	}
	return r.List(f)
}

// words reads a list, or one value in its place. check returns a word's clean form, or what is wrong with it.
func (r *reader) words(f field, check func(string) (clean, fault string)) (words []string) {
	items := []field{f}
	if f.Node.Kind != yaml.ScalarNode {
		items = r.list(f)
	}
	for _, item := range items {
		word, ok := r.text(item)
		if !ok {
			continue
		}
		if clean, fault := check(word); fault != "" {
			r.Refuse(item.At, "%s: %s %s", f.Key, yamlfile.Quote(word), fault)
		} else {
			words = append(words, clean)
		}
	}
	return words
}

// text returns a value as it is written, so that 007 is not taken for a number.
func (r *reader) text(f field) (string, bool) {
	if !r.filled(f) || !r.Expect(f, yaml.ScalarNode, "a single value") {
		return "", false
	}
	switch value := strings.TrimSpace(f.Node.Value); {
	case value == "":
		r.Refuse(f.At, "%s is empty; fill it in or remove it", f.Key)
	case len(value) > maxValueBytes:
		r.Refuse(f.At, "%s is longer than %d bytes", f.Key, maxValueBytes)
	case strings.ContainsFunc(value, isInvisible):
		r.Refuse(f.At, "%s: %s holds an invisible character; remove it", f.Key, yamlfile.Quote(value))
	case strings.IndexAny(value, "“”‘’„") == 0:
		r.Refuse(f.At, `%s: %s is in typographic quotes; use " or none`, f.Key, yamlfile.Quote(value))
	default:
		return value, true
	}
	return "", false
}

// isInvisible spares the joiners, which some scripts and emoji are spelt with.
func isInvisible(c rune) bool { return !unicode.IsPrint(c) && !unicode.Is(unicode.Join_Control, c) }

func (r *reader) integer(f field) (int, bool) {
	value, ok := r.text(f)
	n, err := strconv.Atoi(strings.TrimSuffix(value, ".0"))
	if ok && err != nil {
		r.Refuse(f.At, "%s must be a whole number, not %s", f.Key, yamlfile.Quote(value))
	}
	return n, err == nil
}

func (r *reader) boolean(f field) bool {
	value, ok := r.text(f)
	isTrue := slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(value))
	if ok && !isTrue && !slices.Contains([]string{"false", "no", "off"}, strings.ToLower(value)) {
		r.Refuse(f.At, "%s must be true or false, not %s", f.Key, yamlfile.Quote(value))
	}
	return isTrue
}
