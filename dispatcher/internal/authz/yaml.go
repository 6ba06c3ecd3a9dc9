package authz

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/agext/levenshtein"
	"go.yaml.in/yaml/v3"

	"github.com/terraweft/weft/internal/repoconfig"
)

const (
	// maxTableBytes limits access.yaml.
	maxTableBytes = 2 << 20
	// maxValues limits its keys and values, with its aliases filled in.
	maxValues = 200_000
	// maxValueBytes limits a name or a pattern.
	maxValueBytes = 1024
	// maxQuoted limits the characters of a file that a message repeats.
	maxQuoted = 80
)

// reader turns YAML into values. It notes a mistake and goes on, so that one reading finds them all.
type reader struct {
	file     string
	problems repoconfig.Problems
	values   int
}

// field is a value with its key, or an item with its list's key.
type field struct {
	key  string
	line int
	node *yaml.Node // never an alias
}

// keys says how each valid key of a mapping is read.
type keys map[string]func(field)

func newField(key string, line int, node *yaml.Node) field {
	return field{key, line, cmp.Or(node.Alias, node)}
}

func (r *reader) refuse(line int, format string, args ...any) {
	r.problems = append(r.problems, repoconfig.Problem{File: r.file, Line: line, Text: fmt.Sprintf(format, args...)})
}

func (r *reader) err() error {
	if r.values > maxValues {
		r.problems = nil
		r.refuse(0, "with its aliases filled in, the table has more than %d keys and values; shorten it with globs", maxValues)
	}
	if len(r.problems) == 0 {
		return nil
	}
	slices.SortFunc(r.problems, func(a, b repoconfig.Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Text, b.Text))
	})
	return slices.Compact(r.problems)
}

// document returns the top of a file, or nil once it has refused it.
func (r *reader) document(data []byte) (top *yaml.Node) {
	if len(data) > maxTableBytes {
		r.refuse(0, "the table is larger than %d MiB; shorten it with globs", maxTableBytes>>20)
		return nil
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			if top == nil {
				r.refuse(0, `the table is empty; it needs "rules"`)
			}
			return top
		case err != nil:
			r.syntaxError(data, err)
			return nil
		case len(document.Content) == 0 || document.Content[0].ShortTag() == "!!null":
		case top != nil:
			r.refuse(document.Line, "a second YAML document starts here; remove the --- and join the two")
			return nil
		default:
			top = document.Content[0]
		}
	}
}

// syntaxError names what pasting left in the file, which the parser notices elsewhere or not by name.
func (r *reader) syntaxError(data []byte, err error) {
	for i, line := range strings.Split(string(data), "\n") {
		switch line, _, _ = strings.Cut(strings.TrimLeft(line, " "), "#"); {
		case strings.HasPrefix(line, "```"):
			r.refuse(i+1, "this line is a Markdown code fence; remove it")
		case strings.HasPrefix(line, "\t"):
			r.refuse(i+1, "this line is indented with a tab; YAML needs spaces")
		case strings.Contains(line, "\u00a0"):
			r.refuse(i+1, "this line has a no-break space; YAML needs plain spaces")
		}
	}
	if len(r.problems) == 0 {
		r.refuse(0, "%v; save it as UTF-8, check the indentation, and put a value in quotes if it starts with * or @", err)
	}
}

// expect refuses an empty value too: a key left blank must not lift a condition.
func (r *reader) expect(f field, kind yaml.Kind, want string) bool {
	switch r.values += 1 + len(f.node.Content)/2; {
	case r.values > maxValues:
	case !strings.HasPrefix(f.node.ShortTag(), "!!"):
		r.refuse(f.line, "%s: YAML takes %s for a tag; a pattern cannot be negated, so give the exception a rule of higher priority", f.key, quote(f.node.Tag))
	case f.node.ShortTag() == "!!null" || f.node.Value == "" && len(f.node.Content) == 0:
		r.refuse(f.line, "%s is empty; fill it in or remove it", f.key)
	case f.node.Kind != kind:
		r.refuse(f.line, "%s must be %s", f.key, want)
	default:
		return true
	}
	return false
}

// object reads a mapping with fixed keys. It returns the lines of those that it has, or nil if it is no mapping.
func (r *reader) object(f field, valid keys) map[string]int {
	if !r.expect(f, yaml.MappingNode, `lines of the form "key: value"`) {
		return nil
	}
	lines := map[string]int{}
	for pair := range slices.Chunk(f.node.Content, 2) {
		key := pair[0]
		if first, repeated := lines[key.Value]; repeated {
			r.refuse(key.Line, "%s is already set on line %d; keep one of them, or start a new rule with a dash", quote(key.Value), first)
			return nil
		}
		lines[key.Value] = key.Line
	}
	var pairs map[string]yaml.Node // with merge keys filled in
	if err := f.node.Decode(&pairs); err != nil {
		r.refuse(f.line, "%s: %s", f.key, strings.Join(strings.Fields(err.Error()), " "))
		return nil
	}
	r.values += len(pairs)
	for key, node := range pairs {
		lines[key] = cmp.Or(lines[key], node.Line)
		if read, known := valid[key]; known {
			read(newField(key, lines[key], &node))
		} else {
			r.refuse(lines[key], "%s is not a key of %s%s", quote(key), f.key, hint(key, slices.Sorted(maps.Keys(valid))))
		}
	}
	return lines
}

func (r *reader) list(f field, itemKey string) (items []field) {
	if r.expect(f, yaml.SequenceNode, `a list; start each item with "- "`) {
		for _, node := range f.node.Content {
			items = append(items, newField(itemKey, node.Line, node))
		}
	}
	return items
}

// words reads a list, or one value in its place. check returns a word's clean form, or what is wrong with it.
func (r *reader) words(f field, check func(string) (clean, fault string)) (words []string) {
	items := []field{f}
	if f.node.Kind != yaml.ScalarNode {
		items = r.list(f, f.key)
	}
	for _, item := range items {
		word, ok := r.text(item)
		if !ok {
			continue
		}
		if clean, fault := check(word); fault != "" {
			r.refuse(item.line, "%s: %s %s", f.key, quote(word), fault)
		} else {
			words = append(words, clean)
		}
	}
	return words
}

// text returns a value as it is written, so that 007 is not taken for a number.
func (r *reader) text(f field) (string, bool) {
	if !r.expect(f, yaml.ScalarNode, "a single value") {
		return "", false
	}
	switch value := strings.TrimSpace(f.node.Value); {
	case value == "":
		r.refuse(f.line, "%s is empty; fill it in or remove it", f.key)
	case len(value) > maxValueBytes:
		r.refuse(f.line, "%s is longer than %d bytes", f.key, maxValueBytes)
	case strings.ContainsFunc(value, isInvisible):
		r.refuse(f.line, "%s: %s holds an invisible character; remove it", f.key, quote(value))
	case strings.IndexAny(value, "“”‘’„") == 0:
		r.refuse(f.line, `%s: %s is in typographic quotes; use " or none`, f.key, quote(value))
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
		r.refuse(f.line, "%s must be a whole number, not %s", f.key, quote(value))
	}
	return n, err == nil
}

func (r *reader) boolean(f field) bool {
	value, ok := r.text(f)
	isTrue := slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(value))
	if ok && !isTrue && !slices.Contains([]string{"false", "no", "off"}, strings.ToLower(value)) {
		r.refuse(f.line, "%s must be true or false, not %s", f.key, quote(value))
	}
	return isTrue
}

// hint ends a message about an unknown word with the nearest valid one, or else with all.
func hint(word string, valid []string) string {
	word = strings.ToLower(clip(word, maxQuoted))
	likeness := func(candidate string) float64 { return levenshtein.Match(word, candidate, nil) }
	if nearest := slices.MaxFunc(valid, func(a, b string) int { return cmp.Compare(likeness(a), likeness(b)) }); likeness(nearest) >= 0.5 {
		return "; did you mean " + quote(nearest) + "?"
	}
	return "; choose from " + strings.Join(valid, ", ")
}

func quote(text string) string { return strconv.Quote(clip(text, maxQuoted)) }
