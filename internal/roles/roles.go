// Package roles reads the server's roles file, which says what each project's
// jobs may reach: AWS profiles, secrets and worker pools. It holds no credential.
package roles

import (
	"cmp"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/terraweft/weft/protocol"
)

// Config is the content of the roles file. Nil stands for a server without one, and grants nothing.
type Config struct {
	rules []rule
	hooks []hookRule
}

// Grant is what a project gets in each phase. Its lists are sorted by name.
type Grant struct{ Plan, Apply Placement }

// Placement is where a job runs and what it may reach. Pool is never empty.
type Placement struct {
	Pool   protocol.Pool
	Access protocol.Access
}

type profile struct {
	region      string
	plan, apply protocol.Role
}

// profiles and secrets are keyed by the name that a job sees.
type (
	profiles map[string]profile
	secrets  map[string]protocol.Secret
)

type rule struct {
	repos, dirs, workspaces   globs
	own, readOnly             profiles
	pool, applyPool           protocol.Pool
	planSecrets, applySecrets secrets
}

type hookRule struct {
	repos              globs
	phase, description string // empty means any
	secrets            secrets
}

type globs []string

func (g globs) match(name string) bool {
	return slices.ContainsFunc(g, func(glob string) bool { return doublestar.MatchUnvalidated(glob, name) })
}

// For adds up the rules that match a project of the repository host/path. Where two
// set the same thing the later wins, but state_access never replaces a project's own profile.
func (c *Config) For(repoID string, project protocol.Project) Grant {
	sum := rule{own: profiles{}, readOnly: profiles{}, pool: protocol.DefaultPool, planSecrets: secrets{}, applySecrets: secrets{}}
	// A glob would take live/prod/../dev for a part of live/prod.
	if c != nil && fs.ValidPath(project.Dir) {
		repoID = strings.ToLower(repoID)
		for _, r := range c.rules {
			if r.dirs.match(project.Dir) && r.repos.match(repoID) && (r.workspaces == nil || r.workspaces.match(project.Workspace)) {
				sum.add(r)
			}
		}
	}
	return sum.grant()
}

func (r *rule) add(later rule) {
	r.pool, r.applyPool = cmp.Or(later.pool, r.pool), cmp.Or(later.applyPool, r.applyPool)
	maps.Copy(r.own, later.own)
	maps.Copy(r.readOnly, later.readOnly)
	for name, secret := range later.planSecrets {
		r.planSecrets[name] = secret
		if isInput(name) {
			delete(r.applySecrets, name) // an earlier rule's value would differ from the plan's
		}
	}
	maps.Copy(r.applySecrets, later.applySecrets)
}

func (r *rule) grant() Grant {
	all := profiles{}
	for name, p := range r.readOnly {
		p.apply = p.plan
		all[name] = p
	}
	maps.Copy(all, r.own)
	plan, apply := protocol.Access{Secrets: r.planSecrets.sorted()}, protocol.Access{Secrets: r.applySecrets.sorted()}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		p := all[name]
		plan.Profiles = append(plan.Profiles, protocol.Profile{Name: name, Region: p.region, Role: p.plan})
		apply.Profiles = append(apply.Profiles, protocol.Profile{Name: name, Region: p.region, Role: p.apply})
	}
	return Grant{Plan: Placement{r.pool, plan}, Apply: Placement{cmp.Or(r.applyPool, r.pool), apply}}
}

func (s secrets) sorted() []protocol.Secret {
	return slices.SortedFunc(maps.Values(s), func(a, b protocol.Secret) int { return cmp.Compare(a.Name, b.Name) })
}

// HookSecrets adds up the secrets of a hook. The phase is pre or post.
func (c *Config) HookSecrets(repoID, phase, description string) []protocol.Secret {
	if c == nil {
		return nil
	}
	sum := secrets{}
	for _, h := range c.hooks {
		if h.repos.match(strings.ToLower(repoID)) && cmp.Or(h.phase, phase) == phase && cmp.Or(h.description, description) == description {
			maps.Copy(sum, h.secrets)
		}
	}
	return sum.sorted()
}

// Pools returns the default pool and those that rules name, sorted.
func (c *Config) Pools() []protocol.Pool {
	pools := []protocol.Pool{protocol.DefaultPool}
	if c != nil {
		for _, r := range c.rules {
			pools = append(pools, cmp.Or(r.pool, protocol.DefaultPool), cmp.Or(r.applyPool, protocol.DefaultPool))
		}
	}
	slices.Sort(pools)
	return slices.Compact(pools)
}

// Sources is what workers need in order to serve the whole file.
type Sources struct {
	Vault, CredentialsFile bool
	Variables              []string // sorted
}

// Sources says where the credentials that rules grant come from.
func (c *Config) Sources() (s Sources) {
	if c == nil {
		return s
	}
	var granted []protocol.Secret
	for _, h := range c.hooks {
		granted = append(granted, h.secrets.sorted()...)
	}
	for _, r := range c.rules {
		grant := r.grant()
		granted = append(append(granted, grant.Plan.Access.Secrets...), grant.Apply.Access.Secrets...)
		for _, p := range slices.Concat(grant.Plan.Access.Profiles, grant.Apply.Access.Profiles) {
			s.Vault, s.CredentialsFile = s.Vault || p.Role.VaultPath != "", s.CredentialsFile || p.Role.FileProfile != ""
		}
	}
	for _, secret := range granted {
		if secret.WorkerEnv == "" {
			s.Vault = true
		} else {
			s.Variables = append(s.Variables, secret.WorkerEnv)
		}
	}
	slices.Sort(s.Variables)
	s.Variables = slices.Compact(s.Variables)
	return s
}
