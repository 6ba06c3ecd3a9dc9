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

func TestActionsAdmitWhatTheyOmit(t *testing.T) {
	const heading, action = "Terraform will perform the following actions:\n\n", "  # a.b will be created\n"
	for text, want := range map[string]bool{
		"Symbols:\n  + create\n\n" + heading + action:       false,
		"Note:\n\n  # c.d has changed\n" + heading + action: true,
	} {
		if got, omitted := terraform.Actions(text); omitted != want || !strings.HasPrefix(got, "  # a.b") {
			t.Errorf("the actions of %.60q are %.60q, omitted: %t", text, got, omitted)
		}
	}
}

func TestFingerprintTellsEveryChangeAndNothingElse(t *testing.T) {
	const (
		update = `{"address":"a.b","change":{"actions":["update"],"before":{"n":1},"after":{"n":9007199254740992},"after_unknown":{},"after_sensitive":{}}}`
		noOp   = `{"address":"c.d","change":{"actions":["no-op"]}}`
	)
	summarize := func(resources, rest string) terraform.Summary {
		summary, err := terraform.Summarize([]byte(`{"resource_changes":[` + resources + `]` + rest + `}`))
		if err != nil {
			t.Fatal(err)
		}
		return summary
	}
	base := summarize(update, "")
	if same := summarize(update+", "+noOp, `,"timestamp":"later"`); same != base || base.Counts != (protocol.Counts{Change: 1}) {
		t.Errorf("%+v and %+v should both be one change", base, same)
	}
	if empty := summarize(noOp, ""); empty.Changes || empty.Fingerprint != terraform.EmptyFingerprint() {
		t.Errorf("the empty plan is %+v", empty)
	}
	for _, other := range [][2]string{
		{strings.Replace(update, "992", "993", 1)},
		{strings.Replace(update, `{"n":1}`, `{"n":2}`, 1)},
		{strings.Replace(update, `unknown":{}`, `unknown":{"n":true}`, 1)},
		{strings.Replace(update, `sensitive":{}`, `sensitive":{"n":true}`, 1)},
		{update + `,{"address":"c.d","previous_address":"c.e","change":{"actions":["no-op"]}}`},
		{update + `,{"address":"c.d","change":{"actions":["no-op"],"importing":{"id":"1"}}}`},
		{update, `,"output_changes":{"o":{"actions":["create"],"after":1}}`},
	} {
		if summarize(other[0], other[1]).Fingerprint == base.Fingerprint {
			t.Errorf("%s has the same fingerprint", other)
		}
	}
	for _, text := range []string{"", "{}", `{"format_version":"1.0","values":{}}`} {
		if _, err := terraform.Summarize([]byte(text)); err == nil {
			t.Errorf("%q passes for a plan", text)
		}
	}
}
