package protocol

// StepKind is what a step of a workflow does. The names are Atlantis's.
type StepKind string

// The kinds of step.
const (
	StepInit        StepKind = "init"
	StepPlan        StepKind = "plan"
	StepApply       StepKind = "apply"
	StepShow        StepKind = "show"
	StepPolicyCheck StepKind = "policy_check"
	StepImport      StepKind = "import"
	StepStateRm     StepKind = "state_rm"
	StepForceUnlock StepKind = "force_unlock" // only the dispatcher writes it
	StepRun         StepKind = "run"
	StepEnv         StepKind = "env"
	StepMultiEnv    StepKind = "multienv"
)

// Step is one step of a workflow.
type Step struct {
	Kind      StepKind `json:"kind"`
	ExtraArgs []string `json:"extra_args,omitempty"` // of a built-in step; $VAR expands

	// Script is set for run and multienv, and for an env step that has no Value.
	Script Script `json:"script,omitzero"`
	Name   string `json:"name,omitempty"` // of an env step's variable
	Value  string `json:"value,omitempty"`

	Output  []OutputMode `json:"output,omitempty"`  // none means OutputShow
	Filters []string     `json:"filters,omitempty"` // regular expressions; a match is masked but for groups 1 and 2
}

// Script is a command for a shell.
type Script struct {
	Command   string   `json:"command"`
	Shell     string   `json:"shell,omitempty"`      // empty means sh
	ShellArgs []string `json:"shell_args,omitempty"` // none means -c
}

// OutputMode says what becomes of a step's output in the comment.
type OutputMode string

// The output modes.
const (
	OutputShow            OutputMode = "show"
	OutputHide            OutputMode = "hide"
	OutputStripRefreshing OutputMode = "strip_refreshing"
	OutputMarkdown        OutputMode = "markdown"
)

// Hook is a script that runs at the root of the checkout, before or after a run's other jobs.
type Hook struct {
	Script
	Description string   `json:"description"`
	Secrets     []Secret `json:"secrets,omitempty"`
}

// Distribution is a maker's build of Terraform.
type Distribution string

// The distributions.
const (
	Terraform Distribution = "terraform"
	OpenTofu  Distribution = "opentofu"
)

// Tool is what a project asks to be run with. The worker that plans chooses the binary.
type Tool struct {
	Distribution Distribution `json:"distribution,omitempty"` // empty means the worker's default
	// Version is exact, or one of tfenv's forms, such as latest:^1.5 or min-required. It may be empty.
	Version string `json:"version,omitempty"`
	From    string `json:"from,omitempty"` // the file that gives Version
	// Required holds the root module's required_version constraints.
	Required   []string `json:"required,omitempty"`
	Terragrunt bool     `json:"terragrunt,omitempty"`
}

// Request is what scripts are told of the command and its merge request.
type Request struct {
	Command      string `json:"command"` // as Atlantis names it: plan, apply, state, ...
	User         string `json:"user"`
	Author       string `json:"author"`
	URL          string `json:"url"`
	SourceBranch string `json:"source_branch"`
	SourceRepo   string `json:"source_repo"`      // a path; a fork's differs from the MR's
	Failed       bool   `json:"failed,omitempty"` // for post-workflow hooks: a job of the run failed
	Approved     bool   `json:"approved,omitempty"`
	Mergeable    bool   `json:"mergeable,omitempty"`
}
