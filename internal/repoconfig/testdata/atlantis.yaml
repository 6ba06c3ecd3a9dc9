version: 3
automerge: yes
parallel_plan: off
abort_on_execution_order_fail: true
allowed_regexp_prefixes: [dev/]
autodiscover:
  mode: enabled
  ignore_paths: [./sandbox/**]
projects:
- &base
  name: net
  dir: ./infra/net/
  terraform_version: 1.10
  autoplan:
    when_modified: ["*.tf", "!docs/**", "../modules/**/*.tf"]
- <<: *base
  name: dev/app
  workspace: dev
  branch: /^main$/
  terraform_version: v1.5.7
  terraform_distribution: opentofu
  execution_order_group: 2
  depends_on: [net]
  workflow: own
  apply_requirements: []
  autoplan: {enabled: no, when_modified: []}
- dir: /teams/*
  workspace:
workflows:
  own:
    plan:
      steps:
      - env: {name: ACCOUNT, value: 007}
      - env: {name: WHO, command: whoami, shell: bash, shellArgs: -e -c}
      - multienv: ./vars.sh
      - multienv: {command: ./secrets.sh, output: hide}
      - init:
      - plan:
          extra_args: [-parallelism, 20]
      - run: |
          echo "Zoë's plan"
          echo done
      - run:
          command: ./cost.sh
          shellArgs: [-eu, -c]
          output: [markdown, strip_refreshing, {filter_regex: '(key=)\w+'}]
    apply:
      steps: []
    import:
      steps:
