package providers

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func required(entries string) string {
	return "terraform {\n required_providers {\n" + entries + "\n}\n}\n"
}

func TestWhatAConfigurationNeeds(t *testing.T) {
	type needs = map[string]string
	for name, c := range map[string]struct {
		files files
		tofu  bool
		want  needs
	}{
		"implied": {files: files{"main.tf": `
			resource "a_x" "n" {}
			data "b_x" "n" {}
			ephemeral "c_x" "n" {}
			provider "d" { version = "~> 1.0" }
			resource "no_x" "n" { provider = e.west }
			resource "no_x" "quoted" { provider = "f.west" }
			resource "no_x" "each" { provider = g.west[each.key] }
			check "n" {
				data "h_x" "n" {}
			}
			import { provider = i }
			resource "terraform_data" "n" {}`},
			want: needs{"a": "", "b": "", "c": "", "d": "~> 1.0", "e": "", "f": "", "g": "", "h": "", "i": ""}},
		"old and new syntax, as saved on Windows": {
			files: files{"main.tf": "\ufeff" + strings.ReplaceAll(required(`a = ">= 1"
				b = { source = "Acme/Toy", "version" = "2.0", configuration_aliases = [b.west] }
				c = { source = "terraform.io/builtin/terraform" }`)+`resource "b_x" "n" {}`, "\n", "\r\n")},
			want: needs{"a": ">= 1", "acme/toy": "2.0"}},
		"json": {files: files{"main.tf.json": `{"terraform": {"required_providers": {"a": {"source": "acme/a", "version": "1.0"}, "b": "2.0"}},
			"resource": {"no_x": {"n": {"provider": "c.west"}}}, "provider": {"d": [{"alias": "x"}]}}`},
			want: needs{"acme/a": "1.0", "b": "2.0", "c": "", "d": ""}},
		"overrides": {files: files{
			"main.tf":       required(`a = "1.0"`) + "resource \"no_x\" \"n\" {}\nresource \"no_x\" \"m\" { provider = a }\nprovider \"b\" { version = \"1.0\" }",
			"a_override.tf": required(`a = "2.0"`) + "resource \"no_x\" \"n\" { provider = b }\nresource \"no_x\" \"m\" {}\nprovider \"b\" { version = \"3.0\" }"},
			want: needs{"a": "2.0", "b": "3.0"}},
		"terraform ignores other files": {
			files: files{"main.tf": `provider "a" {}`, "main.tofu": `provider "b" {}`, ".hidden.tf": `provider "c" {}`, "main.tf~": "{"},
			want:  needs{"a": ""}},
		"tofu prefers its own": {tofu: true,
			files: files{"main.tf": `provider "a" {}`, "main.tofu": `provider "b" {}`, "more.tf": `provider "c" {}`},
			want:  needs{"b": "", "c": ""}},
		"modules": {files: files{
			"main.tf":                         required(`a = ">= 1"`) + `module "near" { source = "./near" }`,
			"near/main.tf":                    "module \"far\" { source = \"acme/far/aws\" }\nmodule \"loop\" { source = \"../\" }",
			".terraform/modules/modules.json": `{"Modules": [{"Key": "near.far", "Dir": ".terraform/modules/far"}, {"Key": "gone", "Dir": "gone"}]}`,
			".terraform/modules/far/main.tf":  required(`x = { source = "hashicorp/a", version = "< 3" }`),
			"gone/main.tf":                    `provider "no" {}`},
			want: needs{"a": "< 3, >= 1"}},
		"long but flat": {files: files{"main.tf": strings.Repeat("locals {\n a = [for x in y : -f(\"${x}%{if x}%{endif}\")]\n}\n", maxNesting) + `provider "a" {}`},
			want: needs{"a": ""}},
	} {
		t.Run(name, func(t *testing.T) {
			registry := TerraformRegistry
			if c.tofu {
				registry = OpenTofuRegistry
			}
			config, err := readConfig(t.Context(), write(t, t.TempDir(), c.files), "", registry)
			must(t, err)
			got := needs{}
			for addr, wanted := range config.needs {
				got[strings.TrimPrefix(strings.TrimPrefix(addr.String(), registry+"/"), "hashicorp/")] = wanted.String()
			}
			if diff := cmp.Diff(c.want, got); diff != "" || config.faulty {
				t.Errorf("faulty: %v\n%s", config.faulty, diff)
			}
		})
	}
}

func TestAProjectWithoutProvidersWritesNothing(t *testing.T) {
	j := newJob(t, files{"main.tf": `resource "terraform_data" "a" {}`})
	provided := j.provide(open(t, t.TempDir()))
	if made, err := os.ReadDir(j.Scratch); err != nil || len(made) > 0 || provided.Mirror == "" {
		t.Errorf("made %v (%v), and provided %+v", made, err, provided)
	}
}

func TestFilesPastALimitAreRefused(t *testing.T) {
	store := open(t, t.TempDir())
	for _, piece := range []string{"(", "!", "a ? b : ", "\"${"} {
		wantError(t, newJob(t, files{"main.tf": "a = " + strings.Repeat(piece, 2*maxNesting)}).try(store), "main.tf", "nests deeper")
	}
	wantError(t, newJob(t, files{"main.tf": strings.Repeat(" ", maxFileBytes+1)}).try(store), "main.tf", "16 MiB")
}
