package graph

import (
	"path"

	"github.com/terraweft/weft/worker/internal/graph/eval"
	"github.com/terraweft/weft/worker/internal/graph/syntax"
)

// analyzeStack finds what a Terragrunt stack reads, so that a change to it fails and is not passed over.
func (a *analysis) analyzeStack(dir string) {
	name := path.Join(dir, stackFile)
	a.Terragrunt, a.traits.stack = true, true
	if file, ok := a.open(name, syntax.Terragrunt, "its Terragrunt stack"); ok {
		u := &unit{analysis: a, dir: dir, byPath: map[string]*config{}}
		u.own = u.newConfig(file, dir, dir)
		for _, member := range file.facts().Members {
			u.readMember(member)
		}
		u.readConfigs()
	}
	a.Dependencies, a.traits.wantsProgram = nil, false
	a.Errors = []Problem{{name, 1, "Terragrunt stacks are not supported: give each unit a folder with a terragrunt.hcl, or exclude this folder and plan it by hand"}}
}

func (u *unit) readMember(member syntax.Link) {
	at := site{u.own.file.path, int(member.Path.Line), "source"}
	for _, text := range u.own.scope.Eval(member.Path).Texts() {
		template, ok := u.locateSource(at, text, false)
		if !ok || template == u.dir || !u.repo.isFolder(template) {
			continue
		}
		u.templates = append(u.templates, template)
		u.notePattern(glob{dir: template, text: eval.Wild + ".hcl"}, at.why(), true)
		// A template finds its parents from where the stack puts it.
		if file, ok := u.open(path.Join(template, unitFile), syntax.Terragrunt, at.why()); ok {
			placed := path.Join(u.dir, ".terragrunt-stack", path.Base(template))
			u.newConfig(file, placed, placed).includeAll()
		}
	}
}
