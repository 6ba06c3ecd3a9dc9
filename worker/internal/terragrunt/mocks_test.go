package terragrunt

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestOnlyMocksThatGaveAValueCount(t *testing.T) {
	const (
		outputs = `{"id": {"value": "real"}, "tags": {"value": {"a": 1}}}`
		shallow = `"mock_outputs_merge_strategy_with_state": "shallow", `
		deep    = `"mock_outputs_merge_strategy_with_state": "deep_map_only", `
	)
	for name, c := range map[string]struct{ block, outputs, want string }{
		"beside real outputs":     {`"mock_outputs": {"id": 1, "more": 1}`, outputs, ""},
		"no state":                {`"mock_outputs": {"id": 1}`, `{}`, "has no outputs yet"},
		"no state, and no values": {`"mock_outputs": {}`, `{}`, ""},
		"skipped":                 {`"skip": true, "mock_outputs": {"id": 1}`, "", "skip_outputs"},
		"skipped, for order only": {`"skip": true`, "", ""},
		"skipped, for validate":   {`"skip": true, "mock_outputs": {"id": 1}, "mock_outputs_allowed_terraform_commands": ["validate"]`, "", ""},
		"disabled":                {`"enabled": false, "mock_outputs": {"id": 1}`, "", ""},
		"merged into all":         {shallow + `"mock_outputs": {"id": 1, "tags": {"b": 1}}`, outputs, ""},
		"merged into a gap":       {shallow + `"mock_outputs": {"more": 1}`, outputs, "lacks more"},
		"merged in the old way":   {`"mock_outputs_merge_with_state": true, "mock_outputs": {"more": 1}`, outputs, "lacks more"},
		"merged deeply into all":  {deep + `"mock_outputs": {"tags": {"a": 2}}`, outputs, ""},
		"merged deeply in a gap":  {deep + `"mock_outputs": {"tags": {"b": 1}}`, outputs, "lacks part of tags"},
	} {
		used := readings{}
		if c.outputs != "" {
			read, err := parseOutputs([]byte("Warning: first\n" + c.outputs))
			if err != nil {
				t.Fatal(err)
			}
			used.add("parent", read)
		}
		own := `{"dependency": {"p": {"config_path": "../parent", ` + c.block + `}}}`
		configs := []string{own}
		if c.want != "" { // also as read_terragrunt_config gives it
			configs = append(configs, `{"locals": {"shared": `+own+`, "other": [1]}}`)
		}
		for _, text := range configs {
			var config rendered
			if err := json.Unmarshal([]byte(text), &config); err != nil {
				t.Fatal(err)
			}
			s := &Session{config: Config{Root: "/repo", Unit: "child"}, realRoot: "/repo"}
			if got := strings.Join(s.mocks(config, used), "\n"); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
				t.Errorf("%s: %s gives %q, want %q", name, text, got, c.want)
			}
		}
	}
}
