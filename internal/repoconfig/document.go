package repoconfig

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// MaxBytes limits the size of either file.
const MaxBytes = 16 << 20

const (
	// maxValues limits a file's keys and values, with its aliases filled in.
	maxValues = 1_000_000
	// maxExpandedBytes limits a file's text, with its aliases filled in.
	maxExpandedBytes = 2 * MaxBytes
	// maxItems limits one list, such as that of projects.
	maxItems = 100_000
	// maxDepth limits nesting, through aliases and merge keys too.
	maxDepth = 64
)

// document returns the top node of a file, which is nil if the file is empty.
// If it reports true, the node can be walked without a further check of size or depth.
func (f *findings) document(data []byte) (*yaml.Node, bool) {
	if len(data) > MaxBytes {
		f.refuse(position{}, "the file is larger than %d MiB; shorten it with globs in dir, or let Weft find the projects", MaxBytes>>20)
		return nil, false
	}
	// A node takes a hundred times the memory of its text, so count before parsing.
	if separators(data) > maxValues {
		f.refuse(position{}, "the file has more than %d keys and values; shorten it", maxValues)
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
			return top, top == nil || (&extent{findings: f}).fits(top, 0)
		case err != nil:
			f.syntaxError(data, err)
			return nil, false
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case top != nil:
			f.refuse(at(&document), "a second YAML document starts here; remove the --- and join the two")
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

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// jsonAsYAML respells what JSON allows and the YAML parser does not: tabs, \/ and surrogate pairs. Lines stay.
func jsonAsYAML(data []byte) []byte {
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
	*findings
	values, bytes int
}

func (e *extent) fits(node *yaml.Node, depth int) bool {
	value := resolve(node)
	e.values++
	e.bytes += len(value.Value)
	switch {
	case depth > maxDepth:
		e.refuse(at(node), "the file is nested more than %d levels deep, or an anchor holds its own alias", maxDepth)
		return false
	case value.Kind == yaml.SequenceNode && len(value.Content) > maxItems:
		e.refuse(at(node), "this list has more than %d items; shorten it", maxItems)
		return false
	case e.values > maxValues || e.bytes > maxExpandedBytes:
		e.refuse(position{}, "with its aliases filled in, the file has more than %d keys and values or %d MiB of text; shorten it", maxValues, maxExpandedBytes>>20)
		return false
	}
	for _, child := range value.Content {
		if !e.fits(child, depth+1) {
			return false
		}
	}
	return true
}

func at(node *yaml.Node) position { return position{node.Line, node.Column} }

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool {
	return node == nil || resolve(node).Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}
