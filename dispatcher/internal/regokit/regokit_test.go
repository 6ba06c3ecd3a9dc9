package regokit

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
)

type files = map[string]string

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func folder(t *testing.T, content files) string {
	dir := t.TempDir()
	for name, text := range content {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func prepare(dir string, limit time.Duration) (*Query, error) {
	found, err := Read(dir)
	if err != nil {
		return nil, err
	}
	source, err := Parse(found, ast.RegoV1, ast.RegoV0)
	if err != nil {
		return nil, err
	}
	program, err := source.Compile()
	if err != nil {
		return nil, err
	}
	return program.Prepare("data", limit)
}

func TestKubernetesVolumeLoadsEachFileOnce(t *testing.T) {
	dir := folder(t, files{
		"..1/new.rego": "\ufeffpackage p\r\ndefault a := `x\r\ny`\r\n", "..1/teams/eu/list.yaml": "- one", "old.rego": "package p\nb { true }",
		"top.json": "\ufeff" + `{"teams": {"us": 2}}`, "p_test.rego": "broken", ".swap.rego": "broken", "README.md": "text",
	})
	for name, target := range (files{"..data": "..1", "new.rego": "..data/new.rego", "teams": "..data/teams"}) {
		must(t, os.Symlink(target, filepath.Join(dir, name)))
	}
	query, err := prepare(dir, time.Minute)
	must(t, err)
	got, err := query.Eval(t.Context(), nil)
	must(t, err)
	if want := ast.MustParseTerm(`{"p": {"a": "x\ny", "b": true}, "teams": {"eu": ["one"], "us": 2}}`); want.Value.Compare(got) != 0 {
		t.Errorf("want %v, got %v", want, got)
	}
}

func TestMistakesNameTheirPlace(t *testing.T) {
	for want, content := range map[string]files{
		"p.rego:3: ":                           {"p.rego": "package p\n\nx := )"},
		"p.rego:2: var y is unsafe":            {"p.rego": "package p\nx := y"},
		"p.rego:2: http.send is not available": {"p.rego": "package p\nx := http.send({})"},
		"opa.runtime is not available":         {"p.rego": "package p\nx := opa.runtime()"},
		"p.rego:2: conflicting rule":           {"p.rego": "package p\nx := 1", "p/d.yaml": "x: 2"},
		"d.json:2: ":                           {"d.json": "{\n,}"},
		"d.yaml: is empty":                     {"d.yaml": ""},
		"d.yaml: a data file at the top":       {"d.yaml": "- a"},
		"b.yaml: sets a key":                   {"a.yaml": "k: 1", "b.yaml": "k: 2"},
		"larger than 16 MiB":                   {"a.json": strings.Repeat(" ", MaxBytes+1)},
		"more than 32 deep":                    {strings.Repeat("a/", MaxDepth+1) + "p.rego": ""},
	} {
		if _, err := prepare(folder(t, content), time.Minute); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestEndlessPolicyIsStopped(t *testing.T) {
	const endless = "package p\nn := numbers.range(1, 5000)\nx if { some a in n; some b in n; some c in n; a + b + c < 0 }"
	query, err := prepare(folder(t, files{"p.rego": endless}), 20*time.Millisecond)
	must(t, err)
	if value, err := query.Eval(t.Context(), nil); !errors.Is(err, ErrTimeout) {
		t.Errorf("want a timeout, got %v, %v", value, err)
	}
}
