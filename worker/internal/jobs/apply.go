package jobs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/terraweft/weft/internal/objectstore"
	"github.com/terraweft/weft/protocol"
	"github.com/terraweft/weft/worker/internal/bundle"
	"github.com/terraweft/weft/worker/internal/checkout"
	"github.com/terraweft/weft/worker/internal/excerpt"
	"github.com/terraweft/weft/worker/internal/toolbox"
)

var applySteps = []step{{"apply", (*project).apply}}

// apply does all that can fail without harm first, and spends the plan only then.
func (r *Runner) apply(ctx context.Context, job Job) (Report, error) {
	place, err := checkout.Reserve(ctx, r.workRoot, job.Spec.MR.Repo, job.Spec.Project)
	if err != nil {
		return Report{}, err
	}
	defer place.Release()
	p, err := r.restore(ctx, job, place)
	if err != nil {
		return Report{}, err
	}
	if err := p.checkVarFiles(job.Spec.ExtraArgs); err != nil {
		return Report{}, err
	}
	if err := p.run(ctx, step{"init", (*project).reinstall}); err != nil {
		return Report{}, err
	}

	if err := traced(ctx, "start", job.Dispatcher.Start); err != nil {
		return Report{}, err
	}
	if err := p.run(context.WithoutCancel(ctx), applySteps...); err != nil {
		return p.report, r.rescueState(p, err)
	}
	return p.report, nil
}

// restore makes the place what it was at the end of the plan, less the providers.
func (r *Runner) restore(ctx context.Context, job Job, place *checkout.Place) (*project, error) {
	var plan *bundle.Bundle
	err := traced(ctx, "download", func(ctx context.Context) (err error) {
		plan, err = download(ctx, job)
		return err
	})
	if err != nil {
		return nil, err
	}
	made := plan.Manifest
	if err := checkFit(made, job.Spec.Project, place.Dir); err != nil {
		return nil, err
	}
	tool, err := r.tools.Find(ctx, made.ToolVersion)
	if err != nil {
		return nil, fmt.Errorf("the plan was made by Terraform %s, and no other version can apply it: %w", made.ToolVersion, err)
	}

	source := job.Spec.Source
	source.Head, source.Target = made.Head, made.Target
	if _, _, err := r.checkOut(ctx, job, source, place); err != nil {
		return nil, err
	}
	if err := plan.Restore(place.Dir); err != nil {
		return nil, err
	}
	p, err := r.open(job, place.Dir, tool)
	if err != nil {
		return nil, err
	}
	if p.planFile, err = resolve(p.root, made.PlanFile); err != nil {
		return nil, fmt.Errorf("the bundle's plan file %q %w", made.PlanFile, err)
	}
	return p, nil
}

func download(ctx context.Context, job Job) (*bundle.Bundle, error) {
	want, file := job.Spec.Bundle, job.Scratch.File(protocol.ArtifactBundle)
	if want == nil {
		return nil, errors.New("the job names no plan bundle: plan again")
	}
	switch err := job.Dispatcher.Download(ctx, protocol.ArtifactBundle, file, want.Size); {
	case errors.Is(err, objectstore.ErrTooLarge):
		return nil, fmt.Errorf("%w: it has grown past its %d bytes; plan again", bundle.ErrAltered, want.Size)
	case errors.Is(err, objectstore.ErrNotFound):
		return nil, errors.New("the plan bundle is no longer in the object store: plan again")
	case err != nil:
		return nil, err
	}
	return bundle.Open(file, *want)
}

// checkFit refuses a plan that could fail halfway on this worker.
func checkFit(made bundle.Manifest, project protocol.Project, path string) error {
	switch {
	case made.Project != project:
		return fmt.Errorf("the bundle holds a plan of %s, not of %s: plan again", made.Project, project)
	case made.Tool != toolbox.Terraform:
		return fmt.Errorf("the plan was made by %s, which this worker cannot run: upgrade the worker", made.Tool)
	case made.Platform != platform:
		return fmt.Errorf("the plan was made on %s, and this worker is %s: keep a pool's workers on one platform, and plan again",
			made.Platform, platform)
	case made.Path != path:
		return fmt.Errorf("the plan was made in %s, and this worker would apply it in %s: give a pool's workers the same --work-root, and plan again",
			made.Path, path)
	}
	return nil
}

// reinstall gets the providers of the plan's lock file. A plan without one uses none.
func (p *project) reinstall(ctx context.Context) error {
	if _, err := os.Stat(p.abs(p.own(lockFile))); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	_, err := p.install(ctx, p.cli.InitProviders)
	return err
}

func (p *project) apply(ctx context.Context) error {
	before := p.localStateWritten()
	applied, err := p.cli.Apply(ctx, p.abs(p.planFile), p.Spec.ExtraArgs)
	if !p.localStateWritten().Equal(before) {
		fmt.Fprintln(p.Log, localStateWarning)
		applied.End += localStateWarning
	}
	p.report.Result = protocol.Result{
		Counts: applied.Counts, Excerpt: excerpt.End(applied.End, protocol.MaxExcerpt),
		Truncated: applied.Truncated || len(applied.End) > protocol.MaxExcerpt,
	}
	return err
}

const localStateWarning = "\n\nWarning: the state was written into the checkout, which is deleted after the job. " +
	"The next plan will not know of this apply. Give the project a backend."

// localStateWritten is when the state file of a project with no backend was written; zero if there is none.
func (p *project) localStateWritten() time.Time {
	file := "terraform.tfstate"
	if workspace := p.Spec.Project.Workspace; workspace != protocol.DefaultWorkspace {
		file = filepath.Join("terraform.tfstate.d", workspace, file)
	}
	info, err := os.Lstat(p.abs(p.own(file)))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// rescueState keeps the state that Terraform leaves in the checkout when the
// backend refuses it, and adds to the apply's error where it went.
func (r *Runner) rescueState(p *project, failure error) error {
	left := p.own("errored.tfstate")
	if info, err := os.Lstat(p.abs(left)); err != nil || !info.Mode().IsRegular() {
		return failure
	}
	kept := filepath.Join(r.dataDir, "rescued", filepath.Base(p.Scratch.dir)+".tfstate")
	state, err := os.OpenInRoot(p.root, left)
	if err == nil {
		defer state.Close()
		err = keep(state, kept)
	}
	if err != nil {
		return fmt.Errorf("%w\n\nThe state in errored.tfstate could not be kept: %w", failure, err)
	}
	host, _ := os.Hostname()
	r.log.Error("an apply could not save its state", "job", p.Spec.Job, "kept", kept)
	return fmt.Errorf("%w\n\nBefore the next plan, run `terraform state push` with the unsaved state, kept on host %s as %s", failure, host, kept)
}

func keep(content io.Reader, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Sync(), file.Close())
}
