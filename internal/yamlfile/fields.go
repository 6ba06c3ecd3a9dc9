package yamlfile

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Field is a value with its key, or an item with its list's key.
type Field struct {
	Key  string
	At   Position
	Node *yaml.Node // never an alias
}

// Top returns a document's top node as a field. The name is for messages.
func Top(name string, node *yaml.Node) Field {
	if node == nil {
		return Field{Key: name}
	}
	return Field{name, At(node), node}
}

// IsSet reports whether the field is there and not left blank.
func (f Field) IsSet() bool { return !IsNull(f.Node) }

// Is reports whether the field is set, to a value of that kind.
func (f Field) Is(kind yaml.Kind) bool { return f.IsSet() && f.Node.Kind == kind }

// Keys says how each valid key of a mapping is read. A nil function leaves it to the caller.
type Keys map[string]func(Field)

// Object reads a mapping with fixed keys, and returns those that it has. A key with a null value is not read.
func (r *Reader) Object(f Field, what string, valid Keys) map[string]Field {
	found := map[string]Field{}
	for _, pair := range r.Pairs(f) {
		if r.IsFull() {
			break
		}
		read, known := valid[pair.Key]
		if !known {
			r.unknownKey(pair, what, slices.Sorted(maps.Keys(valid)))
			continue
		}
		found[pair.Key] = pair
		if pair.IsSet() && read != nil {
			read(pair)
		}
	}
	return found
}

func (r *Reader) unknownKey(f Field, what string, valid []string) {
	if key, _, joined := strings.Cut(f.Key, ":"); joined && slices.Contains(valid, key) {
		r.Refuse(f.At, "%s needs a space after the colon", Quote(f.Key))
		return
	}
	r.Refuse(f.At, "%s is not a key of %s%s", Quote(f.Key), what, r.Hint(f.Key, valid))
}

// Require reports a key that a mapping lacks.
func (r *Reader) Require(f Field, what string, found map[string]Field, key string) {
	if !found[key].IsSet() && (f.Is(yaml.MappingNode) || !f.IsSet()) {
		r.Refuse(f.At, "%s needs %s", what, Quote(key))
	}
}

// Pairs returns a mapping's own pairs, and then those that its merge key adds.
func (r *Reader) Pairs(f Field) []Field {
	if !f.IsSet() || !r.Expect(f, yaml.MappingNode, `lines of the form "key: value"`) {
		return nil
	}
	var pairs, merged []Field
	seen := map[string]int{}
	for pair := range slices.Chunk(f.Node.Content, 2) {
		key := Resolve(pair[0])
		next := Field{key.Value, At(pair[0]), Resolve(pair[1])}
		switch first, repeated := seen[next.Key]; {
		case key.Kind != yaml.ScalarNode:
			r.Refuse(next.At, "a key must be a single word; is this a template that was not filled in?")
		case repeated:
			r.Refuse(next.At, "%s is already set on line %d; keep one of them", Quote(next.Key), first)
		case key.ShortTag() != "!!merge":
			pairs = append(pairs, next)
		case !next.IsSet():
			r.Refuse(next.At, "<< needs an alias, such as *base; fill it in or remove it")
		case next.Is(yaml.SequenceNode):
			for _, source := range r.List(next) {
				merged = append(merged, r.Pairs(source)...)
			}
		default:
			merged = r.Pairs(next)
		}
		if _, repeated := seen[next.Key]; !repeated {
			seen[next.Key] = next.At.Line
		}
	}
	for _, pair := range merged {
		if _, set := seen[pair.Key]; !set {
			seen[pair.Key] = pair.At.Line
			pairs = append(pairs, pair)
		}
	}
	return pairs
}

// Expect refuses a value that is tagged or of another kind. The field must have a node.
func (r *Reader) Expect(f Field, kind yaml.Kind, want string) bool {
	switch {
	case !strings.HasPrefix(f.Node.ShortTag(), "!!"):
		r.Refuse(f.At, "YAML takes %s for a tag; put the value in quotes", Quote(f.Node.Tag))
	case f.Node.Kind == kind:
		return true
	case f.Node.Kind == yaml.ScalarNode:
		r.Refuse(f.At, "%s: expected %s, found %s", label(f.Key), want, Quote(f.Node.Value))
	case f.Node.Kind == yaml.SequenceNode:
		r.Refuse(f.At, "%s: expected %s, found a list", label(f.Key), want)
	case kind == yaml.ScalarNode:
		r.Refuse(f.At, `%s: expected %s, found a mapping; put the value in quotes if it holds ": " or starts with {`, label(f.Key), want)
	default:
		r.Refuse(f.At, `%s: expected %s, found a mapping; start each item with "- "`, label(f.Key), want)
	}
	return false
}

// label is a key as a message names it. The keys of workflows are the file's own text.
func label(key string) string { return strings.Trim(Quote(key), `"`) }

// List returns a list's items, but for the empty ones, which it refuses.
func (r *Reader) List(f Field) []Field {
	if !r.Expect(f, yaml.SequenceNode, "a list") {
		return nil
	}
	items := make([]Field, 0, len(f.Node.Content))
	for _, node := range f.Node.Content {
		if item := (Field{f.Key, At(node), Resolve(node)}); item.IsSet() {
			items = append(items, item)
		} else {
			r.Refuse(item.At, "%s has an empty item; fill it in or remove it", f.Key)
		}
	}
	return items
}

// Scalar returns a value as it is written, so that 1.10 or 007 is not taken for a number.
func (r *Reader) Scalar(f Field) (string, bool) {
	if !r.Expect(f, yaml.ScalarNode, "a single value") {
		return "", false
	}
	if strings.ContainsRune(f.Node.Value, 0) {
		r.Refuse(f.At, "%s holds a NUL character; remove it", f.Key)
		return "", false
	}
	return f.Node.Value, true
}
