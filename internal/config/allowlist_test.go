package config_test

import (
	"strings"
	"testing"

	"github.com/terraweft/weft/internal/config"
)

func TestAllowlist(t *testing.T) {
	for _, c := range []struct {
		rules, host, paths string
		want               bool
	}{
		{"*", "git.example", "org/sub/infra", true},
		{"git.example/org/infra", "git.example", "org/infra-2", false},
		{"git.example/org/*", "git.example", "org/sub/infra", true},
		{"git.example/org/*", "git.example", "org2/infra", false},
		{"git.example/org/*", "gitXexample", "org/infra", false},
		{"git.example/org/*-prod", "git.example", "other/a-prod", false},
		{"*.example/*/tf-*", "git.example:8443", "org/tf-a", true},
		{"[::1]/org/*", "[::1]:8443", "org/infra", true},
		{" other/x ,\r\n GIT.example/Org/Ünï ,", "git.EXAMPLE", "org/ünÏ", true},
		{"! */sandbox, *", "git.example", "org/Sandbox", false},
		{"git.example/gitlab/org/*", "git.example", "org/infra gitlab/org/infra", true},
		{"*,!git.example/org/secret", "git.example", "org/secret gitlab/org/secret", false},
	} {
		list, err := config.ParseAllowlist(c.rules)
		if got := list.Allows(c.host, strings.Fields(c.paths)...); err != nil || got != c.want {
			t.Errorf("%q on %s %s: got %v, %v", c.rules, c.host, c.paths, got, err)
		}
	}
}

func TestRuleThatCanNeverMatchIsRefused(t *testing.T) {
	for rules, want := range map[string]string{
		"https://git.example/org/*":   "scheme",
		"git.example:8443/org/*":      "port",
		"git.example/a git.example/b": "commas",
		"*,!git.example/org/a.git":    ".git",
		"*,!git.example/org/":         "slash",
		`"git.example/org/*"`:         "quote",
		"git.example":                 "host/path",
		"*,!":                         "host/path",
		"!git.example/org/a":          "no rule allows",
		" , ":                         "no rule allows",
	} {
		if _, err := config.ParseAllowlist(rules); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", rules, err, want)
		}
	}
}
