package repoconfig

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/terraweft/weft/internal/yamlfile"
	"github.com/terraweft/weft/protocol"
)

// DefaultConfigFile is the path of a repository's file, unless the server names another.
const DefaultConfigFile = "atlantis.yaml"

// Repo is the content of atlantis.yaml. Nil stands for a repository without one.
type Repo struct {
	Projects      []Project
	ListsProjects bool // the key is there, even if it has no items
	Autodiscover  protocol.Autodiscover

	Automerge, ParallelPlan, ParallelApply *bool // nil if not set

	RegexpPrefixes []string
	Notices        []Notice

	file        string
	options     []option
	workflows   map[string]Workflow
	workflowsAt position
}

// Project is an item of a repository's projects.
type Project struct {
	Line      int
	Name      string
	Dir       string // clean; a glob if IsGlob
	Workspace string
	Branch    *regexp.Regexp // nil means every target branch

	Autoplan     bool
	WhenModified []string // relative to Dir; nil if not set, and empty for "never"
	Group        int
	DependsOn    []string // each is the Name of a project of the file

	Version      string // as it is written
	Distribution protocol.Distribution

	column   int
	workflow reference
	options  []option
}

// IsGlob reports whether Dir is a pattern for folders.
func (p Project) IsGlob() bool { return isGlob(p.Dir) }

// OnBranch reports whether the project counts for a target branch. Every project does for an empty one.
func (p Project) OnBranch(targetBranch string) bool { return admits(p.Branch, targetBranch) }

func admits(pattern *regexp.Regexp, branch string) bool {
	return pattern == nil || branch == "" || pattern.MatchString(branch)
}

// ParseRepo reads atlantis.yaml. The name is for messages. The error is Problems.
// What depends on the server and the branch is left to Rules.Check and CheckUnique.
func ParseRepo(name string, data []byte) (*Repo, error) {
	r := newReader(name)
	repo := r.repo(data)
	if err := r.Err(); err != nil {
		return nil, err
	}
	return repo, nil
}

func (r *reader) repo(data []byte) *Repo {
	r.untrusted = true
	repo := &Repo{file: r.File()}
	top, ok := r.Document(data)
	if !ok {
		return repo
	}
	file := field{Key: "the file", At: position{Line: 1, Column: 1}, Node: top}
	found := r.Object(file, "a repository's file", r.withSharedOptions(&repo.options, keys{
		"version":                 r.version,
		"projects":                func(f field) { repo.Projects = r.projects(f) },
		"workflows":               func(field) {}, // read below, once the version is known
		"autodiscover":            func(f field) { repo.Autodiscover = r.autodiscover(f) },
		"automerge":               func(f field) { repo.Automerge = new(r.boolean(f)) },
		"parallel_plan":           func(f field) { repo.ParallelPlan = new(r.boolean(f)) },
		"parallel_apply":          func(f field) { repo.ParallelApply = new(r.boolean(f)) },
		"allowed_regexp_prefixes": func(f field) { repo.RegexpPrefixes = listOf(r, f, r.text) },

		"policies":                      r.unused("policies come from the server's config alone"),
		"emoji_reaction":                r.unused("the server's --emoji-reaction chooses the emoji"),
		"abort_on_execution_order_fail": r.unused("a failure always skips the projects that come after it"),
	}))
	if !found["version"].IsSet() && (top == nil || file.Is(yaml.MappingNode)) {
		r.Refuse(file.At, `the file needs a version; add the line "version: 3"`)
	}
	_, repo.ListsProjects = found["projects"]
	repo.workflows, repo.workflowsAt = r.workflows(found["workflows"]), found["workflows"].At
	if _, defined := repo.workflows[defaultWorkflow]; defined &&
		!slices.ContainsFunc(repo.Projects, func(p Project) bool { return p.workflow.name == defaultWorkflow }) {
		r.Announce(repo.workflowsAt, `the workflow "default" has no effect: in a repository's file it serves only projects that say "workflow: default"`)
	}
	repo.Notices = r.Notices()
	return repo
}

func (r *reader) version(f field) {
	number, ok := r.integer(f)
	if ok && number != 2 && number != 3 {
		r.Refuse(f.At, "version must be 3 or 2, not %d", number)
	}
	r.legacy = number == 2
}

func (r *reader) projects(f field) []Project {
	var dependencies []reference
	projects := listOf(r, f, func(f field) Project { return r.project(f, &dependencies) })
	var names []string
	for _, p := range projects {
		if p.Name != "" {
			names = append(names, p.Name)
		}
	}
	slices.Sort(names)
	for _, used := range dependencies {
		if _, defined := slices.BinarySearch(names, used.name); !defined && used.name != "" {
			r.Refuse(used.at, "depends_on: no project has the name %s%s", yamlfile.Quote(used.name), r.Hint(used.name, names))
		}
	}
	return projects
}

func (r *reader) project(f field, dependencies *[]reference) Project {
	p := Project{Line: f.At.Line, column: f.At.Column, Autoplan: true}
	found := r.Object(f, "a project", r.withOptions(&p.options, keys{
		"name":                   func(f field) { p.Name = r.checked(f, nameFault) },
		"workspace":              func(f field) { p.Workspace = r.checked(f, workspaceFault) },
		"branch":                 func(f field) { p.Branch = r.branch(f) },
		"workflow":               func(f field) { p.workflow = r.reference(f) },
		"autoplan":               func(f field) { r.autoplan(f, &p) },
		"execution_order_group":  func(f field) { p.Group, _ = r.integer(f) },
		"terraform_version":      func(f field) { p.Version = r.checked(f, versionFault) },
		"terraform_distribution": func(f field) { p.Distribution = oneOf(r, f, protocol.Terraform, protocol.OpenTofu) },
		"dir": func(f field) {
			if dir := r.checked(f, dirFault); dir != "" {
				p.Dir = cleanPath(dir)
			}
		},
		"depends_on": func(f field) {
			for _, used := range listOf(r, f, r.reference) {
				p.DependsOn = append(p.DependsOn, used.name)
				*dependencies = append(*dependencies, used)
			}
		},
	}))
	r.Require(f, "a project", found, "dir")
	if p.Name != "" && p.IsGlob() {
		r.Refuse(found["name"].At, "a project whose dir is a pattern cannot have a name, since it stands for several; remove the name")
	}
	p.Workspace = cmp.Or(p.Workspace, protocol.DefaultWorkspace)
	return p
}

func (r *reader) autoplan(f field, p *Project) {
	r.Object(f, "autoplan", keys{
		"enabled": func(f field) { p.Autoplan = r.boolean(f) },
		"when_modified": func(f field) {
			p.WhenModified = listOf(r, f, func(f field) string { return strings.TrimSpace(r.checked(f, whenModifiedFault)) })
		},
	})
}

// CheckUnique reports projects of a target branch that a comment could not tell apart. The error is Problems.
// If the branch is empty, projects with different branch patterns are taken never to meet.
func (r *Repo) CheckUnique(targetBranch string) error {
	if r == nil {
		return nil
	}
	found := yamlfile.NewReader(r.file, limits)
	r.checkUnique(found, targetBranch)
	return found.Err()
}

func (r *Repo) checkUnique(found *yamlfile.Reader, targetBranch string) {
	seen := firstLines{}
	for _, p := range r.Projects {
		if !p.OnBranch(targetBranch) || p.Dir == "" {
			continue
		}
		var branch *regexp.Regexp
		if targetBranch == "" {
			branch = p.Branch
		}
		here := position{Line: p.Line, Column: p.column}
		first := seen.add(protocol.Project{Dir: p.Dir, Workspace: p.Workspace}, branch, p.Line)
		if p.Name == "" && first > 0 {
			found.Refuse(here, "dir %s with workspace %s is also on line %d; give each project a name, or remove one", yamlfile.Quote(p.Dir), yamlfile.Quote(p.Workspace), first)
		}
		if first := seen.add(protocol.Project{Name: p.Name}, branch, p.Line); p.Name != "" && first > 0 {
			found.Refuse(here, "the name %s is also on line %d; rename one of the projects", yamlfile.Quote(p.Name), first)
		}
	}
}

// firstLines has the line where a name, or a folder and workspace, first occurs with a branch pattern.
type firstLines map[occurrence]int

type occurrence struct {
	project   protocol.Project
	branch    *regexp.Regexp // equal patterns of one file are one pointer
	anyBranch bool
}

// add returns the line of an earlier occurrence that this one is sure to meet, or 0.
func (l firstLines) add(project protocol.Project, branch *regexp.Regexp, line int) int {
	exact, anywhere := occurrence{project: project, branch: branch}, occurrence{project: project, anyBranch: true}
	first := cmp.Or(l[exact], l[occurrence{project: project}])
	if branch == nil {
		first = l[anywhere]
	}
	l[exact], l[anywhere] = cmp.Or(l[exact], line), cmp.Or(l[anywhere], line)
	return first
}
