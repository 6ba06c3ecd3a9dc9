package jobs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/terraweft/weft/protocol"
	"github.com/terraweft/weft/worker/internal/checkout"
	"github.com/terraweft/weft/worker/internal/launcher"
	"github.com/terraweft/weft/worker/internal/providers"
	"github.com/terraweft/weft/worker/internal/terraform"
	"github.com/terraweft/weft/worker/internal/toolbox"
)

// project is a checked-out project, and what the steps of its job share.
type project struct {
	Job
	root string // of the checkout
	dir  string // from root, with links followed
	env  map[string]string
	cli  *terraform.CLI

	providers *providers.Store
	planFile  string // from root
	report    Report
}

// step is one part of a job's work on a project.
type step struct {
	name string
	run  func(*project, context.Context) error
}

func (p *project) run(ctx context.Context, steps ...step) error {
	for _, s := range steps {
		if err := traced(ctx, s.name, func(ctx context.Context) error { return s.run(p, ctx) }); err != nil {
			return err
		}
	}
	return nil
}

func (r *Runner) checkOut(ctx context.Context, job Job, source protocol.Source, place *checkout.Place) (*checkout.Tree, protocol.Commit, error) {
	revision, err := r.fetch(ctx, job, source)
	if err != nil {
		return nil, "", err
	}
	var tree *checkout.Tree
	err = traced(ctx, "checkout", func(ctx context.Context) error {
		tree, err = revision.Checkout(ctx, place.Dir)
		return err
	})
	return tree, revision.Target, err
}

func (r *Runner) open(job Job, root string, tool toolbox.Tool) (*project, error) {
	dir, err := resolve(root, job.Spec.Project.Dir)
	if err != nil {
		return nil, fmt.Errorf("the project's folder %q %w", job.Spec.Project.Dir, err)
	}
	p := &project{Job: job, root: root, dir: dir, env: launcher.Inherit(os.Environ()), providers: r.providers}
	p.env["HOME"], p.env["TMPDIR"] = job.Scratch.home(), job.Scratch.temp()
	// Programs then see this path, which all workers share, even if --work-root is a link.
	p.env["PWD"] = p.abs(dir)
	fmt.Fprintf(job.Log, "The project is %s, with Terraform %s.\n", job.Spec.Project, tool.Version)
	p.cli, err = terraform.New(terraform.Config{Tool: tool, Dir: p.abs(dir), RepoDir: dir, Env: p.env, Log: job.Log})
	return p, err
}

func (p *project) abs(fromRoot string) string { return filepath.Join(p.root, fromRoot) }

// own returns the path from the root of a name in the project's folder.
func (p *project) own(name string) string { return path.Join(p.dir, name) }

// remove deletes paths from the root, and never what a link leads to outside it.
func (p *project) remove(paths ...string) error {
	root, err := os.OpenRoot(p.root)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range paths {
		err = errors.Join(err, root.RemoveAll(name))
	}
	return err
}

var (
	errMissing = errors.New("does not exist at this commit")
	errOutside = errors.New("leads out of the repository, which is not allowed")
)

// resolve follows the links in a path from root, and returns the real path from
// root. Its errors complete a sentence about the path.
func resolve(root, name string) (string, error) {
	realRoot, err := filepath.EvalSymlinks(root)
	if err != nil {
		return "", fmt.Errorf("cannot be read: %w", err)
	}
	if !filepath.IsLocal(name) {
		return "", errOutside
	}
	// Not Join: it would drop "link/..", which the system follows.
	target, err := filepath.EvalSymlinks(realRoot + "/" + name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", errMissing
	} else if err != nil {
		return "", fmt.Errorf("cannot be read: %w", err)
	}
	if inside, err := filepath.Rel(realRoot, target); err == nil && filepath.IsLocal(inside) {
		return inside, nil
	}
	return "", errOutside
}

// checkVarFiles keeps arguments from reading the worker's own files, whose
// lines Terraform would quote in its errors.
func (p *project) checkVarFiles(args []string) error {
	for i, arg := range args {
		flag, file, joined := strings.Cut(arg, "=")
		if flag != "-var-file" && flag != "--var-file" {
			continue
		}
		if !joined {
			if i+1 == len(args) {
				return fmt.Errorf("%s needs the name of a file", flag)
			}
			file = args[i+1]
		}
		err := errOutside
		if !filepath.IsAbs(file) {
			_, err = resolve(p.root, p.dir+"/"+file)
		}
		if err != nil {
			return fmt.Errorf("the var file %q %w", file, err)
		}
	}
	return nil
}
