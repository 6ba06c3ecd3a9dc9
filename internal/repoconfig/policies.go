package repoconfig

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/terraweft/weft/internal/yamlfile"
)

// Every set's name and result are stored with every plan, hence these limits.
const (
	maxPolicySets   = 50
	maxSetNameBytes = 100
)

// Policies are the server's checks of plans. The zero value has none.
type Policies struct {
	Sets []PolicySet
	// Approval is the top level's. It serves the run steps of a policy_check stage when there are no sets.
	Approval Approval
	// RegoV0 means that a file which is valid in both versions of Rego is read as v0.
	RegoV0 bool
	// MayBeCustom means that some project may have custom_policy_check, where a set is only a name and needs no Rego.
	MayBeCustom bool
}

// PolicySet is an item of policy_sets.
type PolicySet struct {
	Name string
	Path string // a file or a folder on the dispatcher's host
	Approval
}

// Approval says who may accept a set's failures. A set's has the top level's merged in.
type Approval struct {
	Users, Teams []string
	Count        int  // 0 means 1
	Sticky       bool // approvals outlast a new plan with the same failures
	NotByAuthor  bool
}

// TeamAuthz is a program that decides who may run a command.
type TeamAuthz struct {
	Command string
	Args    []string
}

// PlanPolicies returns the policies block, which is empty for a nil Server.
func (s *Server) PlanPolicies() Policies {
	if s == nil {
		return Policies{}
	}
	return s.Policies
}

// TeamCheck returns team_authz, or nil if there is none. The Server may be nil.
func (s *Server) TeamCheck() *TeamAuthz {
	if s == nil {
		return nil
	}
	return s.TeamAuthz
}

// HasApplyRequirement reports whether any entry asks something of an apply. The Server may be nil.
func (s *Server) HasApplyRequirement() bool {
	return s != nil && slices.ContainsFunc(s.entries, func(e entry) bool { return e.alone().apply != requirements{} })
}

func (e entry) mayBeCustom() bool {
	return e.alone().customPolicyCheck || slices.Contains(e.allowedOverrides, "custom_policy_check")
}

func (r *reader) policies(f field) (p Policies) {
	found := r.Object(f, "policies", r.withApproval(&p.Approval, keys{
		"conftest_version": func(f field) { p.RegoV0 = r.isBeforeRegoV1(f) },
		"policy_sets":      func(field) {}, // read below, once the top level is known
	}))
	sets := found["policy_sets"]
	if !sets.IsSet() {
		return p
	}
	lines := map[string]int{}
	p.Sets = listOf(r, sets, func(f field) PolicySet {
		set := r.policySet(f, p.Approval)
		if first := lines[set.Name]; first > 0 && set.Name != "" {
			r.Refuse(f.At, "the policy set %s is also on line %d; rename one of them", yamlfile.Quote(set.Name), first)
		}
		lines[set.Name] = cmp.Or(lines[set.Name], f.At.Line)
		return set
	})
	if len(p.Sets) > maxPolicySets {
		r.Refuse(sets.At, "there are more than %d policy sets; join those that have the same owners", maxPolicySets)
	}
	return p
}

// isBeforeRegoV1 reads conftest_version. Conftest's default became Rego v1 in 0.60.
func (r *reader) isBeforeRegoV1(f field) bool {
	parsed, err := version.NewVersion(r.checked(f, func(text string) string {
		if versionFault(text) != "" {
			return "is not a version, such as 0.60.0"
		}
		return ""
	}))
	if err != nil {
		return false
	}
	r.Announce(f.At, "conftest_version only chooses which version of Rego is tried first: Weft evaluates policies itself")
	return slices.Compare(parsed.Segments(), []int{0, 60, 0}) < 0
}

func (r *reader) policySet(f field, top Approval) PolicySet {
	const what = "a policy set"
	set := PolicySet{Approval: top}
	found := r.Object(f, what, r.withApproval(&set.Approval, keys{
		"name":   func(f field) { set.Name = r.checked(f, setNameFault) },
		"source": func(f field) { r.checked(f, sourceFault) },
		"path": func(f field) {
			if set.Path = r.checked(f, textFault); set.Path != "" && !filepath.IsAbs(set.Path) {
				r.Announce(f.At, "path %s is read from the dispatcher's working folder, never from a repository", yamlfile.Quote(set.Path))
			}
		},
	}))
	r.Require(f, what, found, "name")
	r.Require(f, what, found, "path")
	return set
}

func setNameFault(text string) string {
	if len(text) > maxSetNameBytes {
		return fmt.Sprintf("is longer than %d bytes", maxSetNameBytes)
	}
	return textFault(text)
}

func sourceFault(text string) string {
	if !strings.EqualFold(text, "local") {
		return `is not supported; put the files on the dispatcher's host and write "local"`
	}
	return ""
}

// withApproval adds the keys that the top level and a set both have. Owners add up, and the rest replace.
func (r *reader) withApproval(a *Approval, valid keys) keys {
	owner := func(f field) string { return strings.TrimPrefix(r.checked(f, textFault), "@") }
	valid["owners"] = func(f field) {
		r.Object(f, "owners", keys{
			"users": func(f field) { a.Users = slices.Concat(a.Users, listOf(r, f, owner)) },
			"teams": func(f field) { a.Teams = slices.Concat(a.Teams, listOf(r, f, owner)) },
		})
	}
	valid["approve_count"] = func(f field) {
		if count, ok := r.integer(f); count > 0 {
			a.Count = count
		} else if ok {
			r.Announce(f.At, "approve_count %d has no effect: failures always need an approval", count)
		}
	}
	valid["sticky_policy_approvals"] = func(f field) { a.Sticky = r.boolean(f) }
	valid["prevent_self_approve"] = func(f field) { a.NotByAuthor = r.boolean(f) }
	valid["policy_item_regex"] = r.unused("an approval is for all of a set's failures, and lapses when they differ")
	return valid
}

func (r *reader) teamAuthz(f field) *TeamAuthz {
	var program TeamAuthz
	r.Object(f, "team_authz", keys{
		"command": func(f field) { program.Command = strings.TrimSpace(r.text(f)) },
		"args":    func(f field) { program.Args = listOf(r, f, r.text) },
	})
	if program.Command != "" {
		return &program
	}
	if len(program.Args) > 0 {
		r.Refuse(f.At, `team_authz needs "command"`)
	}
	return nil
}
