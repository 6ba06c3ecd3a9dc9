package jobs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/terraweft/weft/protocol"
	"github.com/terraweft/weft/worker/internal/bundle"
	"github.com/terraweft/weft/worker/internal/checkout"
	"github.com/terraweft/weft/worker/internal/terraform"
)

var planSteps = []step{{"init", (*project).init}, {"plan", (*project).plan}}

func (r *Runner) plan(ctx context.Context, job Job) (Report, error) {
	spec := job.Spec
	if name := spec.Project.Workspace; name == "" || name[0] == '-' || strings.Contains(name, "/") {
		return Report{}, fmt.Errorf("%q cannot be the name of a workspace", name)
	}
	tool, err := r.tools.Find(ctx, r.defaultVersion)
	if err != nil {
		return Report{}, err
	}
	place, err := checkout.Reserve(ctx, r.workRoot, spec.MR.Repo, spec.Project)
	if err != nil {
		return Report{}, err
	}
	defer place.Release()
	tree, target, err := r.checkOut(ctx, job, spec.Source, place)
	if err != nil {
		return Report{}, err
	}
	p, err := r.open(job, place.Dir, tool)
	if err != nil {
		return Report{}, err
	}

	// What the repository has under these names could pick the job's workspace,
	// backend, modules or providers, or send the plan through a link.
	p.planFile = p.own(spec.Project.Workspace + ".tfplan")
	if err := p.remove(p.own(".terraform"), p.planFile); err != nil {
		return Report{}, fmt.Errorf("clear the project's folder: %w", err)
	}
	if err := p.run(ctx, planSteps...); err != nil || !p.report.Result.Changes {
		return p.report, err
	}
	err = traced(ctx, "bundle", func(ctx context.Context) error {
		return p.pack(ctx, tree, bundle.Manifest{
			Tool: tool.Name, ToolVersion: tool.Version.String(), Platform: platform, Path: place.Dir,
			Project: spec.Project, Head: spec.Source.Head, Target: target, PlanFile: p.planFile,
		})
	})
	return p.report, err
}

func (p *project) init(ctx context.Context) error {
	// Providers are chosen before init, so the modules that ask for them must be there.
	if terraform.NeedsGet(p.abs(p.dir)) {
		if err := p.cli.Get(ctx); err != nil {
			return err
		}
	}
	chosen, err := p.install(ctx, p.initWorkspace)
	if err != nil || p.cli.WritesLockFile() {
		return err
	}
	return p.pin(chosen)
}

// initWorkspace leaves the project's workspace selected, with the providers that its state needs.
func (p *project) initWorkspace(ctx context.Context) error {
	workspace := p.Spec.Project.Workspace
	if err := p.cli.Init(ctx); err != nil || workspace == protocol.DefaultWorkspace {
		return err
	}
	created, err := p.cli.UseWorkspace(ctx, workspace)
	if err != nil || created {
		return err
	}
	// The first init saw only the default workspace's state.
	return p.cli.InitProviders(ctx)
}

func (p *project) plan(ctx context.Context) error {
	args := slices.Clone(p.Spec.ExtraArgs)
	varFile := "env/" + p.Spec.Project.Workspace + ".tfvars"
	if _, err := os.Lstat(p.abs(p.own(varFile))); err == nil {
		args = append(args, "-var-file="+varFile)
	}
	if err := p.checkVarFiles(args); err != nil {
		return err
	}
	plan, err := p.cli.Plan(ctx, p.abs(p.planFile), args)
	if err != nil {
		return err
	}
	result := &p.report.Result
	result.Changes, result.Counts = plan.Changes, plan.Counts
	result.Excerpt, result.Truncated = plan.Excerpt()
	p.report.Artifacts = append(p.report.Artifacts, protocol.ArtifactPlanText)
	return os.WriteFile(p.Scratch.File(protocol.ArtifactPlanText), []byte(plan.Text), 0o600)
}

// pack bundles what the steps did to the checkout. Their processes have all ended.
func (p *project) pack(ctx context.Context, tree *checkout.Tree, manifest bundle.Manifest) error {
	if err := p.remove(p.providerFolders()...); err != nil {
		return fmt.Errorf("leave the providers out of the bundle: %w", err)
	}
	made, deleted, err := tree.Touched(ctx)
	if err != nil {
		return err
	}
	if !slices.Contains(made, p.planFile) {
		return fmt.Errorf("the plan has changes, but was not saved in %s: remove the argument that redirects it", p.planFile)
	}
	manifest.Deleted = deleted
	file, err := os.OpenFile(p.Scratch.File(protocol.ArtifactBundle), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	blob, err := bundle.Pack(file, p.root, manifest, made)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	p.report.Result.Bundle = &blob
	p.report.Artifacts = append(p.report.Artifacts, protocol.ArtifactBundle)
	return nil
}
