package access

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
)

var (
	// bundleVariables each replace a program's roots, so the file that they name must hold the system's too.
	bundleVariables = []string{"SSL_CERT_FILE", "GIT_SSL_CAINFO", "AWS_CA_BUNDLE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}
	// systemBundles are those of Debian, Red Hat and Amazon Linux, SUSE, and Alpine and macOS.
	systemBundles = []string{
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
	}
)

// trust is zero without a company CA.
type trust struct {
	bundle    []byte
	transport http.RoundTripper
}

func (t *trust) load(caFile string) error {
	if caFile == "" {
		return nil
	}
	company, err := readText(caFile)
	if err != nil {
		return fmt.Errorf("--ca-file: %w", err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return fmt.Errorf("read the system's certificates: %w", err)
	}
	if !roots.AppendCertsFromPEM([]byte(company)) {
		return fmt.Errorf("--ca-file: %s has no PEM certificate; `openssl x509 -inform der` converts a binary one", caFile)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	t.transport, t.bundle = transport, []byte(company)
	for _, path := range presentBundles() {
		if text, err := readText(path); err == nil {
			t.bundle = append(t.bundle, text...)
		}
	}
	return nil
}

// presentBundles returns the files that the worker's programs trust already.
func presentBundles() []string {
	var paths []string
	if i := slices.IndexFunc(systemBundles, exists); i >= 0 && os.Getenv("SSL_CERT_FILE") == "" {
		paths = append(paths, systemBundles[i])
	}
	for _, name := range bundleVariables {
		paths = append(paths, os.Getenv(name))
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// TrustEnv writes the system's roots and the company's CA into one file in dir, and returns the
// variables that make git, Terraform and the AWS SDK use it. Without a company CA there are none.
// Prepare does this for a job; the worker's own git needs it too.
func (a *Access) TrustEnv(dir string) (map[string]string, error) {
	env := map[string]string{}
	if a.trust.bundle == nil {
		return env, nil
	}
	path := filepath.Join(dir, "ca-bundle.pem")
	for _, name := range bundleVariables {
		env[name] = path
	}
	return env, writePrivate(path, a.trust.bundle)
}
