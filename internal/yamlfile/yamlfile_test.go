package yamlfile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/terraweft/weft/internal/yamlfile"
)

func TestEachFileIsHeldToItsOwnLimitsAndKeys(t *testing.T) {
	limits := yamlfile.Limits{Bytes: 1 << 20, Values: 20, Items: 4, Depth: 3, Findings: 2, Shorten: "by half"}
	for file, want := range map[string]string{
		"<<: {name: a}\nname: b": "<nil>",
		"namr: a":                `f:1:1: "namr" is not a key of the file; did you mean "name"?`,
		"name: a\n<<:":           "f:2:1: << needs an alias",
		"```yaml\nname: a":       "f:1: this line is a Markdown code fence",
		"name:\n\ta: b":          "f:2: this line is indented with a tab",
		"name:\u00a0a\nb: c":     "f:1: this line has a no-break",
		"{a, b, c}":              "f: only the first 2 findings",
		"{a, b, c, d, e}":        "f:1:1: this has more than 4 items; shorten it by half",
		"[[[[a]]]]":              "f:1:5: the file is nested more than 3 levels",
		"a: &a [x, x, x, x]\nb: [*a, *a, *a, *a]\n": "f: with its aliases filled in, the file has more than 20",
		strings.Repeat("#", 1<<20+1):                "f: the file is larger than 1 MiB",
	} {
		r := yamlfile.NewReader("f", limits)
		if top, ok := r.Document([]byte(file)); ok {
			r.Object(yamlfile.Top("the file", top), "the file", yamlfile.Keys{"name": nil})
		}
		if got := fmt.Sprint(r.Err()); !strings.HasPrefix(got, want) {
			t.Errorf("%.60q: got %s, want %s", file, got, want)
		}
	}
}
