package graph

import (
	"path"
	"slices"

	"github.com/terraweft/weft/worker/internal/graph/eval"
	"github.com/terraweft/weft/worker/internal/graph/syntax"
)

// generatedCode returns the Terraform files that the unit's generate blocks write, as far as their text is known.
func (u *unit) generatedCode() (files []loaded) {
	taken := map[string]bool{}
	for _, c := range u.merged() {
		for _, block := range c.facts().Generated {
			if !taken[block.Name] {
				taken[block.Name] = true
				files = append(files, c.generate(block)...)
			}
		}
	}
	return files
}

func (c *config) generate(block syntax.Link) (files []loaded) {
	names := c.scope.Eval(block.Body.Field("path")).Texts()
	if len(names) == 0 || !isCode(path.Base(names[0])) {
		return nil
	}
	name := shown(path.Join(c.unit.dir, names[0]))
	format := formatOf(name, syntax.Terraform)
	for _, text := range c.withFileContents().Eval(block.Path).Texts() {
		code := c.repo.generated.get(sourceKey{text, format}, func() *source { return newSource([]byte(text), format) })
		files = append(files, loaded{name + " (generated)", code})
	}
	return files
}

// withFileContents returns a scope like c's in which a file's content is known. A template stands for its result.
func (c *config) withFileContents() *eval.Scope {
	twin := *c
	twin.scope = &eval.Scope{Budget: c.scope.Budget, Name: twin.name, Function: func(name string) eval.Function {
		if name == "file" || name == "templatefile" {
			return c.copyFile
		}
		return c.function(name)
	}}
	return twin.scope
}

func (c *config) copyFile(args []eval.Value) (v eval.Value) {
	for _, text := range slices.Concat(args[:min(1, len(args))]...).Texts() {
		for _, name := range c.paths(text) {
			if name = c.repo.resolve(name).path; !c.repo.isFile(name) {
				continue
			}
			if isCode(path.Base(name)) {
				c.uses, c.copied = append(c.uses, path.Dir(name)), append(c.copied, name)
			}
			v = append(v, eval.Text(c.repo.text(name))...)
		}
	}
	return orUnknown(v, len(v) > 0)
}
