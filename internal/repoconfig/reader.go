package repoconfig

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// reader turns nodes into values. It notes a mistake and goes on, so that one reading finds them all.
type reader struct {
	*findings
	untrusted bool            // the file is a repository's
	legacy    bool            // the file is of version 2
	required  map[string]bool // the keys that have had a requirement so far

	regexps    map[string]*regexp.Regexp
	regexpSize int
}

func newReader(file string) *reader {
	return &reader{findings: newFindings(file), required: map[string]bool{}, regexps: map[string]*regexp.Regexp{}}
}

// field is a value with its key, or an item with its list's key.
type field struct {
	key  string
	at   position
	node *yaml.Node // never an alias
}

func (f field) isSet() bool { return !isNull(f.node) }

func (f field) is(kind yaml.Kind) bool { return f.isSet() && f.node.Kind == kind }

// keys says how each valid key of a mapping is read.
type keys map[string]func(field)

// object reads a mapping with fixed keys, and returns those that it has. A key with a null value is not read.
func (r *reader) object(f field, what string, valid keys) map[string]field {
	found := map[string]field{}
	for _, pair := range r.pairs(f) {
		if r.isFull() {
			break
		}
		read, known := valid[pair.key]
		if !known {
			r.unknownKey(pair, what, slices.Sorted(maps.Keys(valid)))
			continue
		}
		found[pair.key] = pair
		if pair.isSet() {
			read(pair)
		}
	}
	return found
}

func (r *reader) unknownKey(f field, what string, valid []string) {
	if key, _, joined := strings.Cut(f.key, ":"); joined && slices.Contains(valid, key) {
		r.refuse(f.at, "%s needs a space after the colon", quote(f.key))
		return
	}
	r.refuse(f.at, "%s is not a key of %s%s", quote(f.key), what, r.hint(f.key, valid))
}

// require reports a key that a mapping lacks.
func (r *reader) require(f field, what string, found map[string]field, key string) {
	if !found[key].isSet() && (f.is(yaml.MappingNode) || !f.isSet()) {
		r.refuse(f.at, "%s needs %s", what, quote(key))
	}
}

// pairs returns a mapping's own pairs, and then those that its merge key adds.
func (r *reader) pairs(f field) []field {
	if !f.isSet() || !r.expect(f, yaml.MappingNode, `lines of the form "key: value"`) {
		return nil
	}
	var pairs, merged []field
	seen := map[string]int{}
	for pair := range slices.Chunk(f.node.Content, 2) {
		key := resolve(pair[0])
		next := field{key.Value, at(pair[0]), resolve(pair[1])}
		switch first, repeated := seen[next.key]; {
		case key.Kind != yaml.ScalarNode:
			r.refuse(next.at, "a key must be a single word; is this a template that was not filled in?")
		case repeated:
			r.refuse(next.at, "%s is already set on line %d; keep one of them", quote(next.key), first)
		case key.ShortTag() != "!!merge":
			pairs = append(pairs, next)
		case next.is(yaml.SequenceNode):
			for _, source := range r.list(next) {
				merged = append(merged, r.pairs(source)...)
			}
		default:
			merged = r.pairs(next)
		}
		if _, repeated := seen[next.key]; !repeated {
			seen[next.key] = next.at.line
		}
	}
	for _, pair := range merged {
		if _, set := seen[pair.key]; !set {
			seen[pair.key] = pair.at.line
			pairs = append(pairs, pair)
		}
	}
	return pairs
}

func (r *reader) expect(f field, kind yaml.Kind, want string) bool {
	switch {
	case !strings.HasPrefix(f.node.ShortTag(), "!!"):
		r.refuse(f.at, "YAML takes %s for a tag; put the value in quotes", quote(f.node.Tag))
	case f.node.Kind == kind:
		return true
	case f.node.Kind == yaml.ScalarNode:
		r.refuse(f.at, "%s: expected %s, found %s", label(f.key), want, quote(f.node.Value))
	case f.node.Kind == yaml.SequenceNode:
		r.refuse(f.at, "%s: expected %s, found a list", label(f.key), want)
	case kind == yaml.ScalarNode:
		r.refuse(f.at, `%s: expected %s, found a mapping; put the value in quotes if it holds ": " or starts with {`, label(f.key), want)
	default:
		r.refuse(f.at, `%s: expected %s, found a mapping; start each item with "- "`, label(f.key), want)
	}
	return false
}

// label is a key as a message names it. The keys of workflows are the file's own text.
func label(key string) string { return strings.Trim(quote(key), `"`) }

// list returns a list's items, but for the empty ones, which it refuses.
func (r *reader) list(f field) []field {
	if !r.expect(f, yaml.SequenceNode, "a list") {
		return nil
	}
	items := make([]field, 0, len(f.node.Content))
	for _, node := range f.node.Content {
		if item := (field{f.key, at(node), resolve(node)}); item.isSet() {
			items = append(items, item)
		} else {
			r.refuse(item.at, "%s has an empty item; fill it in or remove it", f.key)
		}
	}
	return items
}

// listOf reads each item of a list. The result is not nil, since an empty list differs from none.
func listOf[T any](r *reader, f field, read func(field) T) []T {
	values := []T{}
	for _, item := range r.list(f) {
		if r.isFull() {
			break
		}
		values = append(values, read(item))
	}
	return values
}

// scalar returns a value as it is written, so that 1.10 or 007 is not taken for a number.
func (r *reader) scalar(f field) (string, bool) {
	if !r.expect(f, yaml.ScalarNode, "a single value") {
		return "", false
	}
	if strings.ContainsRune(f.node.Value, 0) {
		r.refuse(f.at, "%s holds a NUL character; remove it", f.key)
		return "", false
	}
	return f.node.Value, true
}

func (r *reader) text(f field) string {
	text, _ := r.scalar(f)
	return text
}

// checked returns a value, unless fault has something to say against it.
func (r *reader) checked(f field, fault func(string) string) string {
	text, ok := r.scalar(f)
	if !ok {
		return ""
	}
	if why := fault(text); why != "" {
		r.refuse(f.at, "%s %s %s", f.key, quote(text), why)
		return ""
	}
	return text
}

func (r *reader) boolean(f field) bool {
	text, ok := r.scalar(f)
	switch strings.ToLower(text) {
	case "true", "yes", "y", "on":
		return true
	case "false", "no", "n", "off":
	default:
		if ok {
			r.refuse(f.at, "%s must be true or false, not %s", f.key, quote(text))
		}
	}
	return false
}

func (r *reader) integer(f field) (int, bool) {
	text, ok := r.scalar(f)
	number, err := strconv.Atoi(strings.TrimSuffix(text, ".0"))
	if ok && err != nil {
		r.refuse(f.at, "%s must be a whole number, not %s", f.key, quote(text))
	}
	return number, err == nil
}

// oneOf returns the valid word that a value spells, in any case, or else an empty one.
func oneOf[T ~string](r *reader, f field, valid ...T) T {
	text, ok := r.scalar(f)
	if !ok {
		return ""
	}
	words := make([]string, len(valid))
	for i, word := range valid {
		if words[i] = string(word); strings.EqualFold(text, words[i]) {
			return word
		}
	}
	r.refuse(f.at, "%s cannot be %s%s", f.key, quote(text), r.hint(text, words))
	return ""
}

// unused reads a key that Weft accepts and does not act on.
func (r *reader) unused(why string) func(field) {
	return func(f field) { r.announce(f.at, "%s has no effect: %s", f.key, why) }
}
