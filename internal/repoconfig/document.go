package repoconfig

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// MaxBytes limits the size of either file.
const MaxBytes = 16 << 20

const (
	// maxValues limits a file's keys and values, with its aliases filled in.
	maxValues = 1_000_000
	// maxExpandedBytes limits a file's text, with its aliases filled in.
	maxExpandedBytes = 2 * MaxBytes
	// maxDepth limits nesting, through aliases and merge keys too.
	maxDepth = 64
)

const quoteAdvice = `put a value in quotes if it starts with * or !, or holds ": "`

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

var (
	parserMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
	tabIndent     = regexp.MustCompile(`(?m)^[ -]*\t[ \t]*[^\s#]`)
	oddIndent     = regexp.MustCompile(`(?m)^ *[\x{A0}\x{2000}-\x{200B}\x{202F}\x{3000}]`)
	conflict      = regexp.MustCompile(`(?m)^<<<<<<< `)
)

// syntaxError adds the likely cause to the parser's message, which often has the wrong line or none.
func (f *findings) syntaxError(data []byte, err error) {
	parts := parserMessage.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	message := clip(parts[2])
	// find returns the line of the first match that is not before a line, or 0.
	find := func(pattern *regexp.Regexp, from int) int {
		rest, skipped := data, 0
		for ; skipped < from-1 && len(rest) > 0; skipped++ {
			_, rest, _ = bytes.Cut(rest, []byte("\n"))
		}
		if match := pattern.FindIndex(rest); match != nil {
			return skipped + 1 + bytes.Count(rest[:match[0]], []byte("\n"))
		}
		return 0
	}
	aboutTab := strings.Contains(message, "tab character") || strings.Contains(message, "cannot start any token")
	if strings.Contains(message, "max depth") {
		f.refuse(position{line: line}, "the file is nested more than %d levels deep", maxDepth)
	} else if strings.Contains(message, "UTF-") || strings.Contains(message, "Unicode character") || strings.Contains(message, "control characters") {
		f.refuse(position{line: line}, "the file is not plain text (%s); save it as UTF-8", message)
	} else if found := find(conflict, 0); found > 0 {
		f.refuse(position{line: found}, "a merge conflict is marked here; resolve it")
	} else if found := find(tabIndent, line); found > 0 && aboutTab {
		f.refuse(position{line: found}, "this line is indented with a tab; YAML needs spaces")
	} else if found := find(oddIndent, 0); found > 0 {
		f.refuse(position{line: found}, "this line is indented with a no-break or other special space; YAML needs plain spaces")
	} else if anchor := unknownAnchor.FindStringSubmatch(message); anchor != nil {
		found := find(regexp.MustCompile(`\*`+regexp.QuoteMeta(anchor[1])), 0)
		f.refuse(position{line: found}, "no anchor &%s comes before this alias; if it is a pattern, put it in quotes", anchor[1])
	} else {
		f.refuse(position{line: max(line, 1)}, "this is not valid YAML: %s; check the indentation from here on, and %s", message, quoteAdvice)
	}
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
