package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/terraweft/weft/internal/config"
	"github.com/terraweft/weft/internal/repoconfig"
	"github.com/terraweft/weft/protocol"
	"github.com/terraweft/weft/worker"
)

// projectsFormat is raised when a reader of the JSON would misread it. New fields keep it.
const projectsFormat = 1

// projectsOptions are the flags of `weft projects`.
type projectsOptions struct {
	query            worker.ProjectQuery
	serverPath       string
	include, exclude string
	asJSON           bool
}

func newProjectsCommand() *cobra.Command {
	o := projectsOptions{query: worker.ProjectQuery{Dir: "."}}
	command := &cobra.Command{
		Use:   "projects",
		Short: "List this checkout's projects, or those that its changes affect",
		Long: "List this checkout's projects, or those that its changes affect, and why.\n\n" +
			"It needs no server and runs no hooks. It exits with 1 if a project that it lists has an error.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if command.Flags().Changed("base") && o.query.Base == "" {
				return errors.New("--base is empty; name a branch or commit")
			}
			dirs, err := o.check()
			if err != nil {
				return err
			}
			if err := o.run(command, dirs); err != nil {
				return failure{err}
			}
			return nil
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.query.Base, "base", "", "list only what is affected since the merge base with `REF`, by uncommitted files too")
	flags.BoolVar(&o.asJSON, "json", false, "print the result as JSON")
	flags.StringVar(&o.serverPath, "repo-config", "", "the server's repos.yaml `FILE`")
	flags.StringVar(&o.include, "include-dirs", "", "list only folders that match one of the `GLOBS`, or lie in one that does")
	flags.StringVar(&o.exclude, "exclude-dirs", "", "leave out folders that match one of the `GLOBS`, or lie in one that does")
	flags.StringVar((*string)(&o.query.Autodiscover), "autodiscover-mode", "auto", "the `MODE` if no file sets one: auto, enabled or disabled")
	flags.StringVar((*string)(&o.query.Distribution), "default-tf-distribution", "terraform", "the default `DISTRIBUTION`: terraform or opentofu")
	return command
}

func (o projectsOptions) check() (dirs config.DirFilter, err error) {
	if mode := o.query.Autodiscover; mode != protocol.DiscoverAuto && mode != protocol.DiscoverEnabled && mode != protocol.DiscoverDisabled {
		return dirs, fmt.Errorf("--autodiscover-mode %q must be auto, enabled or disabled", mode)
	}
	if name := o.query.Distribution; name != protocol.Terraform && name != protocol.OpenTofu {
		return dirs, fmt.Errorf("--default-tf-distribution %q must be terraform or opentofu", name)
	}
	if dirs.Include, err = config.ParseFolderGlobs(o.include); err != nil {
		return dirs, fmt.Errorf("--include-dirs: %w", err)
	}
	if dirs.Exclude, err = config.ParseFolderGlobs(o.exclude); err != nil {
		return dirs, fmt.Errorf("--exclude-dirs: %w", err)
	}
	return dirs, nil
}

func (o projectsOptions) run(command *cobra.Command, dirs config.DirFilter) (err error) {
	var files configVerdict
	if file := files.read(o.serverPath); file != nil {
		if o.query.Repos, err = repoconfig.ParseServer(file.Name, file.Data); err != nil {
			return err
		}
	} else if len(files.Problems) > 0 {
		return files.Problems
	}
	list, err := worker.ListProjects(command.Context(), o.query)
	if err != nil {
		return err
	}
	view, broken := projectsView{Format: projectsFormat, MergeBase: list.MergeBase, Projects: []projectView{}, Notices: list.Notices}, 0
	for _, match := range list.Projects {
		if !dirs.Allows(match.Project.Dir) {
			continue
		}
		if view.Projects = append(view.Projects, viewOfProject(match)); match.Error != "" {
			broken++
		}
	}
	if o.asJSON {
		encoder := json.NewEncoder(command.OutOrStdout())
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		err = encoder.Encode(view)
	} else {
		err = view.print(command.OutOrStdout(), command.ErrOrStderr())
	}
	if err == nil && broken > 0 {
		err = fmt.Errorf("%d of %s cannot be planned", broken, countProjects(len(view.Projects)))
	}
	return err
}

// projectsView is the answer of `weft projects`, and the form of its JSON.
type projectsView struct {
	Format    int             `json:"v"`
	MergeBase protocol.Commit `json:"merge_base,omitempty"`
	Projects  []projectView   `json:"projects"`
	Notices   []string        `json:"notices,omitempty"`
}

type projectView struct {
	protocol.Project
	Tool        protocol.Tool      `json:"tool,omitzero"`
	Profiles    []string           `json:"profiles,omitempty"`
	After       []protocol.Project `json:"after,omitempty"`
	Deleted     bool               `json:"deleted,omitempty"`
	MovedTo     string             `json:"moved_to,omitempty"`
	Reasons     []reasonView       `json:"reasons,omitempty"`
	MoreReasons int                `json:"more_reasons,omitempty"`
	Error       string             `json:"error,omitempty"`
}

type reasonView struct {
	File string `json:"file"`
	Why  string `json:"why"`
}

func viewOfProject(match worker.ProjectMatch) projectView {
	view := projectView{
		Project: match.Project, Tool: match.Tool, Profiles: match.Profiles, After: match.After, Deleted: match.Deleted, MovedTo: match.MovedTo,
		MoreReasons: match.MoreReasons, Error: match.Error,
	}
	for _, reason := range match.Reasons {
		view.Reasons = append(view.Reasons, reasonView(reason))
	}
	return view
}

// print keeps all but the projects off stdout, so that the list can be piped.
func (v projectsView) print(stdout, stderr io.Writer) error {
	out := bufio.NewWriter(stdout)
	for _, project := range v.Projects {
		fmt.Fprintln(out, printable(project.heading()))
		for _, line := range project.details() {
			fmt.Fprintln(out, " ", printable(line))
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
	for _, notice := range v.Notices {
		fmt.Fprintln(stderr, "Note:", printable(notice))
	}
	summary := countProjects(len(v.Projects))
	if v.MergeBase != "" {
		summary += " affected since " + v.MergeBase.Short()
	}
	_, err := fmt.Fprintln(stderr, summary+".")
	return err
}

func (p projectView) heading() string {
	var facts []string
	add := func(applies bool, fact string) {
		if applies {
			facts = append(facts, fact)
		}
	}
	add(p.Name != "", "name "+p.Name)
	add(p.Workspace != protocol.DefaultWorkspace, "workspace "+p.Workspace)
	add(p.Tool.Terragrunt, "terragrunt")
	add(p.Tool.Distribution != "" || p.Tool.Version != "", strings.TrimSpace(cmp.Or(string(p.Tool.Distribution), "version")+" "+p.Tool.Version))
	add(p.Deleted && p.MovedTo == "", "deleted")
	add(p.MovedTo != "", "moved to "+p.MovedTo)
	if facts == nil {
		return p.Dir
	}
	return p.Dir + " (" + strings.Join(facts, ", ") + ")"
}

func (p projectView) details() (lines []string) {
	for _, reason := range p.Reasons {
		lines = append(lines, reason.File+": "+reason.Why)
	}
	if p.MoreReasons > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", p.MoreReasons))
	}
	for _, parent := range p.After {
		lines = append(lines, "after "+parent.String())
	}
	for line := range strings.Lines(p.Error) {
		lines = append(lines, "error: "+strings.TrimSuffix(line, "\n"))
	}
	return lines
}

func countProjects(n int) string {
	if n == 1 {
		return "1 project"
	}
	return fmt.Sprintf("%d projects", n)
}

// printable keeps a file's name from steering the terminal.
func printable(line string) string {
	if strings.ContainsFunc(line, unicode.IsControl) {
		return strconv.Quote(line)
	}
	return line
}
