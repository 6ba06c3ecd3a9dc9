package providers

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/terraweft/weft/worker/internal/graph/syntax"
	"github.com/terraweft/weft/worker/internal/isolation"
)

// These files are parsed inside the worker, where running out of stack or memory would end every job.
const (
	maxFileBytes    = 16 << 20
	maxNesting      = syntax.MaxNesting
	maxLiteralBytes = 4 << 10
)

// readFile returns nil for anything but a readable regular file.
func readFile(path string) ([]byte, error) {
	var text []byte
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		if info.Size() > maxFileBytes {
			return nil, fmt.Errorf("%s is over the limit of %d MiB: split it", path, maxFileBytes>>20)
		}
		text, _ = isolation.ReadFile(path, maxFileBytes) // init reports a file that cannot be read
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
	case syntax.TooDeep(text):
		return nil, fmt.Errorf("%s nests deeper than the limit of %d levels: simplify it", path, maxNesting)
	default:
		file, diags = hclsyntax.ParseConfig(text, path, hcl.InitialPos)
	}
	if diags.HasErrors() {
		file = nil
	}
	return file, nil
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
