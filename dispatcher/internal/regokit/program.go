package regokit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/storage"
	"github.com/open-policy-agent/opa/v1/storage/inmem"
)

// ErrTimeout is wrapped by the error of an evaluation that reached its time limit.
var ErrTimeout = errors.New("the policy ran past its time limit")

// isWithheld reports whether a built-in reaches outside the process. A schema does, through $ref.
func isWithheld(name string) bool {
	return slices.Contains([]string{"http.send", "net.lookup_ip_addr", "opa.runtime", "json.match_schema", "json.verify_schema"}, name)
}

// Function is a built-in that one program has besides OPA's own.
type Function struct {
	rego.Function
	Call rego.BuiltinDyn
}

// Program is compiled Rego with its data.
type Program struct {
	compiler  *ast.Compiler
	store     storage.Store
	functions []Function
}

// Compile checks the source as a whole. The error has a line for each mistake.
func (s *Source) Compile(functions ...Function) (*Program, error) {
	capabilities := ast.CapabilitiesForThisVersion()
	capabilities.AllowNet = []string{}
	capabilities.Builtins = slices.DeleteFunc(slices.Clone(capabilities.Builtins), func(b *ast.Builtin) bool { return isWithheld(b.Name) })
	for _, f := range functions {
		capabilities.Builtins = append(capabilities.Builtins, &ast.Builtin{Name: f.Name, Decl: f.Decl})
	}
	ctx, store := context.Background(), inmem.NewFromASTObject(s.Data)
	txn, err := store.NewTransaction(ctx)
	if err != nil {
		return nil, err
	}
	defer store.Abort(ctx, txn)
	compiler := ast.NewCompiler().WithCapabilities(capabilities).WithPathConflictsCheck(storage.NonEmpty(ctx, store, txn))
	if compiler.Compile(s.Modules); compiler.Failed() {
		return nil, located("the policy", compiler.Errors)
	}
	return &Program{compiler, store, functions}, nil
}

// Query is a prepared expression. It is safe for concurrent use.
type Query struct {
	prepared rego.PreparedEvalQuery
	limit    time.Duration
}

// Prepare readies one expression, such as data.main.deny, each evaluation of which may take as long as limit.
func (p *Program) Prepare(expression string, limit time.Duration) (*Query, error) {
	options := []func(*rego.Rego){
		rego.Query(expression), rego.Compiler(p.compiler), rego.Store(p.store),
		rego.Capabilities(p.compiler.Capabilities()), rego.StrictBuiltinErrors(true),
		rego.GenerateJSON(func(term *ast.Term, _ *rego.EvalContext) (any, error) { return term.Value, nil }),
	}
	for _, f := range p.functions {
		options = append(options, rego.FunctionDyn(&f.Function, f.Call))
	}
	prepared, err := rego.New(options...).PrepareForEval(context.Background())
	if err != nil {
		return nil, located(expression, err)
	}
	return &Query{prepared, limit}, nil
}

// Eval returns the expression's value, or nil if it is undefined. A built-in that fails is an error. Input may be nil.
func (q *Query) Eval(ctx context.Context, input ast.Value) (ast.Value, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, q.limit, ErrTimeout)
	defer cancel()
	results, err := q.prepared.Eval(ctx, rego.EvalParsedInput(input))
	// A built-in that was interrupted may leave a partial answer and no error.
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, ErrTimeout):
		return nil, fmt.Errorf("%w of %s", ErrTimeout, q.limit)
	case cause != nil:
		return nil, cause
	case err != nil || len(results) == 0:
		return nil, err
	}
	return ast.InterfaceToValue(results[0].Expressions[0].Value)
}
