package roles

import (
	"cmp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/terraweft/weft/internal/yamlfile"
)

const (
	// MaxBytes limits the file.
	MaxBytes = 4 << 20
	// maxTextBytes limits one key or value.
	maxTextBytes = 2048
)

var limits = yamlfile.Limits{Bytes: MaxBytes, Values: 500_000, Items: 10_000, Depth: 32, Findings: 200, Shorten: "with globs"}

type field = yamlfile.Field

// top is not set if the file cannot be read any further.
func (p *parser) top(data []byte) field {
	node, ok := p.Document(data)
	if ok && node == nil {
		p.Refuse(yamlfile.Position{}, `the file is empty; for no rules, write "rules: []"`)
	}
	if !ok || node == nil || !p.survey(node) {
		return field{}
	}
	return yamlfile.Top("the roles file", node)
}

// survey checks what holds for every key and value.
func (p *parser) survey(node *yaml.Node) bool {
	switch node = yamlfile.Resolve(node); {
	case len(node.Value) > maxTextBytes:
		p.Refuse(yamlfile.At(node), "this is longer than %d bytes", maxTextBytes)
		return false
	case !strings.HasPrefix(node.ShortTag(), "!!"):
		p.Refuse(yamlfile.At(node), "YAML takes %s for a tag; put the value in quotes", yamlfile.Quote(node.Tag))
		return false
	case node.ShortTag() == "!!null":
		// Left out in silence, an empty workspaces or description would widen its rule.
		p.Refuse(yamlfile.At(node), "a value is missing here; fill it in, or remove the key or item")
	}
	for _, child := range node.Content {
		if !p.survey(child) {
			return false
		}
	}
	return true
}

// object returns a mapping's fields by key, and false if it is absent or no mapping.
func (p *parser) object(f field, what string, names ...string) (map[string]field, bool) {
	valid := yamlfile.Keys{}
	for _, name := range names {
		valid[name] = nil
	}
	return p.Object(f, what, valid), f.Is(yaml.MappingNode)
}

func (p *parser) list(f field) []field {
	if !f.IsSet() {
		return nil
	}
	return p.List(f)
}

// texts reads a list, or one value that stands for a list of it.
func (p *parser) texts(f field) []field {
	if f.Is(yaml.ScalarNode) {
		return []field{f}
	}
	return p.list(f)
}

// checked returns a value, or nothing if it is absent or fault has something to say against it.
func (p *parser) checked(f field, fault func(string) string) string {
	if !f.IsSet() {
		return ""
	}
	if value, ok := p.Scalar(f); ok && p.passes(f.At, f.Key, value, fault) {
		return value
	}
	return ""
}

func (p *parser) passes(at yamlfile.Position, what, value string, fault func(string) string) bool {
	why := cmp.Or(textFault(value), fault(value))
	if why != "" {
		p.Refuse(at, "%s %s %s", what, yamlfile.Quote(value), why)
	}
	return why == ""
}
