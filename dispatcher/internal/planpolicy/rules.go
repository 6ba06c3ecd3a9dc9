package planpolicy

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/terraweft/weft/dispatcher/internal/regokit"
)

var ruleName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(deny|violation|warn)(?:_(\w+))?$`) })

// rules are one set's Rego.
type rules struct {
	modules map[string]*ast.Module
	program *regokit.Program // with no data
	list    []rule           // sorted
}

// rule is all the definitions of one name in one package.
type rule struct {
	namespace string
	path      string // such as data.main.deny_public
	suffix    string // by which an exception names it
	warns     bool
	exception string // the path of its package's exceptions
}

func compile(files []regokit.File, v0First bool) (*rules, error) {
	r := &rules{modules: map[string]*ast.Module{}}
	var broken []error
	for _, file := range files {
		module, err := parse(file, v0First)
		r.modules[file.Path], broken = module, append(broken, err)
	}
	err := errors.Join(broken...)
	if err == nil {
		r.program, err = r.with(ast.NewObject())
	}
	if err != nil {
		return nil, err
	}
	r.list = rulesOf(r.modules)
	return r, nil
}

func (r *rules) with(data ast.Object) (*regokit.Program, error) {
	return (&regokit.Source{Modules: r.modules, Data: data}).Compile()
}

// parse gives a broken file's mistakes in both versions, since only its writer knows which is meant.
func parse(file regokit.File, v0First bool) (*ast.Module, error) {
	versions := []ast.RegoVersion{ast.RegoV1, ast.RegoV0}
	if v0First {
		slices.Reverse(versions)
	}
	var errs []error
	for _, version := range versions {
		parsed, err := regokit.Parse([]regokit.File{file}, version)
		if err == nil && version == ast.RegoV1 {
			// Built-ins that only v0 has get past the parser.
			if dropped := ast.CheckRegoV1(parsed.Modules[file.Path]); len(dropped) > 0 {
				err = dropped
			}
		}
		if err == nil {
			return parsed.Modules[file.Path], nil
		}
		errs = append(errs, fmt.Errorf("as Rego %s: %w", version, err))
	}
	return nil, errors.Join(errs...)
}

func rulesOf(modules map[string]*ast.Module) []rule {
	byPath := map[string]rule{}
	for _, module := range modules {
		pkg := module.Package.Path
		for _, defined := range module.Rules {
			name := defined.Head.Ref()[0].String()
			match := ruleName().FindStringSubmatch(name)
			if isFunction := len(defined.Head.Args) > 0; match == nil || isFunction {
				continue
			}
			path := pkg.String() + "." + name
			byPath[path] = rule{
				namespace: strings.TrimPrefix(pkg.String(), "data."), path: path,
				suffix: match[2], warns: match[1] == "warn", exception: pkg.String() + ".exception",
			}
		}
	}
	return slices.SortedFunc(maps.Values(byPath), func(a, b rule) int { return strings.Compare(a.path, b.path) })
}

// noneIn explains a check that no rule took part in, which is more likely a mistake than a pass.
func (r *rules) noneIn(requests []request) error {
	var asked, present []string
	for _, request := range requests {
		asked = append(asked, request.namespaces...)
	}
	for _, rule := range r.list {
		present = append(present, rule.namespace)
	}
	if len(present) == 0 {
		return errors.New("the set has no deny, violation or warn rule")
	}
	return fmt.Errorf("the set has no deny, violation or warn rule in package %s, only in %s; name that with --namespace in the policy_check step",
		strings.Join(asked, ", "), strings.Join(slices.Compact(present), ", "))
}
