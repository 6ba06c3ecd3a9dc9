package planpolicy

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/terraweft/weft/dispatcher/internal/regokit"
)

// evaluate adds to found what a set says of a plan, for each request.
func (c *Checker) evaluate(ctx context.Context, s set, requests []request, plan ast.Value, found findings) error {
	current, err := s.rules.current()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout, regokit.ErrTimeout)
	defer cancel()
	evaluated := false
	for _, request := range requests {
		program, err := c.programFor(current, request)
		if err != nil {
			return err
		}
		e := evaluation{program: program, plan: plan, limit: c.timeout, waived: map[string][]string{}}
		for _, rule := range current.list {
			if !request.covers(rule.namespace) {
				continue
			}
			evaluated = true
			into := found.failures
			if rule.warns && !request.failOnWarn {
				into = found.warnings
			}
			if err := e.collect(ctx, rule, into); err != nil {
				return fmt.Errorf("%s: %w", rule.path, err)
			}
		}
	}
	if !evaluated {
		return current.noneIn(requests)
	}
	return nil
}

func (c *Checker) programFor(current *rules, r request) (*regokit.Program, error) {
	if len(r.data) == 0 {
		return current.program, nil
	}
	data, err := c.data.current(r.data)
	if err != nil {
		return nil, err
	}
	return current.with(data)
}

// evaluation is one program's work on one plan.
type evaluation struct {
	program *regokit.Program
	plan    ast.Value
	limit   time.Duration
	waived  map[string][]string // suffixes, by rule.exception
}

// collect adds a rule's messages, unless an exception waives it.
func (e evaluation) collect(ctx context.Context, r rule, into map[string]string) error {
	waived, err := e.exceptions(ctx, r.exception)
	if err != nil || slices.Contains(waived, r.suffix) {
		return err
	}
	value, err := e.query(ctx, r.path)
	if err != nil {
		return err
	}
	for _, item := range itemsOf(value) {
		message, ok := messageOf(item)
		if item.Compare(ast.Boolean(true)) == 0 {
			message = r.path + " is true"
		} else if !ok {
			return fmt.Errorf(`gave a value of type %s; a result must be a string, or an object with a string under "msg"`, ast.ValueName(item))
		}
		into[r.path+" "+item.String()] = message
	}
	return nil
}

func (e evaluation) exceptions(ctx context.Context, path string) ([]string, error) {
	if known, ok := e.waived[path]; ok {
		return known, nil
	}
	value, err := e.query(ctx, path)
	if err != nil {
		return nil, err
	}
	var suffixes []string
	for _, list := range itemsOf(value) {
		for _, item := range itemsOf(list) {
			if suffix, ok := item.(ast.String); ok && isCollection(list) {
				suffixes = append(suffixes, string(suffix))
			}
		}
	}
	e.waived[path] = suffixes
	return suffixes, nil
}

func (e evaluation) query(ctx context.Context, path string) (ast.Value, error) {
	query, err := e.program.Prepare(path, e.limit)
	if err != nil {
		return nil, err
	}
	return query.Eval(ctx, e.plan)
}

func isCollection(value ast.Value) bool {
	switch value.(type) {
	case ast.Set, *ast.Array:
		return true
	}
	return false
}

// itemsOf returns the results in a rule's value. Conftest reads only sets and lists, and passes
// a plan for which "deny if ..." or "deny[msg] if ..." holds. Here those count too.
func itemsOf(value ast.Value) (items []ast.Value) {
	add := func(item *ast.Term) { items = append(items, item.Value) }
	switch value := value.(type) {
	case nil:
	case ast.Set:
		value.Foreach(add)
	case *ast.Array:
		value.Foreach(add)
	case ast.Object:
		if _, isResult := messageOf(value); isResult {
			return []ast.Value{value}
		}
		value.Foreach(func(key, under *ast.Term) {
			if under.Value.Compare(ast.Boolean(true)) == 0 {
				add(key)
			} else {
				items = append(items, itemsOf(under.Value)...)
			}
		})
	default:
		if value.Compare(ast.Boolean(false)) != 0 {
			return []ast.Value{value}
		}
	}
	return items
}

func messageOf(result ast.Value) (string, bool) {
	if object, ok := result.(ast.Object); ok {
		if msg := object.Get(ast.StringTerm("msg")); msg != nil {
			result = msg.Value
		}
	}
	text, ok := result.(ast.String)
	return string(text), ok
}
