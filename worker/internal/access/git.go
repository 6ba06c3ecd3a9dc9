package access

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"
)

// gitAccess is how a job's git logs in.
type gitAccess struct {
	forge           *url.URL // nil if git gets no token
	user, token     string
	key, knownHosts string
}

func (a *Access) loadSSH(config Config) (err error) {
	if config.SSHKeyFile == "" {
		if config.SSHKnownHosts != "" {
			a.notice("--ssh-known-hosts-file has no effect without --ssh-key-file")
		}
		return nil
	}
	if a.git.key, err = readText(config.SSHKeyFile); err != nil {
		return fmt.Errorf("--ssh-key-file: %w", err)
	}
	if _, err := ssh.ParseRawPrivateKey([]byte(a.git.key)); err != nil {
		return fmt.Errorf("--ssh-key-file: %s must be a private key without a passphrase: %w", config.SSHKeyFile, err)
	}
	if config.SSHKnownHosts == "" {
		a.notice("--ssh-known-hosts-file is not set, so jobs reach only the hosts in /etc/ssh/ssh_known_hosts over SSH")
		return nil
	}
	if a.git.knownHosts, err = readText(config.SSHKnownHosts); err != nil {
		return fmt.Errorf("--ssh-known-hosts-file: %w", err)
	}
	return nil
}

// keyBody is the key without the lines that all keys share.
func (g gitAccess) keyBody() string {
	_, body, _ := strings.Cut(g.key, "-----\n")
	body, _, _ = strings.Cut(body, "\n-----END")
	return body
}

func (g gitAccess) prepare(home string, env map[string]string) error {
	env["GIT_TERMINAL_PROMPT"] = "0"
	return errors.Join(g.prepareHTTPS(home), g.prepareSSH(home, env))
}

func (g gitAccess) prepareHTTPS(home string) error {
	if g.forge == nil {
		return nil
	}
	origin := url.URL{Scheme: g.forge.Scheme, Host: g.forge.Host}
	if origin.Scheme == "https" {
		origin.Host = strings.TrimSuffix(origin.Host, ":443")
	}
	// The empty helper drops the system's own, which might keep the token.
	config := fmt.Appendf(nil, "[credential %q]\n\thelper =\n\thelper = store\n", origin.String())
	if g.key == "" {
		// Over SSH, a repository's path lacks the prefix under which the forge may sit.
		config = fmt.Appendf(config, "[url %q]\n", origin.JoinPath(g.forge.Path, "/").String())
		for _, form := range []string{"ssh://git@%s/", "ssh://git@%s:22/", "git@%s:"} {
			config = fmt.Appendf(config, "\tinsteadOf = %q\n", fmt.Sprintf(form, g.forge.Hostname()))
		}
	}
	origin.User = url.UserPassword(g.user, g.token)
	return errors.Join(
		writePrivate(filepath.Join(home, ".gitconfig"), config),
		writePrivate(filepath.Join(home, ".git-credentials"), []byte(origin.String()+"\n")))
}

// These name every file, because ssh looks for them in the account's home and not in $HOME.
const (
	sshCommand = `ssh -F "$HOME/.ssh/config"`
	sshConfig  = `IdentityFile "%[1]s/key"
UserKnownHostsFile "%[1]s/known_hosts"
IdentitiesOnly yes
IdentityAgent none
StrictHostKeyChecking yes
BatchMode yes
`
)

func (g gitAccess) prepareSSH(home string, env map[string]string) error {
	if g.key == "" {
		return nil
	}
	env["GIT_SSH_COMMAND"] = sshCommand
	dir := filepath.Join(home, ".ssh")
	return errors.Join(
		writePrivate(filepath.Join(dir, "config"), fmt.Appendf(nil, sshConfig, strings.NewReplacer("%", "%%", `"`, `\"`).Replace(dir))),
		writePrivate(filepath.Join(dir, "key"), []byte(g.key)),
		writePrivate(filepath.Join(dir, "known_hosts"), []byte(g.knownHosts)))
}
