package roles

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/terraweft/weft/protocol"
)

// The file as it is written.
type (
	fileKeys struct {
		Version  text                 `yaml:"version"`
		Region   text                 `yaml:"region"`
		Repos    entry[texts]         `yaml:"repos"`
		Profiles mapping[profileKeys] `yaml:"profiles"`
		Rules    list[ruleKeys]       `yaml:"rules"`
		Hooks    list[hookKeys]       `yaml:"hooks"`
	}
	profileKeys struct {
		Region text            `yaml:"region"`
		Plan   entry[roleKeys] `yaml:"plan"`
		Apply  entry[roleKeys] `yaml:"apply"`
		Role   entry[roleKeys] `yaml:"role"`
	}
	roleKeys struct {
		Vault       text        `yaml:"vault"`
		ARN         text        `yaml:"arn"`
		File        text        `yaml:"file"`
		ExternalID  text        `yaml:"external_id"`
		SessionTags entry[bool] `yaml:"session_tags"`
	}
	ruleKeys struct {
		Repos        entry[texts]        `yaml:"repos"`
		Dirs         entry[texts]        `yaml:"dirs"`
		Workspaces   entry[texts]        `yaml:"workspaces"`
		Profiles     entry[texts]        `yaml:"profiles"`
		StateAccess  entry[texts]        `yaml:"state_access"`
		Pool         text                `yaml:"pool"`
		ApplyPool    text                `yaml:"apply_pool"`
		Secrets      mapping[secretKeys] `yaml:"secrets"`
		PlanSecrets  mapping[secretKeys] `yaml:"plan_secrets"`
		ApplySecrets mapping[secretKeys] `yaml:"apply_secrets"`
	}
	hookKeys struct {
		Repos       entry[texts]        `yaml:"repos"`
		Phase       text                `yaml:"phase"`
		Description text                `yaml:"description"`
		Secrets     mapping[secretKeys] `yaml:"secrets"`
	}
	secretKeys struct {
		Vault text `yaml:"vault"`
		Field text `yaml:"field"`
		Env   text `yaml:"env"`
	}
)

// parser holds what the top of the file says for the entries below it.
type parser struct {
	*reader
	region   string
	repos    globs
	profiles map[string]profile
	names    []string // of the valid profiles, sorted
	planOnly map[string]bool
}

// Parse reads a roles file. The name is for messages. The error is repoconfig.Problems.
func Parse(name string, data []byte) (*Config, error) {
	p := &parser{reader: &reader{file: name}, profiles: map[string]profile{}, planOnly: map[string]bool{}}
	top, _ := p.decode(data)
	file, _ := open(p.reader, top, "the roles file")
	p.checked(file.Version, "version", versionFault)
	p.region, p.repos = p.checked(file.Region, "region", regionFault), p.repoGlobs(file.Repos)

	defined, _ := open(p.reader, file.Profiles, "profiles")
	for _, name := range slices.Sorted(maps.Keys(defined)) {
		if p.checked(text{value: name, line: defined[name].line}, "profile", profileFault) != "" {
			p.profiles[name], p.names = p.profile(name, defined[name]), append(p.names, name)
		}
	}
	config := &Config{}
	rules, _ := open(p.reader, file.Rules, "rules")
	for _, e := range rules {
		config.rules = append(config.rules, p.rule(e))
	}
	hooks, _ := open(p.reader, file.Hooks, "hooks")
	for _, e := range hooks {
		config.hooks = append(config.hooks, p.hook(e))
	}
	if err := p.err(); err != nil {
		return nil, err
	}
	return config, nil
}

func (p *parser) profile(name string, e entry[profileKeys]) profile {
	keys, ok := open(p.reader, e, "a profile")
	region := cmp.Or(p.checked(keys.Region, "region", regionFault), p.region)
	switch {
	case keys.Role.isSet():
		if keys.Plan.isSet() || keys.Apply.isSet() {
			p.refuse(e.line, "profile %q has role, which is for both phases, and also plan or apply; keep one form", name)
		}
		role := p.role(keys.Role)
		return profile{region, role, role}
	case ok && !keys.Plan.isSet():
		p.refuse(e.line, "profile %q needs plan and apply, or one role for both", name)
	}
	p.planOnly[name] = keys.Plan.isSet() && !keys.Apply.isSet()
	return profile{region, p.role(keys.Plan), p.role(keys.Apply)}
}

func (p *parser) role(e entry[roleKeys]) protocol.Role {
	keys, ok := open(p.reader, e, "a role")
	vault, arn, file := keys.Vault.isSet(), keys.ARN.isSet(), keys.File.isSet()
	switch {
	case !ok:
	case !vault && !arn && !file:
		p.refuse(e.line, "a role needs vault, arn or file")
	case file && (vault || arn):
		p.refuse(e.line, "a role from the credentials file is used as it is; remove file, or else vault and arn")
	case (vault || file) && (keys.ExternalID.isSet() || keys.SessionTags.isSet()):
		p.refuse(e.line, "external_id and session_tags are for a role that the worker assumes itself; with vault or file, set them in Vault")
	}
	tags, tagsSet := open(p.reader, keys.SessionTags, "session_tags")
	return protocol.Role{
		VaultPath: p.checked(keys.Vault, "vault", vaultPathFault), FileProfile: p.checked(keys.File, "file", profileFault),
		ARN: p.checked(keys.ARN, "arn", arnFault), ExternalID: p.checked(keys.ExternalID, "external_id", externalIDFault),
		NoTags: tagsSet && !tags,
	}
}

func (p *parser) rule(e entry[ruleKeys]) rule {
	keys, ok := open(p.reader, e, "a rule")
	if !ok {
		return rule{}
	}
	if !keys.Dirs.isSet() {
		p.refuse(e.line, `a rule needs dirs; write "**" for every folder`)
	}
	r := rule{
		repos: p.reposOf(keys.Repos, e.line), dirs: p.globs(keys.Dirs, "dirs", dirFault, path.Clean),
		workspaces: p.globs(keys.Workspaces, "workspaces", globFault, strings.Clone),
		own:        p.granted(keys.Profiles, "profiles", true), readOnly: p.granted(keys.StateAccess, "state_access", false),
		pool: protocol.Pool(p.checked(keys.Pool, "pool", poolFault)), applyPool: protocol.Pool(p.checked(keys.ApplyPool, "apply_pool", poolFault)),
		planSecrets: p.secrets(keys.PlanSecrets, "plan_secrets"), applySecrets: p.secrets(keys.ApplySecrets, "apply_secrets"),
	}
	for name := range r.applySecrets {
		if isInput(name) {
			p.refuse(keys.ApplySecrets.value[name].line, "%s cannot be set for the apply alone or differ by phase, since its value is frozen into the plan; "+
				"put it under secrets, or use a variable that the provider reads itself", name)
		}
	}
	for name, secret := range p.secrets(keys.Secrets, "secrets") {
		if r.planSecrets[name].Name != "" || r.applySecrets[name].Name != "" {
			p.refuse(keys.Secrets.value[name].line, "%s is under secrets, which is for both phases, and under one phase's too; keep one", name)
		}
		r.planSecrets[name], r.applySecrets[name] = secret, secret
	}
	return r
}

func (p *parser) hook(e entry[hookKeys]) hookRule {
	keys, ok := open(p.reader, e, "an entry of hooks")
	if !ok {
		return hookRule{}
	}
	if !keys.Secrets.isSet() {
		p.refuse(e.line, "an entry of hooks needs secrets")
	}
	// Any text may describe a hook, as in repos.yaml.
	description, ok := open(p.reader, keys.Description, "description")
	if ok && description == "" {
		p.refuse(keys.Description.line, "description is empty; remove it to match every hook")
	}
	return hookRule{
		repos: p.reposOf(keys.Repos, e.line), phase: strings.ToLower(p.checked(keys.Phase, "phase", phaseFault)),
		description: description, secrets: p.secrets(keys.Secrets, "secrets"),
	}
}

// globs returns nil only if the key is absent.
func (p *parser) globs(e entry[texts], key string, fault, spell func(string) string) globs {
	items, ok := open(p.reader, e, key)
	if !e.isSet() {
		return nil
	} else if ok && len(items) == 0 {
		p.refuse(e.line, "%s is empty, so it matches nothing; fill it in or remove it", key)
	}
	found := globs{}
	for _, item := range items {
		found = append(found, spell(p.checked(item, key, fault)))
	}
	return found
}

func (p *parser) repoGlobs(e entry[texts]) globs {
	return p.globs(e, "repos", repoFault, strings.ToLower)
}

func (p *parser) reposOf(e entry[texts], line int) globs {
	if e.isSet() {
		return p.repoGlobs(e)
	}
	if p.repos == nil {
		p.refuse(line, "this needs repos, here or at the top of the file, such as gitlab.example.com/platform/infra")
	}
	return p.repos
}

// granted reads items of the form "prod" and "prod as default".
func (p *parser) granted(e entry[texts], key string, applies bool) profiles {
	found := profiles{}
	items, _ := open(p.reader, e, key)
	for _, item := range items {
		words := strings.Fields(p.checked(item, "an item of "+key, grantFault))
		if len(words) == 0 {
			continue
		}
		name, as := words[0], words[len(words)-1]
		granted, defined := p.profiles[name]
		switch _, twice := found[as]; {
		case !defined:
			p.refuse(item.line, "profile %q is not defined%s", name, p.hint(name, p.names))
		case applies && p.planOnly[name]:
			p.refuse(item.line, "profile %q has no apply role; give it one, or list it under state_access", name)
		case twice:
			p.refuse(item.line, "%s gives the name %q twice; keep one", key, as)
		}
		found[as] = granted
	}
	return found
}

func (p *parser) secrets(e mapping[secretKeys], key string) secrets {
	found := secrets{}
	written, _ := open(p.reader, e, key)
	for _, name := range slices.Sorted(maps.Keys(written)) {
		source := written[name]
		keys, ok := open(p.reader, source, "a secret")
		if vault := keys.Vault.isSet(); ok && (vault == keys.Env.isSet() || vault != keys.Field.isSet()) {
			p.refuse(source.line, "secret %.80q needs either vault and field, or env", name)
		}
		secret := protocol.Secret{
			Name:      p.checked(text{value: name, line: source.line}, "secret", secretFault),
			VaultPath: p.checked(keys.Vault, "vault", vaultPathFault), VaultField: p.checked(keys.Field, "field", textFault),
			WorkerEnv: p.checked(keys.Env, "env", workerVariableFault),
		}
		if secret.Name != "" {
			found[name] = secret
		}
	}
	return found
}
