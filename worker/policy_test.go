package worker_test

import (
	"strings"
	"testing"

	"github.com/terraweft/weft/protocol"
)

func TestPolicyStepsSeeThePlanButCannotChangeIt(t *testing.T) {
	f := newFleet(t)
	f.commit(map[string]string{
		"a/main.tf":                backend + `resource "terraform_data" "it" { input = sensitive("only-in-json") }`,
		"a/default-policyout.json": "a committed verdict",
	})
	f.worker("one")
	plan := f.planWith(initStep, planStep, builtIn(protocol.StepShow))
	plan.spec.WantPlanJSON, plan.spec.WantFingerprint = true, true
	plan.spec.PolicySteps = []protocol.Step{
		builtIn(protocol.StepShow), builtIn(protocol.StepPolicyCheck), setEnv("RULE", "tags"),
		f.sh(`grep -o resource_changes "$SHOWFILE"; echo "$RULE are missing" >>"$POLICYCHECKFILE"; echo other >"$PLANFILE"`),
		f.sh("echo denied; exit 1"),
	}
	result := f.run(plan, protocol.Succeeded)
	if !result.PolicyFailed || result.Fingerprint == "" || strings.Count(f.calls(), "show") != 2 { // the text, and the JSON
		t.Errorf("got %+v after %s", result, f.calls())
	}
	contains(t, result.PolicyOutput, "resource_changes", "tags are missing", "denied")
	lacks(t, result.PolicyOutput, "committed")
	lacks(t, result.Excerpt, "resource_changes", "denied")
	contains(t, f.artifact(plan, protocol.ArtifactPlanJSON), "only-in-json")
	lacks(t, f.artifact(plan, protocol.ArtifactLog), "only-in-json")
	f.run(f.applyOf(plan), protocol.Succeeded)

	scripted := f.planWith(f.sh("echo no plan file"))
	scripted.spec.WantPlanJSON, scripted.spec.PolicySteps = true, []protocol.Step{f.sh("echo fine")}
	if result := f.run(scripted, protocol.Succeeded); result.PolicyFailed || result.PolicyOutput != "fine" {
		t.Errorf("got %+v", result)
	}
	if object, err := f.store.Open(t.Context(), protocol.ArtifactPlanJSON.Key(scripted.attempt)); err == nil {
		object.Close()
		t.Error("a workflow with no plan file uploaded a plan in JSON")
	}
}
