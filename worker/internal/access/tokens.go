package access

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/idna"
)

const (
	tokenPrefix   = "TF_TOKEN_"
	helperTimeout = time.Minute
)

// canonical spells a host in lower-case ASCII, without the default port.
func canonical(host string) string {
	ascii, _ := idna.ToASCII(strings.ToLower(strings.TrimSpace(host))) // what it cannot convert stays, and matches nothing
	return strings.TrimSuffix(ascii, ":443")
}

// TokenVariable names the variable from which Terraform takes a host's token. A host with a port has none.
func TokenVariable(host string) (name string, ok bool) {
	host = canonical(host)
	return tokenPrefix + strings.NewReplacer(".", "_", "-", "__").Replace(host), !strings.Contains(host, ":")
}

// variableTokens yields the hosts and tokens in the worker's environment, under any spelling that Terraform accepts.
func variableTokens(yield func(host, token string) bool) {
	for _, variable := range os.Environ() {
		name, token, _ := strings.Cut(variable, "=")
		spelled, ok := strings.CutPrefix(name, tokenPrefix)
		if ok && !yield(canonical(strings.NewReplacer("__", "-", "_", ".").Replace(spelled)), strings.TrimSpace(token)) {
			return
		}
	}
}

func variableToken(host string) string {
	for named, token := range variableTokens {
		if named == host {
			return token
		}
	}
	return ""
}

// Token returns what a job's Terraform would send to a registry or mirror. It is empty if there is none.
func (a *Access) Token(ctx context.Context, host string) (string, error) {
	host = canonical(host)
	if token := cmp.Or(variableToken(host), a.cli.tokens[host]); token != "" || a.cli.helper == nil {
		return token, nil
	}
	return a.cli.helper.token(ctx, host)
}

// helper is a program that Terraform asks for tokens.
type helper struct {
	name, path string
	args       []string
}

const helperPrefix = "terraform-credentials-"

var pluginsDir = filepath.Join(".terraform.d", "plugins")

// findHelper looks where Terraform does.
func findHelper(name string, args []string) (*helper, error) {
	home, _ := os.UserHomeDir() // without one, nothing is found
	plugins := filepath.Join(home, pluginsDir)
	for _, dir := range []string{plugins, filepath.Join(plugins, runtime.GOOS+"_"+runtime.GOARCH)} {
		entries, _ := os.ReadDir(dir)
		for _, entry := range slices.Backward(entries) {
			if bare, _, _ := strings.Cut(entry.Name(), "_v"); bare == helperPrefix+name {
				return &helper{name, filepath.Join(dir, entry.Name()), args}, nil
			}
		}
	}
	return nil, fmt.Errorf("%s is not in %s: install it there, or remove the block", helperPrefix+name, plugins)
}

// install links the program into a job's HOME, since Terraform looks nowhere else.
func (h *helper) install(home string) error {
	if h == nil {
		return nil
	}
	link := filepath.Join(home, pluginsDir, helperPrefix+h.name)
	return errors.Join(os.MkdirAll(filepath.Dir(link), 0o700), os.RemoveAll(link), os.Symlink(h.path, link))
}

func (h *helper) token(ctx context.Context, host string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, helperTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, h.path, slices.Concat(h.args, []string{"get", host})...)
	cmd.WaitDelay = time.Second
	var answer struct{ Token string }
	output, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(output, &answer)
	}
	if err != nil {
		return "", fmt.Errorf("ask %s for the token of %s: %w; run it on the worker to see why", h.path, host, err)
	}
	return answer.Token, nil
}
