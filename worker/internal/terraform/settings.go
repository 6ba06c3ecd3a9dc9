package terraform

import "fmt"

// Settings returns a CLI configuration by which providers come from one
// unpacked filesystem mirror, and from nowhere else.
func Settings(mirror string) []byte {
	// The file is HCL 1, whose strings are Go's.
	return fmt.Appendf(nil, "provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", mirror)
}
