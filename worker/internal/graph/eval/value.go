// Package eval works out what an expression may come to, as far as paths need it. A value is a set
// of possibilities, and a text may have unknown parts, so evaluation never fails.
package eval

import (
	"slices"
	"strconv"
	"strings"

	"github.com/terraweft/weft/worker/internal/graph/syntax"
)

// The marks that a text may hold.
const (
	// Wild is a part that is not known.
	Wild = syntax.Wild
	// Root is the absolute path of the repository.
	Root = "/\x01"
	// Here has no width. It precedes path.module and path.root, which tells a path from other text.
	Here = "\x02"
)

// maxOptions is how many possibilities a value keeps apart. More become one pattern.
const maxOptions = 1024

// Value is everything that an expression may come to. It is empty for null.
type Value []option

// option is a text, unless it has a collection.
type option struct {
	text string
	of   *collection
}

type collection struct {
	items  []item
	lookup func(key string) Value // in place of items that cannot be listed
}

// item is evaluated only when asked for. Its key is Wild if its position is unknown.
type item struct {
	key string
	get func() Value
}

// Unknown is a value of which nothing is known.
func Unknown() Value { return Text(Wild) }

// Text is a value that is one of the texts.
func Text(texts ...string) Value {
	v := make(Value, len(texts))
	for i, text := range texts {
		v[i].text = text
	}
	return v
}

// Namespace is an object whose fields are looked up on demand.
func Namespace(lookup func(key string) Value) Value { return Value{{of: &collection{lookup: lookup}}} }

// Set is a set of texts.
func Set(texts []string) Value {
	items := make([]item, len(texts))
	for i, text := range texts {
		items[i] = item{text, func() Value { return Text(text) }}
	}
	return collect(items)
}

func collect(items []item) Value { return Value{{of: &collection{items: items}}} }

func list(elements []func() Value) Value {
	items := make([]item, len(elements))
	for i, get := range elements {
		items[i] = item{strconv.Itoa(i), get}
	}
	return collect(items)
}

// unordered is a list of unknown length and order.
func unordered(elements Value) Value {
	return collect([]item{{Wild, func() Value { return elements }}})
}

// Known reports whether text has no unknown part.
func Known(text string) bool { return !strings.Contains(text, Wild) }

// Texts returns the texts that v may be. A collection counts as an unknown one.
func (v Value) Texts() []string {
	texts := make([]string, len(v))
	for i, o := range v {
		if texts[i] = o.text; o.of != nil {
			texts[i] = Wild
		}
	}
	return texts
}

// Flat returns the texts that v, or the elements of a list, may be.
func (v Value) Flat() []string {
	var texts []string
	for _, o := range v {
		if o.of == nil {
			texts = append(texts, o.text)
			continue
		}
		for _, it := range o.items() {
			texts = append(texts, it.get().Texts()...)
		}
	}
	return texts
}

// Is reports whether v is surely text.
func (v Value) Is(text string) bool { return len(v) == 1 && v[0] == option{text: text} }

// Field returns what v may hold under key, and whether it surely holds something there.
func (v Value) Field(key string) (found Value, sure bool) {
	sure = len(v) > 0
	for _, o := range v {
		if o.of != nil && o.of.lookup != nil && Known(key) {
			found = append(found, o.of.lookup(key)...)
			continue
		}
		has := false
		for _, it := range o.items() {
			if it.key == key || !Known(it.key) || !Known(key) {
				found, has = append(found, it.get()...), has || it.key == key && Known(key)
			}
		}
		sure = sure && has
	}
	return found.compact(), sure
}

func (o option) items() []item {
	if o.of == nil || o.of.lookup != nil {
		return []item{{Wild, Unknown}}
	}
	return o.of.items
}

func (v Value) items() []item {
	var items []item
	for _, o := range v {
		items = append(items, o.items()...)
	}
	return items
}

func (v Value) keys() Value {
	var keys Value
	for _, it := range v.items() {
		keys = append(keys, option{text: it.key})
	}
	return keys.compact()
}

func (v Value) elements() Value {
	found, _ := v.Field(Wild)
	return found
}

// compact drops repeats, and keeps v within maxOptions.
func (v Value) compact() Value {
	if len(v) < 2 {
		return v
	}
	seen := make(map[option]bool, len(v))
	v = slices.DeleteFunc(slices.Clone(v), func(o option) bool {
		repeat := seen[o]
		seen[o] = true
		return repeat
	})
	if len(v) > maxOptions {
		return widen(v.Texts())
	}
	return v
}

// widen returns a pattern that covers all the texts.
func widen(texts []string) Value {
	prefix, suffix, shortest := texts[0], texts[0], len(texts[0])
	for _, text := range texts {
		for !strings.HasPrefix(text, prefix) {
			prefix = prefix[:len(prefix)-1]
		}
		for !strings.HasSuffix(text, suffix) {
			suffix = suffix[1:]
		}
		shortest = min(shortest, len(text))
	}
	overlap := max(0, len(prefix)+len(suffix)-shortest)
	return Text(prefix + Wild + suffix[overlap:])
}
