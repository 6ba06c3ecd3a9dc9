package syntax_test

import (
	"bytes"
	"testing"

	"github.com/terraweft/weft/worker/internal/graph/syntax"
)

const declarations = `# Inputs
variable "name" { default = "Größe" }
variable "rules" {
  type = list(object({ port = number, "open" = optional(bool, true) })) // trailing
  default = [
    { port = 443 },
    {
      port = 80
    },
  ]
}
output "id" {
  value = aws_vpc.main-1.id
}
variable "empty" {}
`

func TestCommonDeclarationsNeedNoParser(t *testing.T) {
	if text := []byte(declarations); !syntax.Plain(text, syntax.Format{}) || !syntax.Inert(text, syntax.Format{}) {
		t.Error("the declarations would be parsed")
	}
}

func FuzzShortcutsAgreeWithTheParser(f *testing.F) {
	for _, seed := range []string{
		"resource \"a\" \"b\" {\n n = \"${v.a}-${f(\"q\")}\"\n}\nresource \"a\" \"c\" {\n n = file(\"f\")\n}\n", "a = \"$${a}\"", "a = \"${a\n}\"",
		declarations, "a = 1\na = 2\n", "a { b = 1 } c {}", "a = [for]", "a = {for = 1}", "a {\nb = 1 }", "a = 1.\n", "a = \"${\"", "a == 1",
		"locals {\r\n a = file(\"x\")\r\n}", `output "a" { value = "${local.a}/b" }`, `terraform { required_version = "1" }`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		facts := syntax.Parse(text, syntax.Format{})
		// A first line that is not plain has the parser read all of the file.
		whole := syntax.Parse(append([]byte("x = -1\n"), bytes.TrimPrefix(text, []byte("\ufeff"))...), syntax.Format{})
		if !bytes.Contains(text, []byte("x")) && ((whole.Fault == nil) != (facts.Fault == nil) || whole.Fault == nil && len(whole.Reads) != len(facts.Reads)) {
			t.Errorf("thinned to %+v, but whole it is %+v", facts, whole)
		}
		if syntax.Plain(text, syntax.Format{}) && facts.Fault != nil {
			t.Errorf("plain, but %v", facts.Fault)
		}
		says := len(facts.Reads)+len(facts.Modules)+len(facts.Required) > 0 || facts.Backend
		if syntax.Inert(text, syntax.Format{}) && facts.Fault == nil && says {
			t.Errorf("inert, but %+v", facts)
		}
	})
}
