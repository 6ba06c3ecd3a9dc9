package e2e

import (
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/terraweft/weft/internal/testkit/fleet"
)

func TestBadSettingStopsTheStartAndIsNamed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		role    fleet.Role
		without string // the start of a flag or variable that is left out
		with    string
		want    string
	}{
		"no webhook secret":    {role: fleet.Server, without: "WEFT_GITLAB_WEBHOOK_SECRET=", want: "gitlab-webhook-secret"},
		"no token":             {role: fleet.Dispatcher, without: "WEFT_GITLAB_TOKEN=", want: "gitlab-token"},
		"no allowlist":         {role: fleet.Server, without: "--repo-allowlist=", want: "repo-allowlist"},
		"no NATS":              {role: fleet.Worker, without: "--nats-url=", want: "nats-url"},
		"unknown flag":         {role: fleet.Server, with: "--gitlab-tokn=x", want: "gitlab-tokn"},
		"port is not a number": {role: fleet.Server, with: "--port=http", want: "port"},
		"unknown strategy":     {role: fleet.Server, with: "--checkout-strategy=rebase", want: "checkout-strategy"},
		"no slots":             {role: fleet.Worker, with: "--parallel-pool-size=0", want: "parallel-pool-size"},
		"mirror is not there":  {role: fleet.Worker, with: "--provider-mirror=no-such-folder", want: "provider-mirror"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, setup{})
			p, err := w.Add(c.role, "weft", strings.Fields(c.with)...)
			w.must(err)
			leftOut := func(setting string) bool { return c.without != "" && strings.HasPrefix(setting, c.without) }
			p.Args, p.Env = slices.DeleteFunc(p.Args, leftOut), slices.DeleteFunc(p.Env, leftOut)

			if exit := new(exec.ExitError); !errors.As(p.Start(), &exit) {
				t.Fatal("the process did not exit with a failure")
			}
			w.has(p.Log(), c.want)
		})
	}
}

func TestEveryProcessTellsItsHealthAndStopsCleanly(t *testing.T) {
	t.Parallel()
	w := withFleet(t, setup{})
	worker := w.start(fleet.Worker, "a")
	release := w.hold(plan)
	m := w.open(w.projects("new", "a"))
	w.started(plan, 1)
	for _, p := range []*fleet.Process{w.front, worker} {
		w.get(p.URL + "/healthz")
		w.get(p.URL + "/readyz")
		w.has(strings.ReplaceAll(w.get(p.URL+"/status"), " ", ""), `"in_progress_operations":1`, `"shutting_down":false`)
	}

	// A worker that is stopped hands its plan to another.
	w.must(worker.Stop())
	release()
	w.start(fleet.Worker, "b")
	m.planned("a-new")
	w.must(w.front.Stop())
}
