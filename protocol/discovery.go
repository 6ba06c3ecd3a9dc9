package protocol

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
)

// MaxProjects limits the projects of one run.
const MaxProjects = 10_000

// Selector is a comment's choice of projects. The zero value chooses none in particular.
type Selector struct {
	Dir       string `json:"dir,omitempty"`
	Workspace string `json:"workspace,omitempty"`
	Name      string `json:"name,omitempty"` // excludes Dir and Workspace
}

// IsZero reports whether the comment named no project.
func (s Selector) IsZero() bool { return s == Selector{} }

// Matches reports whether the selector takes in the project; the zero value
// takes in all. A project with no name answers to its folder.
func (s Selector) Matches(p Project) bool {
	switch {
	case s.IsZero():
		return true
	case s.Name != "":
		return s.Name == cmp.Or(p.Name, p.Dir)
	}
	return p.Dir == cmp.Or(s.Dir, ".") && p.Workspace == cmp.Or(s.Workspace, DefaultWorkspace)
}

// Search says which projects a discover job returns besides those that the MR affects.
type Search struct {
	Select Selector  `json:"select,omitzero"` // those that it matches, unless it is zero
	Also   []Project `json:"also,omitempty"`  // those that still exist
}

// Discovery is the content of ArtifactDiscovery.
type Discovery struct {
	Target   Commit  `json:"target"`
	Projects []Found `json:"projects"`
}

// Validate checks what the dispatcher relies on. A discover job has run a repository's code, so it is not taken at its word.
func (d Discovery) Validate() error {
	if d.Target == "" {
		return errors.New("it pins no target commit")
	}
	if len(d.Projects) > MaxProjects {
		return fmt.Errorf("it has %d projects, and a run may have %d; split the merge request", len(d.Projects), MaxProjects)
	}
	seen := make(map[Project]bool, len(d.Projects))
	for _, found := range d.Projects {
		project := found.Project
		if seen[project] || !fs.ValidPath(project.Dir) || project.Workspace == "" {
			return fmt.Errorf("project %q is listed twice, or lacks a workspace or a clean folder name", project)
		}
		seen[project] = true
	}
	return nil
}

// Found is a project that a discover job found.
type Found struct {
	Project  Project `json:"project"`
	Affected bool    `json:"affected,omitempty"` // the MR changes something that it reads
	Inputs   Digest  `json:"inputs"`             // of everything in the repository that it reads
	// Error says why the project cannot be planned. It is plain text.
	Error string `json:"error,omitempty"`
}
