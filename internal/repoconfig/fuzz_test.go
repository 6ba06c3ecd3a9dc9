package repoconfig

import (
	"errors"
	"io/fs"
	"strings"
	"testing"
)

func seed(f *testing.F, name string) {
	f.Add(sample(f, name))
	for _, text := range []string{"", "a: &a [*a]", "<<: [{version: 3}, 1]", "? [a]\n: b", `{"repos":[{"id":"\/"}]}`, "\xff\xfea\x00", "version: !x 3", "a:\n\tb"} {
		f.Add(text)
	}
}

// readable checks that an error is Problems, one a line.
func readable(t *testing.T, err error) {
	problems, _ := errors.AsType[Problems](err)
	if err != nil && len(problems) == 0 {
		t.Fatalf("%v is not Problems", err)
	}
	for _, problem := range problems {
		if problem.Text == "" || strings.ContainsAny(problem.Text, "\r\n") {
			t.Fatalf("%q is not one line of text", problem.Text)
		}
	}
}

func FuzzParseRepo(f *testing.F) {
	seed(f, "atlantis.yaml")
	rules := (*Server)(nil).Rules(infra, "main")
	f.Fuzz(func(t *testing.T, text string) {
		repo, err := ParseRepo("a.yaml", []byte(text))
		if readable(t, err); err != nil {
			return
		}
		readable(t, repo.CheckUnique(""))
		readable(t, rules.Check(repo))
		for i, p := range repo.Projects {
			if !fs.ValidPath(p.Dir) || p.Workspace == "" {
				t.Fatalf("accepted %+v", p)
			}
			// A server that allows nothing keeps its own settings.
			want := rules.Project(nil, 0)
			want.Autoplan, want.Group = p.Autoplan, p.Group
			equal(t, rules.Project(repo, i+1), want)
		}
	})
}

func FuzzParseServer(f *testing.F) {
	seed(f, "repos.yaml")
	repo := mustRepo(f, sample(f, "atlantis.yaml"))
	f.Fuzz(func(t *testing.T, text string) {
		server, err := ParseServer("r.yaml", []byte(text))
		if readable(t, err); err != nil {
			return
		}
		rules := server.Rules(infra, "main")
		readable(t, rules.Check(repo))
		if !fs.ValidPath(rules.ConfigFile) || rules.Project(repo, 2).Locking == "" {
			t.Fatalf("accepted %+v", rules)
		}
		for _, hook := range append(rules.PreHooks("plan"), rules.PostHooks("plan")...) {
			if hook.Command == "" || hook.Description == "" {
				t.Fatalf("accepted %+v", hook)
			}
		}
	})
}
