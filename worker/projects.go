package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"

	"github.com/terraweft/weft/internal/repoconfig"
	"github.com/terraweft/weft/protocol"
	"github.com/terraweft/weft/worker/internal/checkout"
	"github.com/terraweft/weft/worker/internal/discovery"
	"github.com/terraweft/weft/worker/internal/graph"
)

// ProjectQuery asks for the projects of a local checkout.
type ProjectQuery struct {
	Dir string // anywhere in the checkout
	// Base is a git ref. If it is set, only the projects affected since the merge base are returned.
	Base         string
	Repos        *repoconfig.Server // may be nil
	Autodiscover protocol.DiscoverMode
	Distribution protocol.Distribution // the default
}

// ProjectMatch is a project, with the changed files that affect it.
type ProjectMatch = discovery.Match

// ProjectList is the answer to a ProjectQuery.
type ProjectList struct {
	MergeBase protocol.Commit // empty without a Base
	Projects  []ProjectMatch
	Notices   []string
}

// ListProjects finds projects as a discover job does, but runs no hooks.
func ListProjects(ctx context.Context, query ProjectQuery) (ProjectList, error) {
	var list ProjectList
	local, err := checkout.OpenLocal(ctx, query.Dir)
	if err != nil {
		return list, err
	}
	files, err := local.Files(ctx)
	if err != nil {
		return list, err
	}
	defer files.Close()

	branch := local.Branch(ctx, query.Base)
	rules := query.Repos.Rules(local.ID(ctx), branch)
	in := discovery.Input{
		Search: protocol.Search{
			ConfigFile: rules.ConfigFile, Autodiscover: rules.Autodiscover, DefaultMode: query.Autodiscover, FlagFiles: rules.FlagFiles(),
		},
		TargetBranch: branch, Tree: files, All: query.Base == "", Listing: true,
		Target: func(ctx context.Context) (discovery.Tree, error) { return local.FilesAt(ctx, list.MergeBase) },
		Graph: graph.Options{
			Profiles:   true,
			OpenTofu:   query.Distribution == protocol.OpenTofu,
			Terragrunt: func(ctx context.Context) ([]byte, error) { return askOwnTerragrunt(ctx, local.Root) },
		},
	}
	if query.Base != "" {
		if list.MergeBase, in.Changed, err = local.Changed(ctx, query.Base); err != nil {
			return list, err
		}
	}
	result, err := discovery.Run(ctx, in)
	if err != nil {
		return list, err
	}
	list.Projects, list.Notices = result.Projects, result.Notices
	if query.Repos == nil { // the server's rules are unknown, which is not the same as the default ones
		return list, nil
	}
	list.Notices = slices.Concat(serverNotices(rules, branch), list.Notices)
	return list, rules.Check(result.Repo)
}

func serverNotices(rules repoconfig.Rules, branch string) (notices []string) {
	if !rules.Serves {
		notices = append(notices, fmt.Sprintf("the server ignores merge requests to the branch %q", branch))
	}
	if len(rules.PreHooks("plan")) > 0 {
		notices = append(notices, "pre-workflow hooks were not run, so the server may find other projects")
	}
	return notices
}

func askOwnTerragrunt(ctx context.Context, root string) ([]byte, error) {
	program, err := exec.LookPath("terragrunt")
	if err != nil {
		return nil, errors.New("it is not on PATH")
	}
	return discovery.AskTerragrunt(ctx, func(ctx context.Context, stdout, stderr io.Writer, args ...string) error {
		cmd := exec.CommandContext(ctx, program, args...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = root, stdout, stderr
		return cmd.Run()
	})
}
