package discovery

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
)

// gone returns the changed files that the head does not have.
func (s *search) gone() sorted {
	return slices.DeleteFunc(slices.Clone(s.Changed), func(file string) bool {
		_, exists := s.Tree.Files()[file]
		return exists
	})
}

// findDeleted adds the target's projects whose code the change removes.
func (s *search) findDeleted(ctx context.Context, target Tree) error {
	gone := s.gone()
	if err := s.openTarget(ctx, target); err != nil {
		return fmt.Errorf("read the target branch: %w", err)
	}
	dirs := maps.Clone(s.target.hasCode)
	for dir := range s.target.listed {
		dirs[dir] = true
	}
	for dir := range dirs {
		lost := gone.under(dir)
		if len(lost) == 0 || !s.isGone(dir, lost) {
			continue
		}
		projects, inTarget, err := s.formerProjects(dir)
		if err != nil {
			return err
		}
		for _, p := range projects {
			match := s.add(p)
			match.Affected, match.Deleted, match.InTarget = true, true, inTarget
			match.MoreReasons = max(0, len(lost)-maxReasons)
			for _, file := range lost[:min(len(lost), maxReasons)] {
				match.Reasons = append(match.Reasons, Reason{file, "deleted"})
			}
			s.deleted[dir] = append(s.deleted[dir], p)
		}
	}
	for from, to := range s.moves() {
		for _, p := range s.deleted[from] {
			s.matches[p].MovedTo = to
		}
	}
	return nil
}

func (s *search) openTarget(ctx context.Context, target Tree) error {
	in := s.Input
	in.Tree, in.Graph.Terragrunt = target, nil // Terragrunt would answer for the head
	// A merge request must be able to repair the target's file.
	config, err := readConfig(in.Tree, in.Search.ConfigFile, in.TargetBranch)
	if err != nil {
		s.head.notice("the target branch's %s was left out of the search for deleted projects: %v", config.name, err)
	}
	s.target, err = newCatalog(ctx, in, config)
	return err
}

// isGone reports whether a folder of the target has lost its code or, having none, all its files.
func (s *search) isGone(dir string, lost sorted) bool {
	if !s.target.hasCode[dir] {
		return len(s.head.paths.under(dir)) == 0
	}
	// With the branch strategy the head also lacks what the target added later.
	return !s.head.hasCode[dir] && slices.ContainsFunc(lost, func(file string) bool { return path.Dir(file) == dir && isCode(file) })
}

// formerProjects returns the projects that a folder had: by the head's entries if any
// is left, since hooks may have made that file, and otherwise as the target has them.
func (s *search) formerProjects(dir string) (projects []*project, inTarget bool, err error) {
	if repo := s.head.repo; repo != nil {
		for i := range repo.Projects {
			entry := &repo.Projects[i]
			if !lists(entry, dir) || !entry.OnBranch(s.TargetBranch) {
				continue
			}
			p, err := s.target.newListed(dir, entry, i+1)
			if err != nil {
				return nil, false, err
			}
			if twin := slices.IndexFunc(projects, func(q *project) bool { return q.Project == p.Project }); twin < 0 {
				projects = append(projects, p)
			} else if !entry.IsGlob() {
				projects[twin] = p
			}
		}
	}
	switch {
	case projects != nil:
		return projects, false, nil
	case s.target.listed[dir] != nil:
		return s.target.listed[dir], true, nil
	case s.head.ignores(dir):
		return nil, false, nil
	}
	return s.target.in(dir), false, nil
}
