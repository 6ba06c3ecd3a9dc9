package gate_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/terraweft/weft/dispatcher/internal/gate"
	"github.com/terraweft/weft/internal/repoconfig"
	"github.com/terraweft/weft/internal/testkit/fakegitlab"
)

func (w world) useScript(text string, args ...string) {
	w.t.Helper()
	script := filepath.Join(w.t.TempDir(), "authz.sh")
	must(w.t, os.WriteFile(script, []byte(text), 0o644))
	w.TeamAuthz = &repoconfig.TeamAuthz{Command: "sh " + script + "\n", Args: args}
}

func TestTeamAuthzIsAskedForTheCommandAndForEachProject(t *testing.T) {
	w := newWorld(t, fakegitlab.Options{})
	w.useScript(`case "$CHECK_TYPE $1 $REPO_REL_PATH" in
"pre_flight unlock ") echo "no unlocks" ;;
"project apply prod") echo pass; echo "not prod" ;;
"project apply broken") echo "token=hidden"; echo pass; exit 3 ;;
*) yes | head -c 100000; printf '\nPASS\r\n\n' ;;
esac`)
	w.expect(w.ask(author, "apply", subject("dev"), subject("prod"), subject("broken")), "allow team_authz", "not prod", "exit status 3")
	w.expect(w.ask(author, "unlock", subject("dev"), gate.Subject{}), "no unlocks", "no unlocks")
	w.expect(w.ask(author, "cancel", gate.Subject{}), "allow team_authz")
	if d := w.Decide(t.Context(), w.ask(author, "apply", subject("broken"))).Decisions[0]; strings.Contains(d.Reason, "hidden") {
		t.Errorf("a crash's output is in the reason %q", d.Reason)
	}
}

func TestTeamAuthzGetsUsersTextAsTextAndNoSecret(t *testing.T) {
	t.Setenv("WEFT_GITLAB_TOKEN", "hidden")
	w := newWorld(t, fakegitlab.Options{})
	w.Groups = []string{"org", "org/platform"}
	w.useScript(`[ "$CHECK_TYPE" = pre_flight ] && echo pass && exit
printf '%s|' "$@" "$USER_NAME" "$BASE_REPO_OWNER" "$HEAD_REPO_NAME" "$PULL_NUM" "$REPO_REL_PATH" "$COMMENT_ARGS" "$WEFT_GITLAB_TOKEN"`, "--strict")
	ask := w.ask(reviewer, "plan", subject(`a $(echo b); "c"`))
	ask.ExtraArgs = []string{"-x", `é\`}
	w.expect(ask, `--strict|plan|org/platform/infra|org|org/platform|reviewer|org/platform|infra|1|a $(echo b); "c"|\-\x,\é\\||`)
}

func TestTeamAuthzThatHangsDenies(t *testing.T) {
	w := newWorld(t, fakegitlab.Options{})
	w.useScript("echo pass; sleep 600")
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if d := w.Decide(ctx, w.ask(author, "apply", subject("a"))).Decisions[0]; !matches(d, "team_authz command failed") {
		t.Errorf("got %+v", d)
	}
}
