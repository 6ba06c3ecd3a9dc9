package checkout

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terraweft/weft/protocol"
)

// Tree is a checked-out revision.
type Tree struct {
	dir   string
	clean snapshot // in the worker's memory, where no job can edit it
}

// Checkout writes the revision into dir, which must be empty or missing. The
// tree gets a .git of its own that borrows the mirror's objects and holds no
// credentials, with HEAD at Commit and origin/<target branch> at Target.
// Submodules stay empty folders, and Git LFS files stay pointers. The files belong to ctx's user.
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
		_, err := git{dir: gitDir, tree: dir}.run(ctx, "read-tree", "--reset", "-u", string(r.Commit))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("check out %s: %w", r.Commit.Short(), err)
	}
	tree := &Tree{dir: dir}
	if _, err := tree.Accept(ctx); err != nil {
		return nil, fmt.Errorf("check out %s: %w", r.Commit.Short(), err)
	}
	return tree, nil
}

// Accept takes the tree as it is now for untouched, and returns what Touched had as made until then.
func (t *Tree) Accept(ctx context.Context) (made []string, err error) {
	now, err := scan(ctx, t.dir)
	if err != nil {
		return nil, err
	}
	if t.clean != nil {
		made, _ = now.since(t.clean)
	}
	t.clean = now
	return made, now.settle(ctx, filepath.Join(t.dir, ".git", "HEAD"))
}

// Refresh is for a tree into which files were restored that were made on an
// earlier target. Whatever the target has changed since becomes the revision's
// own again, or a plan would undo that change. No script may have run in the tree.
func (r *Revision) Refresh(ctx context.Context, tree *Tree, earlier protocol.Commit) error {
	if earlier == r.Target {
		return nil
	}
	files, err := r.Files(ctx)
	if err != nil {
		return err
	}
	defer files.Close()
	stale := slices.Collect(maps.Keys(files.Files())) // unless the mirror has the earlier target
	if commitPattern.MatchString(string(earlier)) && r.mirror.resolve(ctx, string(earlier)) != "" {
		if stale, err = r.diff(ctx, earlier, r.Target); err != nil {
			return err
		}
	}
	root, err := os.OpenRoot(tree.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var committed []string
	for _, name := range stale {
		if _, exists := files.Files()[name]; exists {
			committed = append(committed, name)
		} else if _, folder := tree.clean[name]; !folder && !behindLink(root, name) {
			_ = root.Remove(name) // most were never restored
		}
	}
	inTree := git{dir: filepath.Join(tree.dir, ".git"), tree: tree.dir, stdin: strings.Join(committed, "\x00")}
	_, err = inTree.run(ctx, "checkout-index", "--force", "--index", "-z", "--stdin")
	return err
}

func behindLink(root *os.Root, name string) bool {
	for dir := filepath.Dir(name); dir != "."; dir = filepath.Dir(dir) {
		if _, err := root.Readlink(dir); err == nil {
			return true
		}
	}
	return false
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
	made, deleted = now.since(t.clean)
	return made, deleted, nil
}

func (s snapshot) since(before snapshot) (made, deleted []string) {
	for path, is := range s {
		was, known := before[path]
		if is.folder && is.empty && !was.folder || !is.folder && (!known || is != was) {
			made = append(made, path)
		}
	}
	for path, was := range before {
		if is, still := s[path]; !still || is.folder != was.folder {
			deleted = append(deleted, path)
		}
	}
	slices.Sort(made)
	slices.Sort(deleted)
	return made, deleted
}
