package syntax

import (
	"iter"
	"slices"
)

// Facts are what one file says. A field that is not of the file's language stays empty.
type Facts struct {
	Fault  *Fault // nil if the file parses
	Reads  []Read
	Locals map[string]*Expr
	// Values holds the defaults of Terraform's variables, or what a tfvars file sets.
	Values map[string]*Expr
	// AWSSettings are those of AWS providers and S3 states, which may name a profile.
	AWSSettings []*Expr

	Backend   bool   // a backend, cloud or remote_state block
	Stub      bool   // that block is an empty one, which something else must fill in
	Deploys   bool   // a resource, module or output block
	Workspace string // of a cloud block
	Required  []string
	Modules   []Link

	Sources      []Link // several only in a file with a Fault
	Includes     []Link
	Dependencies []Link
	Generated    []Link // Path is the contents
	Members      []Link // the units and stacks of a stack
	Inputs       *Expr
}

// Link is a block that points at another folder or file.
type Link struct {
	Name string
	Path *Expr
	Body *Expr // the whole block; nil if the link was made out in a file that does not parse
}

// Guessed reports whether the link may be something else that looks like one.
func (l Link) Guessed() bool { return l.Body == nil }

func (f *Facts) collect(root *Expr, language Language) {
	if language == Template {
		f.search(root, nil, nil)
		return
	}
	for kind, value := range fields(root) {
		f.collectProfiles(kind, value)
		switch {
		case language == Values:
			set(&f.Values, kind, value)
		case kind == "locals":
			for name, local := range fields(value) {
				set(&f.Locals, name, local)
				if language == Terragrunt {
					f.searchShared(local, nil)
				} else {
					f.search(local, nil, nil)
				}
			}
		case language == Terragrunt:
			f.terragruntBlock(kind, value)
		default:
			f.terraformBlock(kind, value)
		}
	}
}

func (f *Facts) terraformBlock(kind string, value *Expr) {
	f.Deploys = f.Deploys || kind == "resource" || kind == "module" || kind == "output"
	switch kind {
	case "terraform":
		f.settings(value)
	case "variable":
		for name, body := range blocks(value) {
			if fallback := body.Field("default"); fallback != nil {
				set(&f.Values, name, fallback)
			}
			for key, rule := range fields(body) {
				if key == "validation" {
					f.search(rule, nil, nil)
				}
			}
		}
	case "module":
		for name, body := range blocks(value) {
			if source := body.Field("source"); source != nil {
				f.Modules = append(f.Modules, Link{name, source, body})
			}
			f.searchBlock(body, nil)
		}
	case "run": // of a test file
		for name, body := range blocks(value) {
			for module := range objects(body.Field("module")) {
				f.Modules = link(f.Modules, name, module, "source")
			}
		}
	case "resource", "data", "ephemeral":
		for typeName, named := range fields(value) {
			for _, body := range blocks(named) {
				f.searchBlock(body, argumentsOf(kind, typeName))
			}
		}
	default:
		f.search(value, nil, nil)
	}
}

func (f *Facts) settings(block *Expr) {
	for key, value := range fields(block) {
		switch key {
		case "backend":
			f.Backend = true
			for _, body := range blocks(value) {
				f.Stub = len(body.Keys) == 0
			}
		case "cloud":
			f.Backend = true
			for key, workspaces := range fields(value) {
				for field, name := range fields(workspaces) {
					if key == "workspaces" && field == "name" {
						f.Workspace = name.Constant()
					}
				}
			}
		case "required_version":
			if constraint := value.Constant(); constraint != "" {
				f.Required = append(f.Required, constraint)
			}
		}
	}
	f.search(block, nil, nil)
}

func (f *Facts) terragruntBlock(kind string, value *Expr) {
	switch kind {
	case "inputs":
		f.Inputs = value
		f.Reads = append(f.Reads, Read{Kind: Mentions, By: "an input", Line: int(value.Line), Path: &Expr{Kind: AnyValue, Args: []*Expr{value}}})
	case "remote_state":
		f.Backend = true
	case "terraform":
		for body := range objects(value) {
			f.Sources = link(f.Sources, "", body, "source")
		}
		f.searchShared(value, terragruntArguments)
		return
	case "include":
		if path := value.Field("path"); path != nil && path.Kind != Object { // the old form has no label
			f.Includes = link(f.Includes, "", value, "path")
			break
		}
		for name, body := range blocks(value) {
			f.Includes = link(f.Includes, name, body, "path")
		}
	case "dependency":
		for name, body := range blocks(value) {
			f.Dependencies = link(f.Dependencies, name, body, "config_path")
		}
	case "generate":
		for name, body := range blocks(value) {
			f.Generated = link(f.Generated, name, body, "contents")
		}
	case "unit", "stack":
		for name, body := range blocks(value) {
			f.Members = link(f.Members, name, body, "source")
		}
	case "dependencies":
		for body := range objects(value) {
			f.Dependencies = link(f.Dependencies, "", body, "paths")
		}
	}
	f.search(value, nil, nil)
}

// searchShared is search without mentions, for what a parent offers to units that may not use it,
// such as the folder of all modules. Such a path counts where it is used.
func (f *Facts) searchShared(e *Expr, arguments map[string]ReadKind) {
	var found Facts
	found.search(e, arguments, nil)
	f.Reads = append(f.Reads, slices.DeleteFunc(found.Reads, func(read Read) bool { return read.Kind == Mentions })...)
}

func link(links []Link, name string, body *Expr, key string) []Link {
	if path := body.Field(key); path != nil {
		return append(links, Link{name, path, body})
	}
	return links
}

func set(values *map[string]*Expr, name string, value *Expr) {
	if *values == nil {
		*values = map[string]*Expr{}
	}
	(*values)[name] = value
}

// objects yields an object, or those of a list: JSON can write a block either way.
func objects(e *Expr) iter.Seq[*Expr] {
	return func(yield func(*Expr) bool) {
		all := []*Expr{e}
		if e != nil && e.Kind == List {
			all = e.Args
		}
		for _, one := range all {
			if one != nil && one.Kind == Object && !yield(one) {
				return
			}
		}
	}
}

func fields(e *Expr) iter.Seq2[string, *Expr] {
	return func(yield func(string, *Expr) bool) {
		for object := range objects(e) {
			for i, key := range object.Keys {
				if !yield(key, object.Args[i]) {
					return
				}
			}
		}
	}
}

// blocks yields the label and body of blocks with one label.
func blocks(e *Expr) iter.Seq2[string, *Expr] {
	return func(yield func(string, *Expr) bool) {
		for label, value := range fields(e) {
			for body := range objects(value) {
				if !yield(label, body) {
					return
				}
			}
		}
	}
}
