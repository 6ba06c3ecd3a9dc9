package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// maxExpandedBytes limits a file's text, with its aliases filled in.
const maxExpandedBytes = 32 << 20

// Limits bound one kind of file. All must be set.
type Limits struct {
	Bytes    int    // of the file, in whole MiB
	Values   int    // keys and values, with aliases filled in
	Items    int    // of one list or mapping
	Depth    int    // of nesting, through aliases and merge keys too
	Findings int    // the mistakes, and the notices, that are kept
	Shorten  string // ends "shorten it ...", for a file that is too large
}

// Document returns the top node of a file, which is nil if the file is empty.
// If it reports true, the node can be walked without a further check of size or depth.
func (r *Reader) Document(data []byte) (*yaml.Node, bool) {
	if len(data) > r.limits.Bytes {
		r.Refuse(Position{}, "the file is larger than %d MiB; shorten it %s", r.limits.Bytes>>20, r.limits.Shorten)
		return nil, false
	}
	// A node takes a hundred times the memory of its text, so count before parsing.
	if separators(data) > r.limits.Values {
		r.Refuse(Position{}, "the file has more than %d keys and values; shorten it %s", r.limits.Values, r.limits.Shorten)
		return nil, false
	}
	if json.Valid(data) {
		data = jsonAsYAML(data)
	}
	var top *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return top, top == nil || (&extent{Reader: r}).fits(top, 0)
		case err != nil:
			r.syntaxError(data, err)
			return nil, false
		case len(document.Content) == 0 || IsNull(document.Content[0]):
		case top != nil:
			r.Refuse(At(&document), "a second YAML document starts here; remove the --- and join the two")
			return nil, false
		default:
			top = document.Content[0]
		}
	}
}

// separators counts the characters that can bring a new value with them.
func separators(data []byte) (count int) {
	for i, c := range data {
		switch c {
		case ',', ':', '?', '[', '{':
			count++
		case '-':
			if i+1 == len(data) || data[i+1] <= ' ' || data[i+1] > '~' {
				count++
			}
		}
	}
	return count
}

// jsonAsYAML respells what JSON allows and the YAML parser does not: tabs, \/ and surrogate pairs. Lines stay.
func jsonAsYAML(data []byte) []byte {
	jsonString := regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	return jsonString.ReplaceAllFunc(bytes.ReplaceAll(data, []byte("\t"), []byte(" ")), func(literal []byte) []byte {
		var text string
		if json.Unmarshal(literal, &text) != nil {
			return literal
		}
		return strconv.AppendQuote(nil, text)
	})
}

// extent measures a document as if its aliases were filled in.
type extent struct {
	*Reader
	values, bytes int
}

func (e *extent) fits(node *yaml.Node, depth int) bool {
	value := Resolve(node)
	items := len(value.Content)
	if value.Kind == yaml.MappingNode {
		items /= 2
	}
	e.values++
	e.bytes += len(value.Value)
	switch {
	case depth > e.limits.Depth:
		e.Refuse(At(node), "the file is nested more than %d levels deep, or an anchor holds its own alias", e.limits.Depth)
		return false
	case items > e.limits.Items:
		e.Refuse(At(node), "this has more than %d items; shorten it %s", e.limits.Items, e.limits.Shorten)
		return false
	case e.values > e.limits.Values || e.bytes > maxExpandedBytes:
		e.Refuse(Position{}, "with its aliases filled in, the file has more than %d keys and values or %d MiB of text; shorten it %s",
			e.limits.Values, maxExpandedBytes>>20, e.limits.Shorten)
		return false
	}
	for _, child := range value.Content {
		if !e.fits(child, depth+1) {
			return false
		}
	}
	return true
}

// At returns where a node starts.
func At(node *yaml.Node) Position { return Position{node.Line, node.Column} }

// Resolve follows an alias.
func Resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// IsNull reports whether a value is absent or left blank.
func IsNull(node *yaml.Node) bool {
	return node == nil || Resolve(node).Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}
