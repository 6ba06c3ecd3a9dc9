repos:
- id: /.*/
  branch: /^(main|release)$/
  repo_config_file: ./ci/atlantis.yaml
  allowed_overrides: [workflow, repo_locks]
  silence_pr_comments: [plan]
  policy_check: false
  autodiscover: {mode: disabled}
  pre_workflow_hooks:
  - run: ./generate.sh
  - run: ./state.sh
    description: Back up the state
    commands: Import, state rm
  post_workflow_hooks:
  - run: ./notify.sh
    shell: bash
    shellArgs: -e -c
- id: gitlab.example.com/Platform/Infra
  allow_custom_workflows: true
  workflow: strict
  allowed_workflows: [quick]
  silence_pr_comments: []
  repo_locks: {mode: on_apply}
  repo_locking: false
  delete_source_branch_on_merge: true
  pre_workflow_hooks:
  - run: ./lint.sh
    commands: plan
workflows:
  default:
    plan:
      steps: [{run: default}]
  strict:
    plan:
      steps: [{run: strict}]
  quick:
    plan:
      steps: [{run: quick}]
metrics:
  prometheus: {endpoint: /metrics}
