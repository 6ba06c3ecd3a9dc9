package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terraweft/weft/internal/testkit/fakegitlab"
)

const (
	author   = fakegitlab.Author
	reviewer = fakegitlab.Reviewer // inherits every group below org
	// operator is a Developer, and a direct member of org/sre.
	operator fakegitlab.User = "operator"

	openToAll = "any Developer can apply"
)

func (w *world) addOperator() {
	w.GitLab.SetMember(fakegitlab.Project, operator, fakegitlab.DeveloperAccess)
	w.GitLab.SetMember("org/sre", operator, fakegitlab.DeveloperAccess)
}

const accessTable = `
rules:
- {name: everyday, commands: [plan, apply, unlock], groups: [org/platform, org/sre]}
- name: production
  priority: 10
  dirs: ["prod/**"]
  commands: [apply]
  groups: [org/sre]
  approvals: {count: 1, groups: [org/sre]}
  destroy_approvals: {count: 2, groups: [org/sre]}
- {name: guarded, priority: 10, dirs: ["keys/**"], commands: all, groups: [org/sre]}
`

func TestAccessTable(t *testing.T) {
	t.Parallel()
	table := newFile(t, "access.yaml", accessTable)
	w := withServer(t, setup{flags: []string{"--authz-policy=" + filepath.Dir(table)}})
	w.addOperator()
	w.lacks(w.front.Log(), openToAll)
	w.run("the allowed projects go ahead, and a destroy needs more", applyWhatIsAllowed)
	w.run("a plan and an unlock are decided too", guardPlanAndUnlock)
	w.run("a good edit takes effect, and a broken one does not", func(w *world) { editTheTable(w, table) })
}

func applyWhatIsAllowed(w *world) {
	m := w.open(files{"dev/app/main.tf": w.project("app", "new"), "prod/db/main.tf": w.project("db", "new")})
	m.planned("2 ready", "allowed by `everyday`")
	w.has(m.ask("weft apply"), "✅ Applied", "allowed by `everyday`",
		"**Denied** for `prod/db` by `production`", "author may not run apply here; ask a member of org/sre")
	m.notGreen("weft/apply")
	w.has(m.askAs(reviewer, "weft apply -d dev/../prod/db"), "`prod/db`")
	w.ran(apply, "app")

	m.approve(reviewer)
	w.GitLab.SetFault(func(call fakegitlab.Call) (fault fakegitlab.Fault) {
		if strings.Contains(call.Path, "groups/org/sre/") {
			fault.Status = http.StatusForbidden
		}
		return fault
	})
	w.has(m.askAs(reviewer, "weft apply"), "**Denied**", "A lookup failed", "org/sre")
	w.GitLab.SetFault(nil)
	w.has(m.askAs(reviewer, "weft apply"), "✅ Applied", "allowed by `production`")
	m.reaches("weft/apply", success)
	first := m.Head()

	m.push(files{"prod/db/main.tf": w.backend("db")})
	m.planned()
	m.approve(reviewer)
	w.has(m.askAs(operator, "weft apply -d prod/db"), "a plan that destroys or replaces needs 2 approvals", "has 1")
	m.approve(operator)
	w.has(m.askAs(operator, "weft apply -d prod/db"), "✅ Applied")
	w.ran(apply, "app", "db", "db")

	trail := m.audited("prod/db",
		"decision author plan: allowed (everyday)",
		"decision author apply: denied (production)",
		"decision reviewer apply: denied (production)",
		"decision reviewer apply: denied (--authz-policy)",
		"decision reviewer apply: allowed (production)",
		"start reviewer apply: started (production)",
		"outcome reviewer apply: succeeded (production)",
		"decision author plan: allowed (everyday)",
		"decision operator apply: denied (production)",
		"decision operator apply: allowed (production)",
		"start operator apply: started (production)",
		"outcome operator apply: succeeded (production)")
	denied, created, destroyed := trail[1], trail[5], trail[10]
	w.has(denied.Reason, "author may not run apply")
	if created.Commit != first || destroyed.Commit != m.Head() || created.Plan == "" || created.Plan != denied.Plan || created.Plan == destroyed.Plan {
		w.t.Errorf("the entries do not tell the commits and plans apart:\n%+v\n%+v\n%+v", denied, created, destroyed)
	}
}

func guardPlanAndUnlock(w *world) {
	m := w.open(files{"dev/web/main.tf": w.project("web", "new"), "keys/root/main.tf": w.project("root", "new")})
	m.reaches("weft/plan", failed)
	m.row("dev/web", "Ready")
	m.shows("**Denied** for `keys/root` by `guarded`", "author may not run plan here")
	w.ran(plan, "web")

	m.askAs(operator, "weft plan -d keys/root")
	m.planned("2 ready")
	w.has(m.ask("weft unlock"), "**Denied** for `keys/root` by `guarded`", "Allowed by `everyday` for `dev/web`")
	m.row("keys/root", "Ready")
	m.audited("dev/web",
		"decision author plan: allowed (everyday)",
		"decision author unlock: allowed (everyday)",
		"unlock author unlock: was ready (everyday)")
	m.audited("keys/root",
		"decision author plan: denied (guarded)",
		"decision operator plan: allowed (guarded)",
		"decision author unlock: denied (guarded)")
}

func editTheTable(w *world, table string) {
	const frozen = "rules: [{name: frozen, commands: all, users: [operator]}]"
	w.must(os.WriteFile(table, []byte(frozen), 0o600))
	w.logs("reloaded the access policy")
	m := w.open(w.projects("new", "late"))
	m.shows("**Denied** for `late` by `frozen`")

	w.must(os.WriteFile(table, []byte("rules: [{name: thawed, commands: all, anyone: true, prority: 1}]"), 0o600))
	w.logs("the last good one stays in force")
	w.has(w.front.Log(), "access.yaml:1", "prority")
	w.has(m.ask("weft plan"), "**Denied** for `late` by `frozen`")
	w.ran(plan)
}

// teamScript keeps all but org/sre from the folder keys.
const teamScript = `
case "$REPO_REL_PATH: $* " in
keys:*" org/sre "*) echo pass ;;
keys:*) echo "keys is not for $USER_NAME" ;;
*) echo pass ;;
esac
`

func TestGroupAllowlistAndTeamAuthzBothHold(t *testing.T) {
	t.Parallel()
	repos := yamlFile(t, "team_authz: {command: sh, args: ["+newFile(t, "teams.sh", teamScript)+"]}")
	w := withServer(t, setup{flags: []string{"--repo-config=" + repos, "--gitlab-group-allowlist=org/platform:plan,org/sre:apply"}})
	w.addOperator()
	m := w.open(w.projects("new", "app", "keys"))
	m.reaches("weft/plan", failed)
	m.shows("app-new", "**Denied** for `keys` by `team_authz`", "keys is not for author")

	w.has(m.askAs(operator, "weft plan -d keys"), "by `--gitlab-group-allowlist`", "Ask a member of org/platform")
	w.has(m.ask("weft apply -d app"), "by `--gitlab-group-allowlist`", "Ask a member of org/sre")
	w.ran(plan, "app")
	w.ran(apply)

	w.has(m.askAs(reviewer, "weft plan -d keys"), "Planned; allowed by `team_authz`")
	w.has(m.askAs(operator, "weft apply -d app"), "✅ Applied")
	w.ran(apply, "app")
}
