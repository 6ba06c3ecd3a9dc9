package protocol

// Access is what the server's config lets one job reach. It says where
// credentials come from and never holds one: the worker fetches them.
type Access struct {
	Profiles []Profile `json:"profiles,omitempty"`
	Secrets  []Secret  `json:"secrets,omitempty"`
}

// Profile is an AWS profile as Terraform code names it, with the role of this job's phase.
type Profile struct {
	Name   string `json:"name"` // "default" serves code that names none
	Region string `json:"region,omitempty"`
	Role   Role   `json:"role"`
}

// Role says where a profile's credentials come from: Vault if VaultPath is set,
// else the worker's credentials file if FileProfile is, else STS.
type Role struct {
	VaultPath   string `json:"vault_path,omitempty"` // as in aws/sts/prod-plan
	FileProfile string `json:"file_profile,omitempty"`
	ARN         string `json:"arn,omitempty"` // with Vault, it picks one of that role's ARNs
	ExternalID  string `json:"external_id,omitempty"`
	// NoTags leaves out the session's tags and source identity, for a role whose trust policy does not allow them.
	NoTags bool `json:"no_tags,omitempty"`
}

// Secret is a variable whose value comes from Vault KV or from a variable of the worker.
type Secret struct {
	Name       string `json:"name"`
	VaultPath  string `json:"vault_path,omitempty"` // as the vault kv command takes it
	VaultField string `json:"vault_field,omitempty"`
	WorkerEnv  string `json:"worker_env,omitempty"`
}
