package e2e

import (
	"testing"

	"github.com/terraweft/weft/internal/testkit/fakegitlab"
)

const reviewed = `
repos:
- {id: /.*/, apply_requirements: [approved, mergeable], workflow: reviewed}
workflows:
  reviewed:
    plan:
      steps: [init, {plan: {extra_args: [-var-file, ../vars/shared.tfvars]}}]
    apply:
      steps:
      - run: echo "approved=$ATLANTIS_PR_APPROVED mergeable=$ATLANTIS_PR_MERGEABLE"
      - apply
`

func TestApplyWaitsForApprovalAndMergeability(t *testing.T) {
	t.Parallel()
	w := withServer(t, setup{gitlab: fakegitlab.Options{PipelinesMustSucceed: true}, flags: []string{"--repo-config=" + yamlFile(t, reviewed)}})
	w.lacks(w.front.Log(), openToAll)
	w.commit(fakegitlab.DefaultBranch, files{
		"app/main.tf":        w.project("app", "${var.size}") + `variable "size" {}`,
		"vars/shared.tfvars": `size = "size-0"`,
	})

	// Only the server's workflow ties this file to the project.
	m := w.open(files{"vars/shared.tfvars": `size = "size-1"`})
	m.planned("`app`", "size-1")
	m.approve(author)
	w.has(m.ask("weft apply"), "**Denied** for `app` by `approved`", "someone other than its author")

	m.approve(reviewer)
	m.push(files{"vars/shared.tfvars": `size = "size-2"`})
	m.planned("size-2")
	m.SetUnresolved(true)
	w.has(m.ask("weft apply"), "by `approved, mergeable`", "approved after its last push", "must be mergeable")

	m.approve(reviewer)
	m.SetUnresolved(false)
	m.SetJob(fakegitlab.Status{Name: "lint", State: failed})
	w.has(m.ask("weft apply"), "by `mergeable`", "lint")
	w.ran(apply)

	// Weft's own status is now all that holds the pipeline back.
	m.SetJob(fakegitlab.Status{Name: "lint", State: success})
	m.notGreen("weft/apply")
	w.has(m.apply(), "allowed by `approved, mergeable`", "approved=true mergeable=true")
	w.has(w.state("app"), "size-2")

	m.push(files{"atlantis.yaml": "{version: 3, projects: [{dir: app, apply_requirements: []}]}", "vars/shared.tfvars": `size = "size-3"`})
	m.reaches("weft/plan", failed)
	w.has(m.ask("weft apply"), "may not set apply_requirements")
	w.ran(apply, "app")
}
