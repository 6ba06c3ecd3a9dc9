// Package jobs does the work of each kind of job. It knows nothing of the queue.
package jobs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/terraweft/weft/observability"
	"github.com/terraweft/weft/protocol"
	"github.com/terraweft/weft/worker/internal/checkout"
	"github.com/terraweft/weft/worker/internal/discovery"
	"github.com/terraweft/weft/worker/internal/providers"
	"github.com/terraweft/weft/worker/internal/toolbox"
)

const platform = runtime.GOOS + "_" + runtime.GOARCH

// Config is the part of a worker's settings that its jobs need.
type Config struct {
	DataDir, WorkRoot string
	GitUser, GitToken string
	ProviderMirror    string
	Download          bool
	DownloadURL       string
	DefaultVersion    string
}

// Runner runs any number of jobs at once.
type Runner struct {
	dataDir, workRoot string
	defaultVersion    string
	mirrors           *checkout.Mirrors
	providers         *providers.Store
	tools             *toolbox.Box
	log               *slog.Logger
}

// NewRunner fails if no job could run: without git, Terraform or its folders.
func NewRunner(ctx context.Context, config Config, log *slog.Logger) (*Runner, error) {
	dataDir, err := makeFolder(config.DataDir)
	if err != nil {
		return nil, fmt.Errorf("--data-dir: %w", err)
	}
	workRoot, err := makeFolder(config.WorkRoot)
	if err != nil {
		return nil, fmt.Errorf("--work-root: %w", err)
	}
	if err := checkout.Check(ctx); err != nil {
		return nil, err
	}
	store, err := providers.Open(filepath.Join(dataDir, "providers"), config.ProviderMirror, log)
	if err != nil {
		return nil, err
	}
	tools := &toolbox.Box{Dir: filepath.Join(dataDir, "bin"), Download: config.Download, DownloadURL: config.DownloadURL}
	tool, err := tools.Find(ctx, config.DefaultVersion)
	if err != nil && config.DefaultVersion == "" {
		return nil, fmt.Errorf("%w: put a working terraform on PATH, or set --default-tf-version", err)
	} else if err != nil {
		return nil, fmt.Errorf("--default-tf-version: %w", err)
	}
	log.Info("found Terraform", "version", tool.Version.String(), "path", tool.Path)
	return &Runner{
		dataDir: dataDir, workRoot: workRoot, defaultVersion: config.DefaultVersion, providers: store, tools: tools, log: log,
		mirrors: checkout.NewMirrors(filepath.Join(dataDir, "git"), checkout.Login{User: config.GitUser, Token: config.GitToken}),
	}, nil
}

func makeFolder(path string) (string, error) {
	if err := os.MkdirAll(path, 0o755); err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// Dispatcher is what a running job may ask of the dispatcher.
type Dispatcher interface {
	Download(ctx context.Context, artifact protocol.Artifact, file string, maxBytes int64) error
	// Start asks for leave to apply. After nil, the plan is spent.
	Start(ctx context.Context) error
}

// Job is one attempt at a job.
type Job struct {
	Spec       protocol.Spec
	Scratch    *Scratch
	Log        io.Writer
	Dispatcher Dispatcher
}

// Report is what a job has to show, even one that failed.
type Report struct {
	// Result lacks its Outcome and Error.
	Result protocol.Result
	// Artifacts are in the job's Scratch.
	Artifacts []protocol.Artifact
}

// Run does the job. The end of ctx stops it, unless it is an apply that has
// started. The error is for the people who asked for the job.
func (r *Runner) Run(ctx context.Context, job Job) (Report, error) {
	switch job.Spec.Kind {
	case protocol.JobDiscover:
		return r.discover(ctx, job)
	case protocol.JobPlan:
		return r.plan(ctx, job)
	case protocol.JobApply:
		return r.apply(ctx, job)
	case protocol.JobVersion:
		return r.version(ctx, job)
	}
	return Report{}, fmt.Errorf("this worker does not know jobs of kind %q: upgrade it", job.Spec.Kind)
}

func (r *Runner) discover(ctx context.Context, job Job) (Report, error) {
	revision, err := r.fetch(ctx, job, job.Spec.Source)
	if err != nil {
		return Report{}, err
	}
	var search protocol.Search
	if job.Spec.Search != nil {
		search = *job.Spec.Search
	}
	found, err := discovery.Find(ctx, revision, search)
	if err != nil {
		return Report{}, err
	}
	fmt.Fprintf(job.Log, "Projects found: %d\n", len(found.Projects))
	data, err := protocol.Encode(found)
	if err != nil {
		return Report{}, err
	}
	return Report{Artifacts: []protocol.Artifact{protocol.ArtifactDiscovery}},
		os.WriteFile(job.Scratch.File(protocol.ArtifactDiscovery), data, 0o600)
}

func (r *Runner) version(ctx context.Context, job Job) (Report, error) {
	tool, err := r.tools.Find(ctx, r.defaultVersion)
	if err != nil {
		return Report{}, err
	}
	text := fmt.Sprintf("Terraform v%s\non %s", tool.Version, platform)
	fmt.Fprintln(job.Log, text)
	return Report{Result: protocol.Result{Excerpt: text}}, nil
}

func (r *Runner) fetch(ctx context.Context, job Job, source protocol.Source) (revision *checkout.Revision, err error) {
	err = traced(ctx, "fetch", func(ctx context.Context) error {
		revision, err = r.mirrors.Fetch(ctx, job.Spec.MR.Repo, source)
		return err
	})
	if err == nil {
		fmt.Fprintf(job.Log, "The head is %s and the target %s; the checkout strategy is %s.\n",
			source.Head.Short(), revision.Target.Short(), source.Strategy)
	}
	return revision, err
}

func traced(ctx context.Context, name string, work func(context.Context) error) error {
	ctx, span := observability.Start(ctx, name)
	err := work(ctx)
	observability.End(span, Redact(err))
	return err
}

// Redact cuts a job's error down to its first line, for a trace. A program's
// output, which may hold secrets, starts below it.
func Redact(err error) error {
	if err == nil {
		return nil
	}
	first, _, _ := strings.Cut(err.Error(), "\n")
	return errors.New(strings.TrimSuffix(first, ":"))
}
