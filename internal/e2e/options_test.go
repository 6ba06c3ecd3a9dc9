package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/terraweft/weft/internal/testkit/fakegitlab"
)

func TestAtlantisOptions(t *testing.T) {
	t.Parallel()
	heard := make(chan string, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short body fails the test
		heard <- r.Header.Get("X-Team") + " " + string(body)
	}))
	t.Cleanup(receiver.Close)
	w := withServer(t, setup{flags: []string{
		"--config=" + yamlFile(t, "webhooks: [{event: apply, kind: http, url: '"+receiver.URL+"'}]"),
		"--repo-config=" + yamlFile(t, "repos: [{id: /.*/, repo_locks: {mode: on_apply}}]"),
		`--webhook-http-headers={"X-Team":"platform"}`, "--emoji-reaction=eyes", "--allow-commands=all",
	}})
	w.run("an apply is announced", func(w *world) {
		m := w.open(w.projects("new", "told"))
		m.planned()
		m.apply()
		w.until("the receiver hears of the apply", func() bool { return len(heard) > 0 })
		w.has(<-heard, "platform {", `"Success":true`, `"Directory":"told"`, `"Username":"author"`, string(m.Head()))
	})
	w.run("only a command gets the emoji", reactToCommands)
	w.run("on_apply locks no plan", lockOnApply)
	w.run("import and state rm discard the plan", changeTheState)
	w.run("automerge takes only the applied commit", pushDuringAnAutomerge)
}

func reactToCommands(w *world) {
	m := w.open(files{"README.md": "No project."})
	prose, command := m.say("weft is quick today"), m.say("weft help")
	emoji := func(id int64) []string {
		notes := m.Notes()
		return notes[slices.IndexFunc(notes, func(n fakegitlab.Note) bool { return n.ID == id })].Emoji
	}
	w.until("the command has the emoji", func() bool { return slices.Equal(emoji(command), []string{"eyes"}) })
	if got := emoji(prose); len(got) > 0 {
		w.t.Errorf("a sentence got %q", got)
	}
}

func lockOnApply(w *world) {
	w.commit("main", files{"net/backend.tf": w.backend("net")})
	older := w.open(files{"net/older.tf": resource("older", "of-the-older")})
	older.planned()
	younger := w.open(files{"net/younger.tf": resource("younger", "of-the-younger")})
	younger.planned()

	younger.apply()
	w.has(older.ask("weft apply"), younger.ref()+" holds the lock")
	younger.merge()
	w.has(older.ask("weft apply"), "changed since the plan")
	w.ran(apply, "net")
	w.has(w.state("net"), "of-the-younger")
}

func changeTheState(w *world) {
	m := w.open(files{"db/main.tf": w.backend("db") + `resource "terraform_data" "main" { for_each = toset(["a b"]) }`})
	m.planned("1 to add")

	w.has(m.ask(`weft import -d db 'terraform_data.main["a b"]' made-by-hand`), "✅ Done", "discarded")
	w.has(w.state("db"), "made-by-hand", `"a b"`)
	w.has(m.ask("weft apply"), "an import or a state rm discarded the plan")
	m.notGreen("weft/apply")
	w.has(m.ask("weft plan"), "No changes")

	w.has(m.ask(`weft state rm 'terraform_data.main["a b"]'`), "✅ Done")
	w.lacks(w.state("db"), "made-by-hand")
	w.has(m.ask("weft plan"), "1 to add")
	w.ran(apply)
}

func pushDuringAnAutomerge(w *world) {
	m := w.open(files{"atlantis.yaml": "version: 3\nautomerge: true\n", "auto/main.tf": w.project("auto", "first")})
	m.planned()
	release := w.hold(apply)
	command := m.say("weft apply")
	w.started(apply, 1)
	w.must(m.Quiet().Push(fakegitlab.Change{Files: files{"auto/main.tf": w.project("auto", "second")}}))
	release()
	w.has(m.replyTo(fakegitlab.Author, command), "✅ Applied", "Automerge")
	m.is(fakegitlab.Opened)

	w.must(w.GitLab.Resend())
	m.planned(`"first" -> "second"`)
	w.has(m.apply(), "Weft merged")
	m.is(fakegitlab.Merged)
}
