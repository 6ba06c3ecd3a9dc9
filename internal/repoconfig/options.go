package repoconfig

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// overridable are the words of allowed_overrides.
var overridable = []string{
	"apply_requirements", "custom_policy_check", "delete_source_branch_on_merge", "import_requirements", "plan_requirements",
	"policy_check", "repo_locking", "repo_locks", "silence_pr_comments", "workflow",
}

// options are what the server sets and a repository may be allowed to override, but for the workflow.
// They are comparable, so that an override that changes nothing can be told from one that does.
type options struct {
	locking                   LockMode
	deleteSourceBranch        bool
	silencePlan, silenceApply bool
}

// option is a key that sets some of the options.
type option struct {
	key string
	at  position
	set func(*options)
}

// withSharedOptions adds the keys that a server's entry, the top of a repository's file and a project all have.
func (r *reader) withSharedOptions(to *[]option, valid keys) keys {
	add := func(f field, set func(*options)) { *to = append(*to, option{f.key, f.at, set}) }
	valid["delete_source_branch_on_merge"] = func(f field) {
		on := r.boolean(f)
		add(f, func(o *options) { o.deleteSourceBranch = on })
	}
	valid["silence_pr_comments"] = func(f field) {
		commands := listOf(r, f, func(f field) string { return oneOf(r, f, "plan", "apply") })
		plan, apply := slices.Contains(commands, "plan"), slices.Contains(commands, "apply")
		add(f, func(o *options) { o.silencePlan, o.silenceApply = plan, apply })
	}
	valid["repo_locks"] = func(f field) {
		mode := LockOnPlan
		r.object(f, "repo_locks", keys{"mode": func(f field) { mode = oneOf(r, f, LockOnPlan, LockOnApply, LockDisabled) }})
		add(f, func(o *options) { o.locking = mode })
	}
	return valid
}

// withOptions adds the keys that a server's entry and a project both have.
func (r *reader) withOptions(to *[]option, valid keys) keys {
	valid["repo_locking"] = func(f field) {
		on := r.boolean(f)
		// It goes first, so that repo_locks, which replaces it, wins.
		*to = slices.Insert(*to, 0, option{f.key, f.at, func(o *options) {
			if !on {
				o.locking = LockDisabled
			} else if o.locking == LockDisabled {
				o.locking = LockOnPlan
			}
		}})
	}
	valid["plan_requirements"] = r.requirements
	valid["apply_requirements"] = r.requirements
	valid["import_requirements"] = r.requirements
	valid["policy_check"] = r.guardSwitch
	valid["custom_policy_check"] = r.guardSwitch
	return r.withSharedOptions(to, valid)
}

func (r *reader) requirements(f field) {
	if len(listOf(r, f, func(f field) string { return oneOf(r, f, "approved", "mergeable", "undiverged") })) > 0 {
		r.refuseGuard(f)
	}
}

func (r *reader) guardSwitch(f field) {
	if r.boolean(f) {
		r.refuseGuard(f)
	}
}

func (r *reader) guardBlock(f field) {
	if !isBlank(f.node) {
		r.refuseGuard(f)
	}
}

func (r *reader) refuseGuard(f field) {
	r.refuse(f.at, "%s is not supported by this version of Weft, which will not run as if it were enforced; remove it only if you can do without that guard", f.key)
}

// isBlank reports whether a value holds nothing but nulls, empty lists and empty text.
func isBlank(node *yaml.Node) bool {
	node = resolve(node)
	for i, child := range node.Content {
		if isKey := node.Kind == yaml.MappingNode && i%2 == 0; !isKey && !isBlank(child) {
			return false
		}
	}
	return isNull(node) || node.Value == ""
}
