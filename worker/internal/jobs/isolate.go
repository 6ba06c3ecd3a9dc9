package jobs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/terraweft/weft/protocol"
	"github.com/terraweft/weft/worker/internal/checkout"
	"github.com/terraweft/weft/worker/internal/isolation"
	"github.com/terraweft/weft/worker/internal/launcher"
	"github.com/terraweft/weft/worker/internal/toolbox"
)

// The folders in the data folder that jobs use or pass through.
const (
	toolsDir     = "bin"
	mirrorsDir   = "git"
	jobsDir      = "jobs"
	providersDir = "providers"
)

// Slots must be closed once the last job has ended.
func (r *Runner) Slots() *isolation.Slots { return r.slots }

func (r *Runner) openSlots(ctx context.Context, config Config) (err error) {
	parents := []string{r.workRoot, filepath.Join(r.dataDir, jobsDir)}
	r.slots, err = isolation.Open(isolation.Config{FirstUser: config.JobUser, Count: config.Slots, Parents: parents}, r.log)
	if err != nil || config.JobUser == "" {
		return err
	}
	if err = r.openFolders(config); err == nil {
		err = errors.Join(r.checkReach(ctx), r.checkAccounts(config))
	}
	if err != nil {
		r.slots.Close()
		return fmt.Errorf("--job-user: %w", err)
	}
	if filepath.IsAbs(config.ProviderMirror) {
		if err := r.slots.CheckReach(ctx, config.ProviderMirror); err != nil {
			r.log.Warn("an init that a script runs cannot use --provider-mirror", "error", err)
		}
	}
	return nil
}

// openFolders lets jobs at the tools, the providers and their own mirror, and at nothing else.
func (r *Runner) openFolders(config Config) (err error) {
	if config.ParentDir != "" {
		err = isolation.MakePassage(config.ParentDir, r.dataDir, r.workRoot)
	}
	open := []string{r.workRoot}
	for name, mode := range map[string]os.FileMode{toolsDir: 0o755, providersDir: 0o755, mirrorsDir: 0o711, jobsDir: 0o711} {
		dir := filepath.Join(r.dataDir, name)
		open, err = append(open, dir), errors.Join(err, os.MkdirAll(dir, mode), os.Chmod(dir, mode))
	}
	return errors.Join(err, isolation.MakePassage(r.dataDir, open...), r.mirrors.Conceal(filepath.Join(r.dataDir, "mirrors.key")))
}

func (r *Runner) checkReach(ctx context.Context) error {
	self, err := os.Executable()
	check := func(what, path string) {
		problem := r.slots.CheckReach(ctx, path)
		if problem == nil && path != os.TempDir() {
			problem = r.slots.CheckGuarded(path)
		}
		if problem != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", what, problem))
		}
	}
	check("--data-dir", r.dataDir)
	check("--work-root", r.workRoot)
	check("TMPDIR", os.TempDir())
	check("the weft program", self)
	if tool, err := r.tools.Resolve(ctx, protocol.Tool{}); err == nil {
		check(tool.String(), tool.Path)
	}
	for _, name := range []string{"git", toolbox.Terragrunt} {
		if path, err := exec.LookPath(name); err == nil {
			check(name, path)
		}
	}
	return err
}

func (r *Runner) checkAccounts(config Config) error {
	for _, user := range r.slots.Users() {
		if user.Name == "" && config.Access.SSHKeyFile != "" {
			return fmt.Errorf("ssh, which --ssh-key-file is for, does not run as uid %d without an account: "+
				"make one for each slot, such as weft-job, weft-job1 and so on, and name the first", user.ID)
		}
	}
	return nil
}

// reserve takes a project's folder for the job. Under the returned context, a
// program that outlives this worker keeps the folder until it ends.
func (r *Runner) reserve(ctx context.Context, job Job, project protocol.Project) (context.Context, *checkout.Place, error) {
	place, err := isolation.AsWorker(ctx, func(ctx context.Context) (*checkout.Place, error) {
		place, err := checkout.Reserve(ctx, r.workRoot, job.Spec.MR.Repo, project)
		if err != nil {
			return nil, err
		}
		if err := place.Give(job.Scratch.user); err != nil {
			place.Release()
			return nil, fmt.Errorf("give the job its work folder: %w", err)
		}
		return place, nil
	})
	if err != nil {
		return ctx, nil, err
	}
	return launcher.Holding(ctx, place.InUse()), place, nil
}

// Tools are found, asked for their versions and downloaded with the worker's rights.

func (r *Runner) resolveTool(ctx context.Context, wanted protocol.Tool) (toolbox.Tool, error) {
	return isolation.AsWorker(ctx, func(ctx context.Context) (toolbox.Tool, error) { return r.tools.Resolve(ctx, wanted) })
}

func (r *Runner) exactTool(ctx context.Context, name, version string) (toolbox.Tool, error) {
	return isolation.AsWorker(ctx, func(ctx context.Context) (toolbox.Tool, error) { return r.tools.Exact(ctx, name, version) })
}

func (r *Runner) findTerragrunt(ctx context.Context) (toolbox.Tool, error) {
	return isolation.AsWorker(ctx, r.tools.Terragrunt)
}

// download puts an artifact among the worker's files.
func (j Job) download(ctx context.Context, artifact protocol.Artifact, file string, size int64) error {
	_, err := isolation.AsWorker(ctx, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, j.Dispatcher.Download(ctx, artifact, file, size)
	})
	return err
}
