package credentials

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/terraweft/weft/protocol"
)

// rivals are the variables that an SDK would prefer to a profile, or fall back on.
var rivals = []string{
	"AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY", "AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY", "AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN",
	"AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE",
	"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI",
	"AWS_CONTAINER_AUTHORIZATION_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
}

// configure writes the files where code that names ~/.aws finds them too. They hold no secret.
func (s *Session) configure(env map[string]string) error {
	for _, secret := range s.job.Spec.Access.Secrets {
		if slices.Contains(rivals, secret.Name) {
			return fmt.Errorf("the secret %s would take the place of the project's AWS profiles: remove one or the other from the roles file", secret.Name)
		}
	}
	text, err := s.configText(cmp.Or(env["AWS_REGION"], env["AWS_DEFAULT_REGION"]))
	if err != nil {
		return err
	}
	for _, name := range rivals {
		delete(env, name)
	}
	if slices.ContainsFunc(s.job.Spec.Access.Profiles, func(p protocol.Profile) bool { return p.Region != "" }) {
		delete(env, "AWS_REGION") // these would beat it
		delete(env, "AWS_DEFAULT_REGION")
	}
	dir := filepath.Join(s.job.Home, ".aws")
	config, shared := filepath.Join(dir, "config"), filepath.Join(dir, "credentials")
	env["AWS_CONFIG_FILE"], env["AWS_SHARED_CREDENTIALS_FILE"] = config, shared
	env["AWS_EC2_METADATA_DISABLED"] = "true"
	env["AWS_SDK_LOAD_CONFIG"] = "1" // older SDKs read no config file without it
	return errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(config, []byte(text), 0o600), os.WriteFile(shared, nil, 0o600))
}

func (s *Session) configText(workersRegion string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	var text strings.Builder
	for _, p := range s.job.Spec.Access.Profiles {
		region := cmp.Or(p.Region, workersRegion)
		if !isWord(p.Name) || region != "" && !isWord(region) {
			return "", fmt.Errorf("the profile %q or its region has a character other than letters, digits and %s", p.Name, wordMarks)
		}
		section := "profile " + p.Name
		if p.Name == "default" {
			section = p.Name
		}
		fmt.Fprintf(&text, "[%s]\ncredential_process = %s %s %s %s\n", section, quote(self), helperCommand, quote(s.socket()), p.Name)
		if region != "" {
			fmt.Fprintf(&text, "region = %s\n", region)
		}
	}
	return text.String(), nil
}

// wordMarks mean nothing to a shell or in an AWS config file.
const wordMarks = "_-+=,.@:/%"

func isWord(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune(wordMarks, c)
	})
}

// quote leaves a plain path alone, since older SDKs misread a value that starts with a quote.
func quote(path string) string {
	if isWord(path) {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}

// Explain adds to a job's error if that is an SDK's complaint of a profile that the job was not granted.
func Explain(err error, spec protocol.Spec) error {
	if err == nil {
		return nil
	}
	has := func(name string) bool {
		return slices.ContainsFunc(spec.Access.Profiles, func(p protocol.Profile) bool { return p.Name == name })
	}
	text := strings.Join(strings.Fields(strings.ReplaceAll(err.Error(), "│", "")), " ") // Terraform wraps and frames its errors
	// The words of the SDK for Go, and of the AWS CLI.
	named := regexp.MustCompile(`failed to get shared config profile, ([^\s"]{1,100})|The config profile \(([^)]{1,100})\) could not be found`)
	for _, match := range named.FindAllStringSubmatch(text, -1) {
		if name := match[1] + match[2]; !has(name) {
			return fmt.Errorf("%w\n\n%s", err, lacksProfile(name, spec))
		}
	}
	if !has("default") && regexp.MustCompile(`(?i)no valid credential sources|NoCredentialProviders|Unable to locate credentials`).MatchString(text) {
		return fmt.Errorf("%w\n\nCode that names no profile uses \"default\". %s", err, lacksProfile("default", spec))
	}
	return err
}

func lacksProfile(name string, spec protocol.Spec) string {
	var names []string
	for _, p := range spec.Access.Profiles {
		names = append(names, p.Name)
	}
	return fmt.Sprintf("This job was not granted the AWS profile %q. Its profiles are: %s. "+
		"Profiles are granted by folder in the server's roles file: use one of these, or ask Weft's operators to add it for %s.",
		name, cmp.Or(strings.Join(names, ", "), "none"), spec.Project.Dir)
}
