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
		// These say where AWS is, and never who the worker is.
		"AWS_REGION", "AWS_DEFAULT_REGION", "AWS_CA_BUNDLE", "AWS_STS_REGIONAL_ENDPOINTS", "AWS_USE_FIPS_ENDPOINT",
		"AWS_USE_DUALSTACK_ENDPOINT", "AWS_EC2_METADATA_DISABLED", "AWS_MAX_ATTEMPTS", "AWS_RETRY_MODE",
	}
	inheritedPrefixes = []string{"LC_", "AWS_ENDPOINT_URL", "TF_TOKEN_"}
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

// Withheld names the worker's AWS_ and TF_VAR_ variables that have a value which jobs do not get.
func Withheld(environ []string, also ...string) (names []string) {
	passed := Inherit(environ, also...)
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if passed[name] != value && (strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "TF_VAR_")) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
