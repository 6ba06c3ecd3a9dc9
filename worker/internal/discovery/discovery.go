// Package discovery finds the projects that a merge request affects.
package discovery

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/terraweft/weft/protocol"
	"github.com/terraweft/weft/worker/internal/checkout"
)

// Find returns the folders whose Terraform files the revision changes, and the
// projects that the search asks for, sorted. It needs no checkout.
func Find(ctx context.Context, revision *checkout.Revision, search protocol.Search) (protocol.Discovery, error) {
	changed, err := revision.Changed(ctx)
	if err != nil {
		return protocol.Discovery{}, fmt.Errorf("list the changed files: %w", err)
	}
	entries, err := revision.Entries(ctx)
	if err != nil {
		return protocol.Discovery{}, fmt.Errorf("list the repository's files: %w", err)
	}
	inputs := configurations(entries)

	found := map[protocol.Project]protocol.Found{}
	add := func(project protocol.Project, affected bool) {
		if digest, exists := inputs[project.Dir]; exists {
			found[project] = protocol.Found{Project: project, Affected: affected, Inputs: digest, Error: obstacle(project)}
		}
	}
	for _, project := range asked(search) {
		add(project, false)
	}
	for _, file := range changed {
		for _, dir := range readers(file) {
			add(protocol.Project{Dir: dir, Workspace: protocol.DefaultWorkspace}, true)
		}
	}
	if len(found) > protocol.MaxProjects {
		return protocol.Discovery{}, fmt.Errorf("this run has %d projects, and the limit is %d: split the merge request", len(found), protocol.MaxProjects)
	}
	return protocol.Discovery{Target: revision.Target, Projects: slices.SortedFunc(maps.Values(found), compare)}, nil
}

// configurations maps each folder that holds Terraform code to the digest of its git tree.
func configurations(entries []checkout.Entry) map[string]protocol.Digest {
	hasCode := map[string]bool{}
	for _, entry := range entries {
		if entry.Type == checkout.File && isCode(path.Base(entry.Path)) {
			hasCode[path.Dir(entry.Path)] = true
		}
	}
	inputs := make(map[string]protocol.Digest, len(hasCode))
	for _, entry := range entries {
		if entry.Type == checkout.Folder && hasCode[entry.Path] {
			inputs[entry.Path] = protocol.DigestOf([]byte("tree " + entry.ID))
		}
	}
	return inputs
}

func asked(search protocol.Search) []protocol.Project {
	if search.Select.IsZero() {
		return search.Also
	}
	return append(slices.Clip(search.Also), protocol.Project{
		Dir:       cmp.Or(search.Select.Name, search.Select.Dir, "."),
		Workspace: cmp.Or(search.Select.Workspace, protocol.DefaultWorkspace),
	})
}

// readers returns the folders that a change to the file affects, if they hold code.
func readers(file string) []string {
	dir, name := path.Dir(file), path.Base(file)
	isVars := hasSuffix(name, ".tfvars", ".tfvars.json")
	switch {
	case slices.ContainsFunc(strings.Split(dir, "/"), holdsNoProjects):
		return nil
	case isVars && path.Base(dir) == "env":
		return []string{dir, path.Dir(dir)}
	case isVars, isCode(name), name == ".terraform.lock.hcl":
		return []string{dir}
	}
	return nil
}

func holdsNoProjects(folder string) bool { return folder == ".terraform" || folder == "modules" }

// isCode passes over hidden files, as Terraform does.
func isCode(name string) bool {
	return !strings.HasPrefix(name, ".") && hasSuffix(name, ".tf", ".tf.json", ".tofu", ".tofu.json")
}

func hasSuffix(name string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

// obstacle says why a project cannot be planned. JSON cannot carry every name that git can.
func obstacle(project protocol.Project) string {
	if utf8.ValidString(project.Dir) {
		return ""
	}
	return fmt.Sprintf("the name of the folder %q is not UTF-8: rename it", project.Dir)
}

func compare(a, b protocol.Found) int {
	return cmp.Or(
		cmp.Compare(a.Project.Dir, b.Project.Dir),
		cmp.Compare(a.Project.Workspace, b.Project.Workspace),
		cmp.Compare(a.Project.Name, b.Project.Name),
	)
}
