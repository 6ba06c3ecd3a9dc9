package providers

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// These files are parsed inside the worker, where running out of stack or memory would end every job.
const (
	maxFileBytes    = 16 << 20
	maxNesting      = 5_000
	maxLiteralBytes = 4 << 10
)

// readFile returns nil for anything but a readable regular file.
func readFile(path string) ([]byte, error) {
	var text []byte
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		if info.Size() > maxFileBytes {
			return nil, fmt.Errorf("%s is over the limit of %d MiB: split it", path, maxFileBytes>>20)
		}
		text, _ = os.ReadFile(path) // init reports a file that cannot be read
	}
	return text, nil
}

// parseFile returns nil for a file that is missing or does not parse, and an error only for one
// that is past a limit.
func parseFile(path string) (*hcl.File, error) {
	text, err := readFile(path)
	if text == nil {
		return nil, err
	}
	var file *hcl.File
	var diags hcl.Diagnostics
	switch {
	case filepath.Ext(path) == ".json":
		if json.Valid(text) { // which limits nesting
			file, diags = hcljson.Parse(text, path)
		}
	case tooDeep(text):
		return nil, fmt.Errorf("%s nests deeper than the limit of %d levels: simplify it", path, maxNesting)
	default:
		file, diags = hclsyntax.ParseConfig(text, path, hcl.InitialPos)
	}
	if diags.HasErrors() {
		file = nil
	}
	return file, nil
}

// tooDeep bounds the parser's recursion, which grows with open brackets and with the operators of
// one expression.
func tooDeep(text []byte) bool {
	most := 0
	for _, symbol := range []byte("([{!-?*") {
		most += bytes.Count(text, []byte{symbol})
	}
	if most <= maxNesting {
		return false
	}
	type level struct {
		base  int
		lines bool // a line's end ends an expression
	}
	tokens, _ := hclsyntax.LexConfig(text, "", hcl.InitialPos)
	depth, levels := 0, []level{{lines: true}}
	for i, token := range tokens {
		top := levels[len(levels)-1]
		switch token.Type {
		case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenQuestion, hclsyntax.TokenStar:
			depth++
		case hclsyntax.TokenTemplateControl:
			depth += 2 // one stays after the closing brace, since the directive is still open
			levels = append(levels, level{base: depth})
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp, hclsyntax.TokenOQuote, hclsyntax.TokenOHeredoc:
			depth++
			levels = append(levels, level{depth, token.Type == hclsyntax.TokenOBrace})
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd, hclsyntax.TokenCQuote, hclsyntax.TokenCHeredoc:
			if len(levels) > 1 {
				depth, levels = top.base-1, levels[:len(levels)-1]
			}
		case hclsyntax.TokenIdent:
			if string(token.Bytes) == "for" && tokens[i+1].Type != hclsyntax.TokenEqual {
				levels[len(levels)-1].lines = false
			}
		default:
			if token.Type == hclsyntax.TokenComma || token.Type == hclsyntax.TokenNewline && top.lines {
				depth = top.base
			}
		}
		if depth > maxNesting {
			return true
		}
	}
	return false
}

// literal reads a constant string. It evaluates nothing that could be costly.
func literal(expr hcl.Expression) (string, bool) {
	if where := expr.Range(); where.End.Byte-where.Start.Byte > maxLiteralBytes {
		return "", false
	}
	if node, native := expr.(hclsyntax.Expression); native && hclsyntax.VisitAll(node, refuseLoop).HasErrors() {
		return "", false
	}
	value, diags := expr.Value(nil)
	if diags.HasErrors() {
		return "", false
	}
	value, err := convert.Convert(value, cty.String)
	if err != nil || value.IsNull() || !value.IsKnown() {
		return "", false
	}
	return value.AsString(), true
}

func refuseLoop(node hclsyntax.Node) hcl.Diagnostics {
	if _, loop := node.(*hclsyntax.ForExpr); loop {
		return hcl.Diagnostics{{Severity: hcl.DiagError}}
	}
	return nil
}
