package jobs

import (
	"errors"
	"maps"
	"testing"
)

func TestMultiEnvOutputAsScriptsPrintIt(t *testing.T) {
	for text, want := range map[string]map[string]string{
		"":                               {},
		"\uFEFFA=1, B=x=y,\r\n":          {"A": "1", "B": "x=y"},
		`A="x,\"y\"\n",B='",',C=,D=it's`: {"A": `x,"y"\n`, "B": `",`, "C": "", "D": "it's"},
		"A=\"two\nlines\"":               {"A": "two\nlines"},
	} {
		if got, err := parseAssignments(text); err != nil || !maps.Equal(got, want) {
			t.Errorf("%q gives %q (%v)", text, got, err)
		}
	}
	for _, text := range []string{"A", "=1", `A="open`, `A="x"y`, "A=1,,B=2", "Logged in.\nA=1"} {
		if got, err := parseAssignments(text); !errors.Is(err, errNoAssignment) {
			t.Errorf("%q gives %q (%v)", text, got, err)
		}
	}
}
