package launcher

import (
	"slices"
	"strings"
)

var (
	inheritedNames = []string{
		"PATH", "LANG", "LANGUAGE", "TZ", "CHECKPOINT_DISABLE",
		"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
		"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "REQUESTS_CA_BUNDLE",
	}
	inheritedPrefixes = []string{"LC_", "AWS_", "TF_VAR_", "TF_TOKEN_"}
)

// Inherit returns the few variables of the worker's environment that a job may
// see, and those named in also. Terraform's check for a newer release is off
// unless the worker says otherwise.
func Inherit(environ []string, also ...string) map[string]string {
	env := map[string]string{"CHECKPOINT_DISABLE": "1"}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		starts := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
		if slices.Contains(inheritedNames, name) || slices.Contains(also, name) || slices.ContainsFunc(inheritedPrefixes, starts) {
			env[name] = value
		}
	}
	return env
}
