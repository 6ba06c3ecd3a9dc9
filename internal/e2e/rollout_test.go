package e2e

import (
	"strings"
	"testing"
)

func TestStagedRollOut(t *testing.T) {
	t.Parallel()
	w := withServer(t, setup{flags: []string{
		"--include-dirs=live/*", "--exclude-dirs=live/prod", "--max-autoplan-projects=1", "--atlantis-prefix=false",
	}})
	w.run("the folders bind commands too", func(w *world) {
		m := w.open(files{
			"live/dev/main.tf":  w.project("dev", "dev-new"),
			"live/prod/main.tf": w.project("prod", "prod-new"),
			"legacy/main.tf":    w.project("legacy", "legacy-new"),
		})
		w.lacks(m.planned("dev-new"), "prod", "legacy")
		for _, command := range []string{"weft plan -d live/prod", "weft plan -d ./live/dev/../../legacy/", "weft apply -d live/prod"} {
			w.has(m.ask(command), "leaves this project out")
		}
		w.ran(plan, "dev")
	})
	w.run("past the cap only Weft's own prefix plans", func(w *world) {
		m := w.open(files{"live/x/main.tf": w.project("x", "x-new"), "live/y/main.tf": w.project("y", "y-new")})
		m.shows("2 waiting for a command", "`live/x`", "`live/y`")
		m.ignores("atlantis plan")
		m.reaches("weft/plan", running)
		m.notGreen("weft/apply")
		w.ran(plan)

		m.ask("weft plan")
		m.planned("x-new", "y-new")
	})
}

func TestShadowModeOnlyPlans(t *testing.T) {
	t.Parallel()
	w := withServer(t, setup{flags: []string{"--shadow"}})
	m := w.open(w.projects("first", "a"))
	w.lacks(m.shows("shadow plan", "a-first"), "weft apply")
	w.open(w.projects("second", "a")).shows("a-second") // no lock is in the way

	w.has(m.ask("weft apply"), "shadow mode")
	m.ignores("atlantis apply")
	w.ran(apply)
	for _, call := range w.GitLab.Calls() {
		if strings.Contains(call.Path, "/statuses/") {
			t.Fatalf("Weft set a status: %s %s", call.Method, call.Path)
		}
	}
}
