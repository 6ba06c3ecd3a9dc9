package access

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl" // the first HCL, in which Terraform still reads this one file
	"github.com/hashicorp/hcl/hcl/ast"
	"golang.org/x/net/idna"
)

// Source is one method of a provider_installation block. With neither Path nor URL, it is each provider's own registry.
type Source struct {
	Path string `hcl:"path"`
	URL  string `hcl:"url"`
	// Include and Exclude are patterns such as example.com/*/*. No Include means every provider.
	Include []string `hcl:"include"`
	Exclude []string `hcl:"exclude"`
}

// cliConfig is what carries over from the operator's Terraform CLI configuration.
type cliConfig struct {
	tokens   map[string]string            // by canonical host
	services map[string]map[string]string // by host, then by service
	helper   *helper
	sources  []Source
}

// Sources returns the operator's provider_installation methods, in order.
func (a *Access) Sources() []Source { return a.cli.sources }

func (a *Access) loadCLIConfig(path string) error {
	a.cli = cliConfig{tokens: map[string]string{}, services: map[string]map[string]string{}}
	paths := []string{path}
	if path == "" {
		paths = a.usualFiles()
	}
	var problems error
	for _, path := range paths {
		if err := a.mergeFile(path); err != nil {
			problems = errors.Join(problems, fmt.Errorf("the Terraform CLI configuration %s: %w", path, err))
		}
	}
	return problems
}

// usualFiles returns those that exist. A later one overrides an earlier one.
func (a *Access) usualFiles() []string {
	var main, logins []string
	if home, err := os.UserHomeDir(); err == nil {
		main = []string{filepath.Join(home, ".terraformrc"), filepath.Join(home, ".tofurc")}
		logins = []string{filepath.Join(home, ".terraform.d", "credentials.tfrc.json")}
	}
	if named := os.Getenv("TF_CLI_CONFIG_FILE"); named != "" {
		if main = []string{named}; !exists(named) {
			a.notice("TF_CLI_CONFIG_FILE has no effect: %s does not exist", named)
		}
	}
	missing := func(path string) bool { return !exists(path) }
	main = slices.DeleteFunc(main, missing)
	return append(slices.DeleteFunc(logins, missing), main[:min(1, len(main))]...)
}

func (a *Access) mergeFile(path string) error {
	text, err := readText(path)
	if err != nil {
		return err
	}
	file, err := hcl.Parse(text)
	if err != nil {
		return err
	}
	for _, item := range children(file.Node) {
		switch key := keyOf(item); key {
		case "credentials", "host", "credentials_helper":
			for _, block := range inside(item) {
				if err := a.mergeBlock(key, keyOf(block), block.Val); err != nil {
					return fmt.Errorf("%s %q: %w", key, keyOf(block), err)
				}
			}
		case "provider_installation":
			for _, method := range inside(item) {
				if err := a.mergeMethod(path, method); err != nil {
					return fmt.Errorf("%s: %s: %w", key, keyOf(method), err)
				}
			}
		case "plugin_cache_dir", "plugin_cache_may_break_dependency_lock_file":
			a.notice("%s in %s has no effect: jobs link to the worker's own provider store", key, path)
		case "disable_checkpoint", "disable_checkpoint_signature": // jobs have CHECKPOINT_DISABLE
		default:
			a.notice("%s in %s has no effect on jobs", key, path)
		}
	}
	return nil
}

func (a *Access) mergeBlock(kind, label string, body ast.Node) error {
	var block struct {
		Token    string            `hcl:"token"`
		Services map[string]string `hcl:"services"`
		Args     []string          `hcl:"args"`
	}
	err := hcl.DecodeObject(&block, body)
	switch {
	case err != nil:
	case kind == "credentials_helper":
		a.cli.helper, err = findHelper(label, block.Args)
	case kind == "host":
		a.cli.services[canonical(label)] = block.Services
	case block.Token == "":
		err = errors.New("it has no token")
	default:
		a.cli.tokens[canonical(label)] = strings.TrimSpace(block.Token)
	}
	return err
}

func (a *Access) mergeMethod(path string, method *ast.ObjectItem) error {
	kind := keyOf(method)
	if !slices.Contains([]string{"direct", "filesystem_mirror", "network_mirror"}, kind) {
		a.notice("%s in %s has no effect on jobs", kind, path)
		return nil
	}
	var source Source
	if err := hcl.DecodeObject(&source, method.Val); err != nil {
		return err
	}
	if source.kind() != kind {
		return errors.New("a filesystem_mirror needs a path, a network_mirror a url, and direct neither")
	}
	if source.Path != "" {
		var err error
		if source.Path, err = filepath.Abs(source.Path); err != nil {
			return err
		}
	}
	a.cli.sources = append(a.cli.sources, source)
	return nil
}

func (s Source) kind() string {
	switch {
	case s.Path != "":
		return "filesystem_mirror"
	case s.URL != "":
		return "network_mirror"
	}
	return "direct"
}

func keyOf(item *ast.ObjectItem) string { return fmt.Sprint(item.Keys[0].Token.Value()) }

// inside returns the items under an item's first key, whether they are written as labels or nested.
func inside(item *ast.ObjectItem) []*ast.ObjectItem {
	if len(item.Keys) > 1 {
		return []*ast.ObjectItem{{Keys: item.Keys[1:], Val: item.Val}}
	}
	return children(item.Val)
}

func children(node ast.Node) []*ast.ObjectItem {
	switch node := node.(type) {
	case *ast.ObjectList:
		return node.Items
	case *ast.ObjectType:
		return node.List.Items
	}
	return nil
}

// Service returns the URL that a host block gives for a service such as providers.v1. If the
// host has such a block, it replaces the host's own answer, even where it lacks the service.
func (a *Access) Service(host, service string) (address string, overridden bool) {
	services, overridden := a.cli.services[canonical(host)]
	return services[service], overridden
}

// CLIConfig returns a job's Terraform CLI configuration, which holds tokens. Providers are
// installed from the folder mirror, if it is set, and from the fallback sources (see the provider
// store's Fallback). With neither, Terraform uses each provider's registry.
func (a *Access) CLIConfig(mirror string, fallback ...Source) []byte {
	text := []byte("disable_checkpoint = true\n")
	for _, host := range slices.Sorted(maps.Keys(a.cli.tokens)) {
		// A Terraform before 1.2 reads no TF_TOKEN_ variable.
		token := cmp.Or(variableToken(host), a.cli.tokens[host])
		text = fmt.Appendf(text, "credentials %s {\n  token = %s\n}\n", quoteHost(host), quote(token))
	}
	for _, host := range slices.Sorted(maps.Keys(a.cli.services)) {
		text = fmt.Appendf(text, "host %s {\n  services = {\n", quoteHost(host))
		for _, service := range slices.Sorted(maps.Keys(a.cli.services[host])) {
			text = fmt.Appendf(text, "    %s = %s\n", quote(service), quote(a.cli.services[host][service]))
		}
		text = append(text, "  }\n}\n"...)
	}
	if h := a.cli.helper; h != nil {
		text = fmt.Appendf(text, "credentials_helper %s {\n  args = %s\n}\n", quote(h.name), quoteList(h.args))
	}
	if mirror != "" {
		fallback = append([]Source{{Path: mirror}}, fallback...)
	}
	if len(fallback) == 0 {
		return text
	}
	text = append(text, "provider_installation {\n"...)
	for _, source := range fallback {
		text = source.appendTo(text)
	}
	return append(text, "}\n"...)
}

func (s Source) appendTo(text []byte) []byte {
	text = fmt.Appendf(text, "  %s {\n", s.kind())
	if s.Path != "" {
		text = fmt.Appendf(text, "    path = %s\n", quote(s.Path))
	} else if s.URL != "" {
		text = fmt.Appendf(text, "    url = %s\n", quote(s.URL))
	}
	return fmt.Appendf(text, "    include = %s\n    exclude = %s\n  }\n", quoteList(s.Include), quoteList(s.Exclude))
}

// quote keeps "${" from opening an interpolation.
func quote(text string) string { return strings.ReplaceAll(strconv.Quote(text), "$", `\u0024`) }

// quoteHost undoes punycode, which Terraform refuses in this file.
func quoteHost(host string) string {
	readable, _ := idna.ToUnicode(host)
	return quote(readable)
}

func quoteList(texts []string) string {
	var quoted []string
	for _, text := range texts {
		quoted = append(quoted, quote(text))
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
