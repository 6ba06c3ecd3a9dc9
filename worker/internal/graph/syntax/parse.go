// Package syntax reduces one Terraform or Terragrunt file to the facts that bear on which other
// files it reads. The facts depend on the file's content alone, and never change once made.
package syntax

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
)

// Files are parsed inside the worker, where running out of stack or memory would end every job.
const (
	MaxBytes   = 8 << 20
	MaxNesting = 5_000
)

// Language is what a file is written for.
type Language uint8

// The languages.
const (
	Terraform Language = iota
	Values             // a tfvars file
	Terragrunt
	Template
)

// Format is how to read a file.
type Format struct {
	Language Language
	JSON     bool
}

// Fault is why a file does not parse.
type Fault struct {
	Line int
	Text string
}

// TooLarge is the fault of a file over MaxBytes.
func TooLarge() *Fault {
	return &Fault{1, fmt.Sprintf("the file is over the limit of %d MiB: split it", MaxBytes>>20)}
}

func tooDeep(line int) *Fault {
	return &Fault{line, fmt.Sprintf("the file nests deeper than the limit of %d levels: simplify it", MaxNesting)}
}

// Parse returns a file's facts. For a file with a Fault, they are those that can still be made out.
func Parse(text []byte, format Format) *Facts {
	var r reducer
	var root *Expr
	var fault *Fault
	switch {
	case len(text) > MaxBytes:
		fault = TooLarge()
	case format.JSON:
		root, fault = r.parseJSON(text, format.Language != Values)
	case format.Language == Template:
		root, fault = r.parseTemplate(text, 1)
	case format.Language == Terraform:
		root, fault = r.parseConfig(thin(text))
	default:
		root, fault = r.parseConfig(text)
	}
	if fault == nil && r.deepAt > 0 {
		fault = tooDeep(r.deepAt)
	}
	facts := &Facts{Fault: fault}
	facts.collect(root, format.Language)
	if fault != nil && format.Language != Values {
		facts.salvage(text, format.Language)
	}
	return facts
}

func (r *reducer) parseConfig(text []byte) (*Expr, *Fault) {
	if line := deepLine(text, hclsyntax.LexConfig); line > 0 {
		return nil, tooDeep(line)
	}
	file, diags := hclsyntax.ParseConfig(text, "", hcl.InitialPos)
	body, _ := file.Body.(*hclsyntax.Body)
	return r.body(body), firstFault(text, diags)
}

func (r *reducer) parseTemplate(text []byte, line int) (*Expr, *Fault) {
	if deep := deepLine(text, hclsyntax.LexTemplate); deep > 0 {
		return nil, tooDeep(line + deep - 1)
	}
	node, diags := hclsyntax.ParseTemplate(text, "", hcl.Pos{Line: line, Column: 1})
	return r.expr(node), firstFault(nil, diags)
}

func (r *reducer) parseJSON(text []byte, templates bool) (*Expr, *Fault) {
	if rest, marked := bytes.CutPrefix(text, []byte("\ufeff")); marked {
		text = rest
		root, _ := r.parseJSON(bytes.TrimLeft(text, "\ufeff"), templates)
		return root, &Fault{1, "the file starts with a byte order mark, which Terraform refuses in JSON: save it without one"}
	}
	// The standard library limits nesting, which HCL's reader does not.
	if bad, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		line := 1 + bytes.Count(text[:bad.Offset], []byte("\n"))
		if strings.Contains(bad.Error(), "exceeded max depth") {
			return nil, tooDeep(line)
		}
		return nil, cmp.Or(conflict(text), &Fault{line, "invalid JSON: " + bad.Error()})
	}
	node, diags := hcljson.ParseExpression(text, "")
	if diags.HasErrors() {
		return nil, firstFault(nil, diags)
	}
	return r.json(node, templates), nil
}

func (r *reducer) json(node hcl.Expression, templates bool) *Expr {
	line := node.Range().Start.Line
	if r.depth >= MaxNesting {
		r.deepAt = line
		return &Expr{}
	}
	r.depth++
	defer func() { r.depth-- }()
	if pairs, diags := hcl.ExprMap(node); !diags.HasErrors() {
		object := &Expr{Kind: Object}
		for _, pair := range pairs {
			if key := r.json(pair.Key, false).Constant(); key != "//" { // a comment
				object.add(key, r.json(pair.Value, templates))
			}
		}
		return object
	}
	if items, diags := hcl.ExprList(node); !diags.HasErrors() {
		list := &Expr{Kind: List}
		for _, item := range items {
			list.Args = append(list.Args, r.json(item, templates))
		}
		return list
	}
	value, _ := node.Value(nil)
	e := literal(value)
	e.Line = int32(line)
	if templates && (strings.Contains(e.Text, "${") || strings.Contains(e.Text, "%{")) {
		// A string that is no template may stand where Terraform takes it literally, as a description does.
		if template, fault := r.parseTemplate([]byte(e.Text), line); fault == nil {
			return template
		}
	}
	return e
}

func firstFault(text []byte, diags hcl.Diagnostics) *Fault {
	for _, diag := range diags {
		if diag.Severity != hcl.DiagError {
			continue
		}
		fault := &Fault{1, strings.TrimSuffix(diag.Summary+": "+diag.Detail, ": ")}
		if diag.Subject != nil {
			fault.Line = diag.Subject.Start.Line
		}
		return cmp.Or(conflict(text), fault)
	}
	return nil
}

// conflict finds the mark of a merge conflict, which explains a fault better than the parser can.
func conflict(text []byte) *Fault {
	number := 0
	for line := range bytes.Lines(text) {
		if number++; bytes.HasPrefix(line, []byte("<<<<<<< ")) {
			return &Fault{number, "the file holds the markers of a merge conflict: resolve it"}
		}
	}
	return nil
}
