package roles

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agext/levenshtein"
	"go.yaml.in/yaml/v3"

	"github.com/terraweft/weft/internal/repoconfig"
)

const (
	// MaxBytes limits the file.
	MaxBytes = 4 << 20
	// maxEntries limits one list or mapping.
	maxEntries = 10_000
	// maxValues limits the keys and values of the file, with its aliases filled in.
	maxValues = 500_000
	// maxDepth limits nesting, through aliases too.
	maxDepth = 32
	// maxTextBytes limits one key or value.
	maxTextBytes = 2048
	// maxProblems limits the mistakes that are listed.
	maxProblems = 200
)

// reader notes a mistake and goes on, so that one reading finds them all.
type reader struct {
	file     string
	problems repoconfig.Problems
	values   int
}

func (r *reader) refuse(line int, format string, args ...any) {
	problem := repoconfig.Problem{File: r.file, Line: line, Text: fmt.Sprintf(format, args...)}
	switch {
	case len(r.problems) == maxProblems:
		r.problems = append(r.problems, repoconfig.Problem{File: r.file, Text: fmt.Sprintf("only the first %d mistakes are listed", maxProblems)})
	case len(r.problems) < maxProblems && !slices.Contains(r.problems, problem):
		r.problems = append(r.problems, problem)
	}
}

func (r *reader) err() error {
	if len(r.problems) == 0 {
		return nil
	}
	slices.SortFunc(r.problems, func(a, b repoconfig.Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Text, b.Text))
	})
	return r.problems
}

// decode reports false if the file cannot be read any further.
func (r *reader) decode(data []byte) (top entry[fileKeys], ok bool) {
	if len(data) > MaxBytes {
		r.refuse(0, "the file is larger than %d MiB; shorten it with globs", MaxBytes>>20)
		return top, false
	}
	if !r.survey(data) {
		return top, false
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	for !top.isSet() {
		if err := decoder.Decode(&top); errors.Is(err, io.EOF) {
			r.refuse(0, `the file is empty; for no rules, write "rules: []"`)
			return top, false
		} else if err != nil {
			r.syntaxError(err)
			return top, false
		}
	}
	return top, true
}

// survey finds what the decoder would pass over in silence, or spend too long on.
func (r *reader) survey(data []byte) bool {
	for decoder, found := yaml.NewDecoder(bytes.NewReader(data)), false; ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return true
		case err != nil:
			r.syntaxError(err)
			return false
		case document.Content[0].ShortTag() == "!!null":
		case found:
			r.refuse(document.Line, "a second YAML document starts here; remove the --- and join the two")
			return false
		case !r.fits(document.Content[0], 0):
			return false
		default:
			found = true
		}
	}
}

func (r *reader) fits(node *yaml.Node, depth int) bool {
	node = cmp.Or(node.Alias, node)
	entries := len(node.Content)
	if node.Kind == yaml.MappingNode {
		entries /= 2
	}
	switch r.values++; {
	case depth > maxDepth:
		r.refuse(node.Line, "the file is nested more than %d levels deep, or an anchor holds its own alias", maxDepth)
	case r.values > maxValues:
		r.refuse(0, "with its aliases filled in, the file has more than %d keys and values; shorten it with globs", maxValues)
	case entries > maxEntries:
		r.refuse(node.Line, "this has more than %d entries; shorten it with globs", maxEntries)
	case len(node.Value) > maxTextBytes:
		r.refuse(node.Line, "this is longer than %d bytes", maxTextBytes)
	case !strings.HasPrefix(node.ShortTag(), "!!"):
		r.refuse(node.Line, "YAML takes %.80q for a tag; put the value in quotes", node.Tag)
	case node.ShortTag() == "!!null":
		// Left out in silence, an empty workspaces or description would widen its rule.
		r.refuse(node.Line, "a value is missing here; fill it in, or remove the key or item")
		return true
	default:
		return !slices.ContainsFunc(node.Content, func(child *yaml.Node) bool { return !r.fits(child, depth+1) })
	}
	return false
}

var (
	linePrefix = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	unknownKey = regexp.MustCompile(`(?s)^field (.*) not found in type`)
)

func splitLine(message string) (int, string) {
	parts := linePrefix.FindStringSubmatch(message)
	line, _ := strconv.Atoi(parts[1])
	return line, parts[2]
}

func (r *reader) syntaxError(err error) {
	line, message := splitLine(err.Error())
	r.refuse(line, "this is not valid YAML: %.200s; it must be UTF-8 and indented with plain spaces, with quotes around a value that starts with * or {", message)
}

// entry is a value with its line, and with what the decoder had against it.
type entry[T any] struct {
	value  T
	line   int
	faults []string
}

func (e entry[T]) isSet() bool { return e.line > 0 }

// UnmarshalYAML has the older of yaml's two signatures, the one that keeps a decoder strict.
func (e *entry[T]) UnmarshalYAML(decode func(any) error) error {
	err := decode((*lineOf)(&e.line))
	if err == nil {
		err = decode(&e.value)
	}
	if wrong, ok := errors.AsType[*yaml.TypeError](err); ok {
		e.faults = slices.Clone(wrong.Errors)
		return nil
	}
	return err
}

type lineOf int

func (l *lineOf) UnmarshalYAML(node *yaml.Node) error {
	*l = lineOf(node.Line)
	return nil
}

type (
	text           = entry[string]
	list[T any]    = entry[[]entry[T]]
	mapping[T any] = entry[map[string]entry[T]]
)

// texts is a list, or one value that stands for a list of it.
type texts []text

func (t *texts) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*t = texts{{value: node.Value, line: node.Line}}
		return nil
	}
	return node.Decode((*[]text)(t))
}

// open reports an entry's faults. It returns false if the entry is absent or has the wrong shape.
func open[T any](r *reader, e entry[T], what string) (T, bool) {
	usable := e.isSet()
	for _, fault := range e.faults {
		line, message := splitLine(fault)
		if key := unknownKey.FindStringSubmatch(message); key != nil {
			r.refuse(line, "%.80q is not a key of %s%s", key[1], what, r.hint(key[1], keysOf(reflect.TypeFor[T]())))
			continue
		}
		if usable = false; strings.HasPrefix(message, "cannot unmarshal") {
			message = what + " must be " + shapeOf(reflect.TypeFor[T]())
		}
		r.refuse(line, "%s", message)
	}
	return e.value, usable
}

func keysOf(t reflect.Type) (keys []string) {
	for field := range t.Fields() {
		keys = append(keys, field.Tag.Get("yaml"))
	}
	return keys
}

func shapeOf(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Struct:
		return `lines of the form "key: value", with keys from: ` + strings.Join(keysOf(t), ", ")
	case reflect.Map:
		return `lines of the form "name: ..."`
	case reflect.Slice:
		return `a list; start each item with "- "`
	case reflect.Bool:
		return "true or false"
	default:
		return `a single value; put it in quotes if it holds ": " or starts with {`
	}
}

// hint ends a message about an unknown word: with the nearest valid one or, if there are few, with all.
func (r *reader) hint(word string, valid []string) string {
	const few = 12
	if len(valid) == 0 || len(r.problems) >= maxProblems {
		return ""
	}
	nearest, best := "", 0.49
	for _, candidate := range valid {
		if score := levenshtein.Match(fmt.Sprintf("%.64s", strings.ToLower(word)), strings.ToLower(candidate), nil); score > best {
			nearest, best = candidate, score
		}
	}
	switch {
	case nearest != "":
		return fmt.Sprintf("; did you mean %q?", nearest)
	case len(valid) <= few:
		return "; choose from " + strings.Join(valid, ", ")
	}
	return ""
}

// checked returns a value, or nothing if fault has something to say against it.
func (r *reader) checked(t text, key string, fault func(string) string) string {
	value, ok := open(r, t, key)
	if !ok {
		return ""
	}
	if why := cmp.Or(textFault(value), fault(value)); why != "" {
		r.refuse(t.line, "%s %.80q %s", key, value, why)
		return ""
	}
	return value
}
