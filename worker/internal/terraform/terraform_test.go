package terraform_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terraweft/weft/protocol"
	"github.com/terraweft/weft/worker/internal/terraform"
)

func TestOnlyRemoteModulesNeedGet(t *testing.T) {
	for _, c := range []struct {
		file, text string
		want       bool
	}{
		{"main.tf", `# module "a" { source = "x/y/z" }`, false},
		{"main.tf", "resource \"aws_s3_object\" \"module\" {\n source = \"file\"\n}", false},
		{"main.tf", "module \"a\" {\n source = \"./\"\n tags = { source = \"git\" }\n}", false},
		{"main.tf", "\uFEFFmodule a {\r\n source = \"x/y/z\"\r\n}", true},
		{"main.tf", `module "a" { source = "./remote" }`, true},
		{"main.tf", `module "a" { source = var.where }`, true},
		{"main.tf", `module "a" { source =`, true},
		{"main.tf.json", `{"module": {"a": {"source": "x/y/z"}}}`, true},
	} {
		dir := t.TempDir()
		if err := os.Mkdir(filepath.Join(dir, "remote"), 0o755); err != nil {
			t.Fatal(err)
		}
		for name, text := range map[string]string{c.file: c.text, "remote/main.tf": `module "b" { source = "x/y/z" }`} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got := terraform.NeedsGet(dir); got != c.want {
			t.Errorf("NeedsGet is %t for %q", got, c.text)
		}
	}
}

func TestExcerptStartsAtTheActionsAndAdmitsWhatItOmits(t *testing.T) {
	const heading, action = "Terraform will perform the following actions:\n\n", "  # a.b will be created\n"
	for text, want := range map[string]bool{
		"Symbols:\n  + create\n\n" + heading + action:         false,
		"Note:\n\n  # c.d has changed\n" + heading + action:   true,
		heading + strings.Repeat(action, protocol.MaxExcerpt): true,
	} {
		got, truncated := terraform.Plan{Text: text}.Excerpt()
		if truncated != want || !strings.HasPrefix(got, "  # a.b") || len(got) > protocol.MaxExcerpt {
			t.Errorf("the excerpt of %.60q is %.60q, truncated: %t", text, got, truncated)
		}
	}
}
