package eval

import (
	"strings"

	"github.com/terraweft/weft/worker/internal/graph/syntax"
)

// Past these limits, values are unknown.
const (
	maxSteps     = 1_000_000 // for one Budget
	maxDepth     = 1_000
	maxTextBytes = 64 << 10
	bytesPerStep = 64
)

// Budget bounds the work of the scopes that share it. The zero value is ready to use.
type Budget struct{ steps, depth int }

func (b *Budget) spend(steps int) bool {
	b.steps += steps
	return b.steps <= maxSteps
}

// Function is a function of the language.
type Function func(args []Value) Value

// Scope evaluates the expressions of one module, configuration or template.
type Scope struct {
	Budget *Budget
	// Name gives the value of a root name, such as local.
	Name func(name string) Value
	// Function gives the functions that depend on where they are called, and nil for others.
	Function func(name string) Function

	memo map[*syntax.Expr]Value
}

// Evaluated reports whether e has had a part in a value so far.
func (s *Scope) Evaluated(e *syntax.Expr) bool {
	_, ok := s.memo[e]
	return ok
}

// Eval returns what e may come to. A nil e is null.
func (s *Scope) Eval(e *syntax.Expr) Value {
	if e == nil || e.Kind == syntax.Null {
		return nil
	}
	if e.Kind == syntax.Literal {
		return Text(e.Text)
	}
	if v, ok := s.memo[e]; ok {
		return v
	}
	if s.Budget.depth >= maxDepth || !s.Budget.spend(1+len(e.Args)) {
		return Unknown()
	}
	if s.memo == nil {
		s.memo = map[*syntax.Expr]Value{}
	}
	s.memo[e] = Unknown() // what a cycle finds
	s.Budget.depth++
	v := s.eval(e).compact()
	s.Budget.depth--
	s.Budget.spend(len(v))
	s.memo[e] = v[:len(v):len(v)]
	return s.memo[e]
}

func (s *Scope) eval(e *syntax.Expr) Value {
	switch e.Kind {
	case syntax.Name:
		return s.Name(e.Text)
	case syntax.Concat:
		return s.concat(s.all(e.Args))
	case syntax.Index:
		return s.index(e)
	case syntax.Call:
		return s.call(e)
	case syntax.Choice:
		return append(s.Eval(e.Args[1]), s.Eval(e.Args[2])...)
	case syntax.List:
		elements := make([]func() Value, len(e.Args))
		for i, arg := range e.Args {
			elements[i] = s.later(arg)
		}
		return list(elements)
	case syntax.Object:
		items := make([]item, len(e.Args))
		for i, arg := range e.Args {
			items[i] = item{e.Keys[i], s.later(arg)}
		}
		return collect(items)
	case syntax.For:
		return s.loop(e)
	case syntax.AnyKey:
		return s.Eval(e.Args[0]).keys()
	case syntax.AnyValue:
		return s.Eval(e.Args[0]).elements()
	case syntax.Iterator:
		over := s.Eval(e.Args[0])
		return collect([]item{{"key", over.keys}, {"value", over.elements}})
	default:
		return Unknown()
	}
}

func (s *Scope) later(e *syntax.Expr) func() Value {
	return func() Value {
		if !s.Budget.spend(1) {
			return Unknown()
		}
		return s.Eval(e)
	}
}

func (s *Scope) all(exprs []*syntax.Expr) []Value {
	values := make([]Value, len(exprs))
	for i, e := range exprs {
		values[i] = s.Eval(e)
	}
	return values
}

func (s *Scope) index(e *syntax.Expr) Value {
	from := s.Eval(e.Args[0])
	if from.Is(Wild) && e.Args[1].Constant() == "output_path" {
		return nil // an archive that the plan makes, from files that are counted where it is declared
	}
	var v Value
	for _, key := range s.Eval(e.Args[1]).Texts() {
		found, sure := from.Field(key)
		if !sure && len(found) == 0 && len(from) > 0 && Known(key) {
			found = Unknown() // a type's optional() may supply it
		}
		v = append(v, found...)
	}
	return v
}

func (s *Scope) loop(e *syntax.Expr) Value {
	keys := Unknown()
	if e.Args[2] != nil {
		keys = s.Eval(e.Args[2])
	}
	var items []item
	for _, key := range keys.Texts() {
		items = append(items, item{key, s.later(e.Args[1])})
	}
	return collect(items)
}

func (s *Scope) call(e *syntax.Expr) Value {
	name := strings.TrimPrefix(e.Text, "core::")
	function := s.Function(name)
	if function == nil {
		function = s.builtin(name)
	}
	if function == nil {
		return Unknown()
	}
	v := function(s.all(e.Args))
	if !s.Budget.spend(len(v.items())) {
		return Unknown()
	}
	return v
}

// concat returns every way to join one text of each part.
func (s *Scope) concat(parts []Value) Value {
	joined := []string{""}
	for _, part := range parts {
		texts := part.Texts()
		if len(joined)*len(texts) > maxOptions {
			texts = widen(texts).Texts()
		}
		var longer []string
		for _, left := range joined {
			for _, right := range texts {
				size := len(left) + len(right)
				if size > maxTextBytes || !s.Budget.spend(1+size/bytesPerStep) {
					return Unknown()
				}
				longer = append(longer, left+right)
			}
		}
		joined = longer
	}
	return Text(joined...)
}
