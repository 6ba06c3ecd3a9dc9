package providers

import (
	"cmp"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// module is what one folder says about providers. Its maps are keyed as Terraform merges override
// files, so a later block overrides an earlier one.
type module struct {
	required map[string]requirement // by local name
	uses     map[string]use         // by the block's type and labels
	calls    map[string]string      // sources, by the call's name
	faulty   bool
}

// requirement is an entry of required_providers.
type requirement struct{ source, version string }

// use is a block that needs the provider with a local name. Only a provider block has a version.
type use struct{ name, version string }

var (
	oneLabel  = []string{"name"}
	twoLabels = []string{"type", "name"}

	// blockSchema serves for a file, and for the blocks that nest others of interest.
	blockSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "terraform"}, {Type: "required_providers"}, {Type: "import"},
		{Type: "provider", LabelNames: oneLabel}, {Type: "module", LabelNames: oneLabel}, {Type: "check", LabelNames: oneLabel},
		{Type: "resource", LabelNames: twoLabels}, {Type: "data", LabelNames: twoLabels},
		{Type: "ephemeral", LabelNames: twoLabels}, {Type: "action", LabelNames: twoLabels},
	}}
)

func readModule(dir string, tofu bool) (*module, error) {
	m := &module{required: map[string]requirement{}, uses: map[string]use{}, calls: map[string]string{}}
	for _, path := range configFiles(dir, tofu) {
		file, err := parseFile(path)
		if err != nil {
			return nil, err
		}
		if file == nil {
			m.faulty = true
			continue
		}
		m.readBlocks(file.Body)
	}
	return m, nil
}

func (m *module) readBlocks(body hcl.Body) {
	content, _, diags := body.PartialContent(blockSchema)
	m.faulty = m.faulty || diags.HasErrors()
	for _, block := range content.Blocks {
		key := block.Type + "." + strings.Join(block.Labels, ".")
		switch block.Type {
		case "terraform", "check":
			m.readBlocks(block.Body)
		case "required_providers":
			attributes, diags := block.Body.JustAttributes()
			m.faulty = m.faulty || diags.HasErrors()
			for name, attribute := range attributes {
				m.required[name] = m.readRequirement(attribute.Expr)
			}
		case "provider":
			key += "." + constant(block, "alias")
			m.uses[key] = use{block.Labels[0], cmp.Or(constant(block, "version"), m.uses[key].version)}
		case "module":
			if argument(block, "source") != nil {
				// A source that is not constant is found through the manifest.
				m.calls[block.Labels[0]] = constant(block, "source")
			}
		case "import":
			if name := providerArgument(block); name != "" {
				m.uses[key+name] = use{name: name}
			}
		default:
			implied, _, _ := strings.Cut(block.Labels[0], "_")
			m.uses[key] = use{name: cmp.Or(providerArgument(block), m.uses[key].name, implied)}
		}
	}
}

// readRequirement takes an object, or a bare version as before Terraform 0.13.
func (m *module) readRequirement(expr hcl.Expression) requirement {
	pairs, diags := hcl.ExprMap(expr)
	if diags.HasErrors() {
		return requirement{version: m.mustBeLiteral(expr)}
	}
	var r requirement
	for _, pair := range pairs {
		switch m.mustBeLiteral(pair.Key) {
		case "source":
			r.source = m.mustBeLiteral(pair.Value)
		case "version":
			r.version = m.mustBeLiteral(pair.Value)
		}
	}
	return r
}

func (m *module) mustBeLiteral(expr hcl.Expression) string {
	text, ok := literal(expr)
	m.faulty = m.faulty || !ok
	return text
}

// argument is nil if the block does not set it.
func argument(block *hcl.Block, name string) hcl.Expression {
	content, _, _ := block.Body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: name}}})
	if attribute := content.Attributes[name]; attribute != nil {
		return attribute.Expr
	}
	return nil
}

func constant(block *hcl.Block, name string) (text string) {
	if expr := argument(block, name); expr != nil {
		text, _ = literal(expr)
	}
	return text
}

// providerArgument returns the local name in aws, aws.west, "aws.west" or OpenTofu's aws.west[each.key].
func providerArgument(block *hcl.Block) string {
	expr := argument(block, "provider")
	if expr == nil {
		return ""
	}
	if where := expr.Range(); where.End.Byte-where.Start.Byte > maxLiteralBytes {
		return ""
	}
	if text, quoted := literal(expr); quoted {
		name, _, _ := strings.Cut(text, ".")
		return name
	}
	if references := expr.Variables(); len(references) > 0 {
		return references[0].RootName()
	}
	return ""
}
