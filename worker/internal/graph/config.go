package graph

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/terraweft/weft/worker/internal/graph/eval"
	"github.com/terraweft/weft/worker/internal/graph/syntax"
)

// config is a Terragrunt file, as evaluated for one unit.
type config struct {
	reader
	unit *unit
	file loaded
	// dir is get_terragrunt_dir(): the unit's, or for a file that is read and its includes, that file's.
	dir      string
	includes []*config

	// These are set for an included file.
	label            string
	included, merges bool
}

// newConfig takes the file's own folder apart from its path, which may lie beyond a link.
func (u *unit) newConfig(file loaded, folder, dir string) *config {
	c := &config{unit: u, file: file, dir: dir}
	c.reader = reader{analysis: u.analysis, files: []loaded{file}, home: dir, bases: []string{folder}, special: c.readSpecial}
	c.scope = &eval.Scope{Budget: &u.budget, Name: c.name, Function: c.function}
	u.configs = append(u.configs, c)
	return c
}

func (c *config) facts() *syntax.Facts { return c.file.facts() }

// includeAll opens what c includes. Terragrunt allows one level.
func (c *config) includeAll() []*config {
	for _, link := range c.facts().Includes {
		at := site{c.file.path, int(link.Path.Line), "include"}
		texts := c.scope.Eval(link.Path).Texts()
		if !eval.Known(strings.Join(texts, "")) {
			name, answered := c.unit.hint.include(link.Name)
			if c.unit.ask(at, answered); answered {
				texts = []string{absolute(name)}
			}
		}
		before := len(c.includes)
		for _, text := range texts {
			for _, name := range fromRoot(text, []string{c.dir}) {
				c.include(at, link, name)
			}
		}
		if len(c.includes) == before && !link.Guessed() && eval.Known(strings.Join(texts, "")) {
			c.Errors = append(c.Errors, at.problem("the included file is not in the repository: correct the path"))
		}
	}
	return c.includes
}

func (c *config) include(at site, link syntax.Link, name string) {
	if !eval.Known(name) {
		return
	}
	file, ok := c.open(name, syntax.Terragrunt, at.why())
	if !ok || file.path == c.file.path || slices.ContainsFunc(c.includes, func(old *config) bool { return old.file.path == file.path }) {
		return
	}
	parent := c.unit.newConfig(file, path.Dir(name), c.dir)
	parent.label, parent.included, parent.merges = link.Name, true, link.Body.Field("merge_strategy").Constant() != "no_merge"
	c.includes = append(c.includes, parent)
	c.parents = append(c.parents, name, file.path)
}

// readConfig returns the configuration at a path from the root, or nil.
func (u *unit) readConfig(name, why string) *config {
	if f := u.repo.folders[u.repo.resolve(name).path]; f != nil {
		name = path.Join(name, path.Base(cmp.Or(f.config, unitFile)))
	}
	c, known := u.byPath[name]
	if known {
		return c
	}
	file, ok := u.open(name, syntax.Terragrunt, why)
	if ok {
		c = u.newConfig(file, path.Dir(name), path.Dir(name))
	}
	if u.byPath[name] = c; ok {
		c.includeAll()
	}
	return c
}

func (c *config) readSpecial(at site, read syntax.Read) {
	texts := c.scope.Eval(read.Path).Flat()
	switch read.Kind {
	case syntax.ReadsConfig, syntax.ReadsForUnit:
		for _, text := range texts {
			c.readForUnit(at, text, read.Kind == syntax.ReadsConfig)
		}
	case syntax.ReadsVarFiles:
		for _, text := range texts {
			c.unit.varFiles = append(c.unit.varFiles, varFile{at, text})
		}
	case syntax.PassesFlags:
		for i, text := range texts {
			name, joined := strings.CutPrefix(text, "-var-file=")
			if joined || i > 0 && texts[i-1] == "-var-file" {
				c.unit.varFiles = append(c.unit.varFiles, varFile{at, name})
			}
		}
	default:
	}
}

func (c *config) readForUnit(at site, text string, isConfig bool) {
	if unplaced(text) {
		c.unit.ask(at, c.unit.hint.readsMore())
		return
	}
	if !isConfig {
		c.readFiles(at, []string{text}, []string{c.dir, c.unit.dir})
		return
	}
	if !eval.Known(text) {
		for _, name := range c.readFiles(at, []string{text}, []string{c.dir}) {
			c.unit.guessConfig(name, at.why())
		}
		return
	}
	for _, name := range fromRoot(text, []string{c.dir}) {
		c.unit.readConfig(name, at.why())
	}
}

// guessConfig follows the reads of a file that may be read as a configuration.
func (u *unit) guessConfig(name, why string) {
	if extension(name) == ".hcl" && !slices.Contains([]string{unitFile, unitJSON, lockFile}, path.Base(name)) {
		u.readConfig(name, why)
	}
}

func (c *config) name(name string) eval.Value {
	switch name {
	case "local":
		return localsOf(c.scope, c.file)
	case "include":
		return eval.Namespace(func(label string) eval.Value {
			var v eval.Value
			for _, parent := range c.includes {
				switch parent.label {
				case label:
					v = append(v, eval.Namespace(parent.exposed)...)
				case "":
					v = append(v, parent.exposed(label)...)
				}
			}
			return orUnknown(v, len(v) > 0)
		})
	default:
		return eval.Unknown()
	}
}

// exposed is a field of the configuration, as another one sees it.
func (c *config) exposed(field string) eval.Value {
	facts := c.facts()
	switch {
	case field == "locals":
		return localsOf(c.scope, c.file)
	case field == "inputs" && len(c.includes) == 0:
		return c.scope.Eval(facts.Inputs)
	case field == "terraform" && len(facts.Sources) > 0:
		return c.scope.Eval(facts.Sources[0].Body)
	default:
		return eval.Unknown()
	}
}

func (c *config) function(name string) eval.Function {
	constant := func(text string) eval.Function { return func([]eval.Value) eval.Value { return eval.Text(text) } }
	switch name {
	case "get_terragrunt_dir":
		return constant(absolute(c.dir))
	case "get_original_terragrunt_dir":
		return constant(absolute(c.unit.dir))
	case "get_repo_root":
		return constant(eval.Root)
	case "get_path_from_repo_root":
		return constant(c.dir)
	case "get_path_to_repo_root":
		return constant(relative(c.dir, "."))
	case "get_parent_terragrunt_dir":
		return c.ofParent(absolute)
	case "path_relative_to_include":
		return c.ofParent(func(parent string) string { return relative(parent, c.dir) })
	case "path_relative_from_include":
		return c.ofParent(func(parent string) string { return relative(c.dir, parent) })
	case "find_in_parent_folders":
		return c.findInParents
	case "read_terragrunt_config":
		return c.configValue
	case "mark_as_read":
		return eval.EachText(func(text string) string { return text })
	case "get_env":
		return func(args []eval.Value) eval.Value {
			return append(eval.Unknown(), slices.Concat(args[min(1, len(args)):]...)...)
		}
	default:
		return c.reader.function(name)
	}
}

// ofParent makes a function of the included file's folder. Its argument picks among several includes.
func (c *config) ofParent(of func(parent string) string) eval.Function {
	return func(args []eval.Value) eval.Value {
		if c.included || len(c.includes) == 0 {
			return eval.Text(of(c.bases[0]))
		}
		var texts []string
		for _, parent := range c.includes {
			if len(args) == 0 || len(c.includes) == 1 || args[0].Is(parent.label) {
				texts = append(texts, of(parent.bases[0]))
			}
		}
		return orUnknown(eval.Text(texts...), len(texts) > 0)
	}
}

// findInParents notes every place that it looks in, since a file may just have vanished from one.
func (c *config) findInParents(args []eval.Value) (v eval.Value) {
	choices := [][]string{{unitJSON, unitFile}}
	if len(args) > 0 {
		choices = nil
		for _, text := range args[0].Texts() {
			choices = append(choices, []string{text})
		}
	}
	for _, names := range choices {
		if !eval.Known(names[0]) {
			v = append(v, eval.Unknown()...)
		} else if found, ok := c.lookAbove(names); ok {
			v = append(v, eval.Text(absolute(found))...)
		} else if len(args) > 1 {
			v = append(v, args[1]...)
		}
	}
	return v
}

func (c *config) lookAbove(names []string) (string, bool) {
	why := "looked for by find_in_parent_folders() in " + c.file.path
	for dir := range upwards(c.dir) {
		for _, base := range names {
			if name := path.Join(dir, base); dir != c.dir {
				if to := c.note(name, why); c.repo.isFile(to.path) || c.repo.isFolder(to.path) {
					return name, true
				}
			}
		}
	}
	return "", false
}

func (c *config) configValue(args []eval.Value) (v eval.Value) {
	if len(args) == 0 {
		return eval.Unknown()
	}
	found := false
	for _, text := range args[0].Texts() {
		if !eval.Known(text) {
			return eval.Unknown()
		}
		for _, name := range fromRoot(text, []string{c.dir}) {
			if read := c.unit.readConfig(name, "named by read_terragrunt_config() in "+c.file.path); read != nil {
				v, found = append(v, eval.Namespace(read.exposed)...), true
			}
		}
	}
	if !found && len(args) > 1 {
		return args[1]
	}
	return v
}
