package regokit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/util"
)

// Source is parsed Rego with its data.
type Source struct {
	Modules map[string]*ast.Module // by File.Path
	Data    ast.Object
}

// Parse reads each Rego file in the first of the versions that fits it; with none given, in v1.
// A data file is merged in at the path of its folder, as `opa run` does. The error names every broken file.
func Parse(files []File, versions ...ast.RegoVersion) (*Source, error) {
	if len(versions) == 0 {
		versions = []ast.RegoVersion{ast.RegoV1}
	}
	source := &Source{Modules: map[string]*ast.Module{}, Data: ast.NewObject()}
	var errs []error
	for _, file := range files {
		if file.IsRego() {
			errs = append(errs, source.addModule(file, versions))
		} else {
			errs = append(errs, source.addData(file))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return source, nil
}

func (s *Source) addModule(file File, versions []ast.RegoVersion) error {
	var first error
	for _, version := range versions {
		module, err := ast.ParseModuleWithOpts(file.Path, string(file.Text), ast.ParserOptions{RegoVersion: version})
		if err == nil {
			s.Modules[file.Path] = module
			return nil
		}
		if first == nil {
			first = located(file.Path, err)
		}
	}
	return first
}

func (s *Source) addData(file File) error {
	unmarshal := util.Unmarshal
	if extension(file.Name) == ".json" {
		unmarshal = util.UnmarshalJSON
	}
	var document any
	if err := unmarshal(file.Text, &document); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			before := file.Text[:min(int(syntax.Offset), len(file.Text))]
			return fmt.Errorf("%s:%d: %w", file.Path, bytes.Count(before, []byte("\n"))+1, err)
		}
		return fmt.Errorf("%s: cannot be read as data: %w", file.Path, err)
	}
	if document == nil {
		return fmt.Errorf("%s: is empty; write {} in it, or remove it", file.Path)
	}
	value, err := ast.InterfaceToValue(document)
	if err != nil {
		return fmt.Errorf("%s: %w", file.Path, err)
	}
	if dir := path.Dir(file.Name); dir != "." {
		for _, key := range slices.Backward(strings.Split(dir, "/")) {
			value = ast.NewObject(ast.Item(ast.StringTerm(key), ast.NewTerm(value)))
		}
	}
	object, ok := value.(ast.Object)
	if !ok {
		return fmt.Errorf("%s: a data file at the top must hold keys and values; give this a key, or move it to a folder", file.Path)
	}
	merged, ok := s.Data.Merge(object)
	if !ok {
		return fmt.Errorf("%s: sets a key that another data file sets too; keep one of them", file.Path)
	}
	s.Data = merged
	return nil
}

// located gives each of OPA's errors a line that starts with its file and line.
func located(file string, err error) error {
	list, ok := errors.AsType[ast.Errors](err)
	if !ok {
		return fmt.Errorf("%s: %w", file, err)
	}
	var errs []error
	for _, e := range list {
		where, message := file, e.Message
		if e.Location != nil && e.Location.File != "" {
			where = fmt.Sprintf("%s:%d", e.Location.File, max(e.Location.Row, 1))
		}
		if name, undefined := strings.CutPrefix(message, "undefined function "); undefined && isWithheld(name) {
			message = name + " is not available: a policy cannot reach the network, files or the environment; put what it needs in a data file"
		}
		errs = append(errs, fmt.Errorf("%s: %s", where, message))
	}
	return errors.Join(errs...)
}
