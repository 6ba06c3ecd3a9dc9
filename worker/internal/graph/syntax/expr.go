package syntax

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Wild stands, within a text, for a part that is not known before a plan.
const Wild = "\x00"

// Kind says how to read the fields of an Expr.
type Kind uint8

// The kinds of expression.
const (
	Opaque   Kind = iota // says nothing of paths; Args are its operands
	Null                 // no value
	Literal              // Text
	Concat               // Args, joined
	Name                 // Text is a root name, such as var
	Index                // Args[0][Args[1]]
	Call                 // Text(Args...)
	Choice               // Args[0] ? Args[1] : Args[2]
	List                 // Args
	Object               // Keys and Args, in pairs; a key may repeat
	For                  // Keys name the key and the value; Args are collection, value, key (or nil), condition (or nil)
	AnyKey               // a key of Args[0]
	AnyValue             // an element of Args[0]
	Iterator             // an object with a key and a value of Args[0], such as each
)

// Expr is an expression cut down to what can bear on a path. Blocks are objects, nested by label,
// as in the JSON syntax.
type Expr struct {
	Kind Kind
	Line int32
	Text string
	Keys []string
	Args []*Expr
}

// Field returns the value of an object's key, or nil. A nil Expr has no keys.
func (e *Expr) Field(key string) *Expr {
	if e != nil && e.Kind == Object {
		if i := slices.Index(e.Keys, key); i >= 0 {
			return e.Args[i]
		}
	}
	return nil
}

// Constant returns the text of a literal, and "" for anything else.
func (e *Expr) Constant() string {
	if e == nil || e.Kind != Literal {
		return ""
	}
	return e.Text
}

func (e *Expr) add(key string, value *Expr) {
	e.Keys, e.Args = append(e.Keys, key), append(e.Args, value)
}

// reducer turns the parser's trees into Exprs.
type reducer struct {
	depth  int
	deepAt int // the line at which MaxNesting was passed, by a chain that the parser reads without recursion
}

func (r *reducer) body(body *hclsyntax.Body) *Expr {
	object := &Expr{Kind: Object}
	if body == nil {
		return object
	}
	inOrder := func(a, b *hclsyntax.Attribute) int { return cmp.Compare(a.SrcRange.Start.Byte, b.SrcRange.Start.Byte) }
	for _, attribute := range slices.SortedFunc(maps.Values(body.Attributes), inOrder) {
		object.add(attribute.Name, r.expr(attribute.Expr))
	}
	for _, block := range body.Blocks {
		value := r.body(block.Body)
		for _, label := range slices.Backward(block.Labels[:min(len(block.Labels), 2)]) {
			value = &Expr{Kind: Object, Keys: []string{label}, Args: []*Expr{value}}
		}
		object.add(block.Type, value)
	}
	return object
}

func (r *reducer) expr(node hclsyntax.Expression) *Expr {
	if node == nil {
		return nil
	}
	if r.depth >= MaxNesting {
		r.deepAt = max(node.Range().Start.Line, 1)
		return &Expr{}
	}
	r.depth++
	e := r.reduce(node)
	r.depth--
	e.Line = int32(node.Range().Start.Line)
	return e
}

func (r *reducer) of(kind Kind, nodes ...hclsyntax.Expression) *Expr {
	e := &Expr{Kind: kind, Args: make([]*Expr, len(nodes))}
	for i, node := range nodes {
		e.Args[i] = r.expr(node)
	}
	return e
}

func (r *reducer) reduce(node hclsyntax.Expression) *Expr {
	switch node := node.(type) {
	case *hclsyntax.LiteralValueExpr:
		return literal(node.Val)
	case *hclsyntax.TemplateExpr:
		if len(node.Parts) == 1 {
			return r.expr(node.Parts[0])
		}
		return r.of(Concat, node.Parts...)
	case *hclsyntax.TemplateWrapExpr:
		return r.expr(node.Wrapped)
	case *hclsyntax.ParenthesesExpr:
		return r.expr(node.Expression)
	case *hclsyntax.ScopeTraversalExpr:
		return r.traverse(&Expr{Kind: Name, Text: node.Traversal.RootName()}, node.Traversal[1:])
	case *hclsyntax.RelativeTraversalExpr:
		return r.traverse(r.expr(node.Source), node.Traversal)
	case *hclsyntax.IndexExpr:
		return r.of(Index, node.Collection, node.Key)
	case *hclsyntax.FunctionCallExpr:
		call := r.of(Call, node.Args...)
		call.Text = node.Name
		if last := len(call.Args) - 1; node.ExpandFinal && last >= 0 {
			call.Args[last] = &Expr{Args: []*Expr{call.Args[last]}}
		}
		return call
	case *hclsyntax.ConditionalExpr:
		return r.of(Choice, node.Condition, node.TrueResult, node.FalseResult)
	case *hclsyntax.TupleConsExpr:
		return r.of(List, node.Exprs...)
	case *hclsyntax.ObjectConsExpr:
		return r.object(node)
	case *hclsyntax.ForExpr:
		loop := r.of(For, node.CollExpr, node.ValExpr, node.KeyExpr, node.CondExpr)
		loop.Keys = []string{node.KeyVar, node.ValVar}
		return loop
	case *hclsyntax.TemplateJoinExpr:
		return r.of(Opaque, node.Tuple)
	case *hclsyntax.SplatExpr:
		return r.of(Opaque, node.Source, node.Each)
	case *hclsyntax.BinaryOpExpr:
		return r.of(Opaque, node.LHS, node.RHS)
	case *hclsyntax.UnaryOpExpr:
		return r.of(Opaque, node.Val)
	default:
		return &Expr{}
	}
}

func (r *reducer) object(node *hclsyntax.ObjectConsExpr) *Expr {
	object := &Expr{Kind: Object}
	for _, item := range node.Items {
		name := hcl.ExprAsKeyword(item.KeyExpr)
		if wrapper, ok := item.KeyExpr.(*hclsyntax.ObjectConsKeyExpr); ok && name == "" {
			key := r.expr(wrapper.Wrapped)
			if name = key.Constant(); name == "" {
				name = Wild
				object.add(Wild, &Expr{Args: []*Expr{key}}) // kept for the files that it may read
			}
		}
		object.add(name, r.expr(item.ValueExpr))
	}
	return object
}

func (r *reducer) traverse(e *Expr, steps hcl.Traversal) *Expr {
	if r.depth+len(steps) > MaxNesting {
		r.deepAt = max(steps.SourceRange().Start.Line, 1)
		return &Expr{}
	}
	for _, step := range steps {
		key := &Expr{}
		switch step := step.(type) {
		case hcl.TraverseAttr:
			key = &Expr{Kind: Literal, Text: step.Name}
		case hcl.TraverseIndex:
			key = literal(step.Key)
		}
		e = &Expr{Kind: Index, Args: []*Expr{e, key}}
	}
	return e
}

func literal(value cty.Value) *Expr {
	switch {
	case !value.IsKnown():
	case value.IsNull():
		return &Expr{Kind: Null}
	case value.Type() == cty.String:
		return &Expr{Kind: Literal, Text: value.AsString()}
	case value.Type() == cty.Bool:
		return &Expr{Kind: Literal, Text: strconv.FormatBool(value.True())}
	case value.Type() == cty.Number:
		if n, accuracy := value.AsBigFloat().Int64(); accuracy == 0 {
			return &Expr{Kind: Literal, Text: strconv.FormatInt(n, 10)}
		}
	}
	return &Expr{}
}
