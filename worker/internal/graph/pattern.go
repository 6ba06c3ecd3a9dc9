package graph

import (
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/terraweft/weft/worker/internal/graph/eval"
)

// glob describes files below a folder that is free of links.
type glob struct {
	dir  string
	text string
	// fileset says that text is fileset()'s pattern. Otherwise its unknown parts match anything, slashes too.
	fileset bool
}

func (g glob) matches(name string) bool {
	if g.fileset {
		return doublestar.MatchUnvalidated(g.text, name)
	}
	parts := strings.Split(g.text, eval.Wild)
	rest, ok := strings.CutPrefix(name, parts[0])
	if len(parts) == 1 {
		return ok && rest == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		if ok {
			_, rest, ok = strings.Cut(rest, part)
		}
	}
	return ok && strings.HasSuffix(rest, parts[len(parts)-1])
}

// reaches reports whether a file in the subfolder could match.
func (g glob) reaches(subfolder string) bool {
	return !g.fileset || strings.Contains(g.text, "**") || strings.Count(subfolder, "/") < strings.Count(g.text, "/")
}

// pattern is a glob with what it matches now. Projects share it.
type pattern struct {
	glob
	names  []string          // of the matching files, from dir
	files  []string          // where they are, in the same order
	linked map[string]bool   // the links on the way to them, and the files that those lead to
	mounts map[string]string // the folders that it spans, dir and linked ones, by their name from dir
}

func (r *repo) expand(g glob) *pattern {
	return r.patterns.get(g, func() *pattern {
		p := &pattern{glob: g, linked: map[string]bool{}, mounts: map[string]string{".": g.dir}}
		p.walk(r, g.dir, ".")
		return p
	})
}

func (p *pattern) walk(r *repo, dir, prefix string) {
	f := r.folders[dir]
	if f == nil {
		return
	}
	for _, file := range f.files {
		name := path.Join(prefix, path.Base(file))
		if r.files[file].Link {
			p.follow(r, file, name)
		} else if p.matches(name) {
			p.names, p.files = append(p.names, name), append(p.files, file)
		}
	}
	for _, subfolder := range f.folders {
		if name := path.Join(prefix, path.Base(subfolder)); p.reaches(name) {
			p.walk(r, subfolder, name)
		}
	}
}

// follow enters a link to a folder only once, which ends loops.
func (p *pattern) follow(r *repo, link, name string) {
	to := r.resolve(link)
	enter := r.isFolder(to.path) && p.reaches(name) && !p.linked[link]
	if !enter && !p.matches(name) {
		return
	}
	for _, hop := range to.hops {
		p.linked[hop] = true
	}
	switch {
	case enter:
		p.mounts[name] = to.path
		p.walk(r, to.path, name)
	case to.path != "" && !r.isFolder(to.path):
		p.linked[to.path] = true
		if r.isFile(to.path) {
			p.names, p.files = append(p.names, name), append(p.files, to.path)
		}
	}
}

// covers reports whether a file at this path is, was or would be matched.
func (p *pattern) covers(file string) bool {
	for prefix, dir := range p.mounts {
		if name, ok := below(dir, file); ok && p.matches(path.Join(prefix, name)) {
			return true
		}
	}
	return p.linked[file]
}
