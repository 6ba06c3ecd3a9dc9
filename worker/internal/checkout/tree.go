package checkout

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Tree is a checked-out revision.
type Tree struct {
	dir   string
	clean snapshot // in the worker's memory, where no job can edit it
}

// Checkout writes the revision into dir, which must be empty or missing. The
// tree gets a .git of its own that borrows the mirror's objects and holds no
// credentials, with HEAD at Commit and origin/<target branch> at Target.
// Submodules stay empty folders, and Git LFS files stay pointers.
func (r *Revision) Checkout(ctx context.Context, dir string) (*Tree, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if present, _ := os.ReadDir(dir); len(present) > 0 {
		return nil, fmt.Errorf("check out into %s: the folder is not empty", dir)
	}
	gitDir := filepath.Join(dir, ".git")
	if err := r.writeGitDir(gitDir); err != nil {
		return nil, fmt.Errorf("check out %s: %w", r.Commit.Short(), err)
	}
	err = r.healing(ctx, func() error {
		_, err := git{dir: gitDir}.with("GIT_WORK_TREE="+dir).run(ctx, "read-tree", "--reset", "-u", string(r.Commit))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("check out %s: %w", r.Commit.Short(), err)
	}
	clean, err := scan(ctx, dir)
	if err != nil {
		return nil, err
	}
	if err := clean.settle(ctx, filepath.Join(gitDir, "HEAD")); err != nil {
		return nil, fmt.Errorf("check out %s: %w", r.Commit.Short(), err)
	}
	return &Tree{dir: dir, clean: clean}, nil
}

const gitConfig = `[core]
	repositoryformatversion = %d
	bare = false
[remote "origin"]
	url = "%s"
	fetch = +refs/heads/*:refs/remotes/origin/*
`

// writeGitDir follows gitrepository-layout(5), which saves four processes a job.
func (r *Revision) writeGitDir(gitDir string) error {
	version, extensions := 0, ""
	if format := objectFormat(r.Commit); format != "sha1" {
		version, extensions = 1, "[extensions]\n\tobjectformat = "+format+"\n"
	}
	origin := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(r.source.CloneURL)
	for _, folder := range []string{"refs", "objects/info"} {
		if err := os.MkdirAll(filepath.Join(gitDir, folder), 0o755); err != nil {
			return err
		}
	}
	for name, content := range map[string]string{
		"HEAD":                    string(r.Commit) + "\n",
		"config":                  fmt.Sprintf(gitConfig, version, origin) + extensions,
		"packed-refs":             string(r.Target) + " refs/remotes/origin/" + r.source.TargetBranch + "\n",
		"objects/info/alternates": filepath.Join(r.mirror.git.dir, "objects") + "\n",
	} {
		if err := os.WriteFile(filepath.Join(gitDir, name), []byte(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// Touched lists what has happened to the tree since Checkout, as sorted paths
// from its root. Made has the files and links that are new, were written (even
// with the same bytes) or changed mode, and new folders that are empty. Deleted
// has the files, links and folders that are gone, or are now of the other sort.
//
// Ignored files count; sockets, pipes and whatever is named .git do not.
// Touched runs no git and follows no link.
func (t *Tree) Touched(ctx context.Context) (made, deleted []string, err error) {
	now, err := scan(ctx, t.dir)
	if err != nil {
		return nil, nil, err
	}
	for path, is := range now {
		was, known := t.clean[path]
		if is.folder && is.empty && !was.folder || !is.folder && (!known || is != was) {
			made = append(made, path)
		}
	}
	for path, was := range t.clean {
		if is, still := now[path]; !still || is.folder != was.folder {
			deleted = append(deleted, path)
		}
	}
	slices.Sort(made)
	slices.Sort(deleted)
	return made, deleted, nil
}
