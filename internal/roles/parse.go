package roles

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/terraweft/weft/internal/yamlfile"
	"github.com/terraweft/weft/protocol"
)

// parser holds what the top of the file says for the entries below it.
type parser struct {
	*yamlfile.Reader
	region   string
	repos    globs
	profiles map[string]profile
	names    []string // of the valid profiles, sorted
	planOnly map[string]bool
}

// Parse reads a roles file. The name is for messages. The error is yamlfile.Problems.
func Parse(name string, data []byte) (*Config, error) {
	p := &parser{Reader: yamlfile.NewReader(name, limits), profiles: map[string]profile{}, planOnly: map[string]bool{}}
	file, _ := p.object(p.top(data), "the roles file", "version", "region", "repos", "profiles", "rules", "hooks")
	p.checked(file["version"], versionFault)
	p.region, p.repos = p.checked(file["region"], regionFault), p.repoGlobs(file["repos"])

	for _, e := range p.Pairs(file["profiles"]) {
		if p.passes(e.At, "profile", e.Key, profileFault) {
			p.profiles[e.Key] = p.profile(e.Key, e)
		}
	}
	p.names = slices.Sorted(maps.Keys(p.profiles))
	config := &Config{}
	for _, e := range p.list(file["rules"]) {
		config.rules = append(config.rules, p.rule(e))
	}
	for _, e := range p.list(file["hooks"]) {
		config.hooks = append(config.hooks, p.hook(e))
	}
	if err := p.Err(); err != nil {
		return nil, err
	}
	return config, nil
}

func (p *parser) profile(name string, e field) profile {
	keys, ok := p.object(e, "a profile", "region", "plan", "apply", "role")
	region := cmp.Or(p.checked(keys["region"], regionFault), p.region)
	switch {
	case keys["role"].IsSet():
		if keys["plan"].IsSet() || keys["apply"].IsSet() {
			p.Refuse(e.At, "profile %q has role, which is for both phases, and also plan or apply; keep one form", name)
		}
		role := p.role(keys["role"])
		return profile{region, role, role}
	case ok && !keys["plan"].IsSet():
		p.Refuse(e.At, "profile %q needs plan and apply, or one role for both", name)
	}
	p.planOnly[name] = keys["plan"].IsSet() && !keys["apply"].IsSet()
	return profile{region, p.role(keys["plan"]), p.role(keys["apply"])}
}

func (p *parser) role(e field) protocol.Role {
	keys, ok := p.object(e, "a role", "vault", "arn", "file", "external_id", "session_tags")
	vault, arn, file := keys["vault"].IsSet(), keys["arn"].IsSet(), keys["file"].IsSet()
	switch {
	case !ok:
	case !vault && !arn && !file:
		p.Refuse(e.At, "a role needs vault, arn or file")
	case file && (vault || arn):
		p.Refuse(e.At, "a role from the credentials file is used as it is; remove file, or else vault and arn")
	case (vault || file) && (keys["external_id"].IsSet() || keys["session_tags"].IsSet()):
		p.Refuse(e.At, "external_id and session_tags are for a role that the worker assumes itself; with vault or file, set them in Vault")
	}
	tags := true
	if f := keys["session_tags"]; f.IsSet() && f.Node.Decode(&tags) != nil {
		p.Refuse(f.At, "session_tags must be true or false")
	}
	return protocol.Role{
		VaultPath: p.checked(keys["vault"], vaultPathFault), FileProfile: p.checked(keys["file"], profileFault),
		ARN: p.checked(keys["arn"], arnFault), ExternalID: p.checked(keys["external_id"], externalIDFault),
		NoTags: !tags,
	}
}

func (p *parser) rule(e field) rule {
	keys, ok := p.object(e, "a rule",
		"repos", "dirs", "workspaces", "profiles", "state_access", "pool", "apply_pool", "secrets", "plan_secrets", "apply_secrets")
	if !ok {
		return rule{}
	}
	if !keys["dirs"].IsSet() {
		p.Refuse(e.At, `a rule needs dirs; write "**" for every folder`)
	}
	r := rule{
		repos: p.reposOf(keys["repos"], e.At), dirs: p.globs(keys["dirs"], dirFault, path.Clean),
		workspaces: p.globs(keys["workspaces"], globFault, strings.Clone),
		own:        p.granted(keys["profiles"], true), readOnly: p.granted(keys["state_access"], false),
		pool: protocol.Pool(p.checked(keys["pool"], poolFault)), applyPool: protocol.Pool(p.checked(keys["apply_pool"], poolFault)),
		planSecrets: p.secrets(keys["plan_secrets"]), applySecrets: p.secrets(keys["apply_secrets"]),
	}
	for _, e := range p.Pairs(keys["apply_secrets"]) {
		if isInput(e.Key) {
			p.Refuse(e.At, "%s cannot be set for the apply alone or differ by phase, since its value is frozen into the plan; "+
				"put it under secrets, or use a variable that the provider reads itself", e.Key)
		}
	}
	both := p.secrets(keys["secrets"])
	for _, e := range p.Pairs(keys["secrets"]) {
		name, secret := e.Key, both[e.Key]
		if r.planSecrets[name].Name != "" || r.applySecrets[name].Name != "" {
			p.Refuse(e.At, "%s is under secrets, which is for both phases, and under one phase's too; keep one", name)
		}
		r.planSecrets[name], r.applySecrets[name] = secret, secret
	}
	return r
}

func (p *parser) hook(e field) hookRule {
	keys, ok := p.object(e, "an entry of hooks", "repos", "phase", "description", "secrets")
	if !ok {
		return hookRule{}
	}
	if !keys["secrets"].IsSet() {
		p.Refuse(e.At, "an entry of hooks needs secrets")
	}
	// Any text may describe a hook, as in repos.yaml.
	var description string
	if f := keys["description"]; f.IsSet() {
		if description, ok = p.Scalar(f); ok && description == "" {
			p.Refuse(f.At, "description is empty; remove it to match every hook")
		}
	}
	return hookRule{
		repos: p.reposOf(keys["repos"], e.At), phase: strings.ToLower(p.checked(keys["phase"], phaseFault)),
		description: description, secrets: p.secrets(keys["secrets"]),
	}
}

// globs returns nil only if the key is absent.
func (p *parser) globs(e field, fault, spell func(string) string) globs {
	if !e.IsSet() {
		return nil
	} else if e.Is(yaml.SequenceNode) && len(e.Node.Content) == 0 {
		p.Refuse(e.At, "%s is empty, so it matches nothing; fill it in or remove it", e.Key)
	}
	found := globs{}
	for _, item := range p.texts(e) {
		found = append(found, spell(p.checked(item, fault)))
	}
	return found
}

func (p *parser) repoGlobs(e field) globs {
	return p.globs(e, repoFault, strings.ToLower)
}

func (p *parser) reposOf(e field, at yamlfile.Position) globs {
	if e.IsSet() {
		return p.repoGlobs(e)
	}
	if p.repos == nil {
		p.Refuse(at, "this needs repos, here or at the top of the file, such as gitlab.example.com/platform/infra")
	}
	return p.repos
}

// granted reads items of the form "prod" and "prod as default".
func (p *parser) granted(e field, applies bool) profiles {
	found := profiles{}
	for _, item := range p.texts(e) {
		words := strings.Fields(p.checked(item, grantFault))
		if len(words) == 0 {
			continue
		}
		name, as := words[0], words[len(words)-1]
		granted, defined := p.profiles[name]
		switch _, twice := found[as]; {
		case !defined:
			p.Refuse(item.At, "profile %q is not defined%s", name, p.Hint(name, p.names))
		case applies && p.planOnly[name]:
			p.Refuse(item.At, "profile %q has no apply role; give it one, or list it under state_access", name)
		case twice:
			p.Refuse(item.At, "%s gives the name %q twice; keep one", e.Key, as)
		}
		found[as] = granted
	}
	return found
}

func (p *parser) secrets(e field) secrets {
	found := secrets{}
	for _, source := range p.Pairs(e) {
		name := source.Key
		keys, ok := p.object(source, "a secret", "vault", "field", "env")
		if vault := keys["vault"].IsSet(); ok && (vault == keys["env"].IsSet() || vault != keys["field"].IsSet()) {
			p.Refuse(source.At, "secret %.80q needs either vault and field, or env", name)
		}
		secret := protocol.Secret{
			Name:      name,
			VaultPath: p.checked(keys["vault"], vaultPathFault), VaultField: p.checked(keys["field"], textFault),
			WorkerEnv: p.checked(keys["env"], workerVariableFault),
		}
		if p.passes(source.At, "secret", name, secretFault) {
			found[name] = secret
		}
	}
	return found
}
