package bundle

import "github.com/terraweft/weft/protocol"

// Unit is what the plan of a Terragrunt unit needs besides.
type Unit struct {
	// WorkDir is where Terraform ran, from the checkout's root.
	WorkDir string `json:"work_dir"`
	// Binary is the path of the program that ran there, if it was not the manifest's
	// Tool, and Title the first line of its answer to -version.
	Binary string `json:"binary,omitempty"`
	Title  string `json:"title,omitempty"`
	// Mocks has a sentence for each dependency whose mock_outputs the plan used.
	Mocks   []string  `json:"mocks,omitempty"`
	Outputs []Outputs `json:"outputs,omitempty"`
}

// Outputs identifies what a dependency gave to the plan.
type Outputs struct {
	Dir    string          `json:"dir"`
	SHA256 protocol.Digest `json:"sha256"`
}
