package main

import (
	"io"
	"os"
	"strings"
	"testing"
)

func TestConfigCheck(t *testing.T) {
	type files = map[string]string
	const override = "version: 3\nprojects:\n- {dir: a, workflow: default}\n"
	for name, c := range map[string]struct {
		files files
		args  string
		code  int
		want  string
	}{
		"valid":            {files{"atlantis.yaml": override}, "", 0, "No mistakes in atlantis.yaml."},
		"notice":           {files{"r.yaml": "metrics: {}"}, "--repo-config r.yaml", 0, "r.yaml:1:1: note: metrics has no effect"},
		"mistake":          {files{"x.yaml": "version: 3\nproject: []"}, "x.yaml", 1, `x.yaml:2:1: "project" is not a key`},
		"against server":   {files{"atlantis.yaml": override, "r.yaml": "repos: []"}, "--repo-config r.yaml", 1, "may not set workflow"},
		"server's name":    {files{"own.yaml": "version: 9", "r.yaml": "repos: [{id: h/a, repo_config_file: own.yaml}]"}, "--repo-config r.yaml --repo-id h/a", 1, "own.yaml:1:1"},
		"roles":            {files{"r.yaml": "rules: []"}, "--roles-config r.yaml", 0, "No mistakes in r.yaml."},
		"mistake in roles": {files{"r.yaml": "\nrule: []"}, "--roles-config r.yaml", 1, `r.yaml:2:1: "rule" is not a key`},
		"JSON":             {files{"atlantis.yaml": "version: 9"}, "--json", 1, `"line": 1`},
		"short extension":  {files{"atlantis.yml": override}, "", 1, "rename it to atlantis.yaml"},
		"missing file":     {nil, "x.yaml", 1, "x.yaml: cannot be read"},
		"nothing to check": {nil, "", 2, "no atlantis.yaml here"},
		"id alone":         {nil, "--repo-id h/a", 2, "needs --repo-config"},
		"two files":        {nil, "a b", 2, "at most 1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			for path, content := range c.files {
				check(t, os.WriteFile(path, []byte(content), 0o600))
			}
			var out strings.Builder
			command := newConfigCommand()
			command.SetOut(&out)
			command.SetErr(io.Discard)
			command.SetArgs(strings.Fields("check " + c.args))
			code := 0
			if err := command.Execute(); err != nil {
				code = report(&out, "weft config check", err)
			}
			if code != c.code || !strings.Contains(out.String(), c.want) {
				t.Errorf("want exit %d and %q, got %d and:\n%s", c.code, c.want, code, &out)
			}
		})
	}
}
