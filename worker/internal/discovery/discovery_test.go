package discovery_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terraweft/weft/protocol"
	"github.com/terraweft/weft/worker/internal/checkout"
	"github.com/terraweft/weft/worker/internal/checkout/gittest"
	"github.com/terraweft/weft/worker/internal/discovery"
)

type files = gittest.Files

func find(t *testing.T, source protocol.Source, search protocol.Search) (protocol.Discovery, error) {
	t.Helper()
	revision, err := checkout.NewMirrors(t.TempDir(), checkout.Login{}).Fetch(t.Context(), gittest.Repo, source)
	if err != nil {
		t.Fatal(err)
	}
	return discovery.Find(t.Context(), revision, search)
}

func projects(t *testing.T, source protocol.Source, search protocol.Search) []protocol.Found {
	t.Helper()
	found, err := find(t, source, search)
	if err != nil {
		t.Fatal(err)
	}
	return found.Projects
}

func TestFind(t *testing.T) {
	origin := gittest.New(t, files{
		"main.tf": "1", "a/main.tf": "1", "a/more.tf": "1", "b/main.tofu": "1", "c/main.tf.json": "1",
		"docs/x.md": "1", "modules/m/main.tf": "1", "link": gittest.LinkTo + "a",
	})
	at := func(dir string) protocol.Project { return protocol.Project{Dir: dir, Workspace: "default"} }
	for name, test := range map[string]struct {
		change files
		search protocol.Search
		want   []string // a star marks the affected
	}{
		"code":           {change: files{"main.tf": "2", "b/main.tofu": "2", "a/ü x/n.tofu.json": "1"}, want: []string{".*", "a/ü x*", "b*"}},
		"other inputs":   {change: files{"a/env/p.tfvars": "1", "b/.terraform.lock.hcl": "1", "c/x.tfvars.json": "1"}, want: []string{"a*", "b*", "c*"}},
		"deletions":      {change: files{"a/more.tf": gittest.Gone, "b/main.tofu": gittest.Gone}, want: []string{"a*"}},
		"no project":     {change: files{"a/README.md": "1", "docs/x.tfvars": "1", "docs/.x.tf": "1", "modules/m/main.tf": "2", "a/.terraform/x.tf": "1"}},
		"workspace":      {change: files{"a/main.tf": "2"}, search: protocol.Search{Select: protocol.Selector{Dir: "a", Workspace: "qa"}}, want: []string{"a*", "a (qa)"}},
		"root workspace": {search: protocol.Search{Select: protocol.Selector{Workspace: "qa"}}, want: []string{". (qa)"}},
		"folder as name": {search: protocol.Search{Select: protocol.Selector{Name: "b"}}, want: []string{"b"}},
		"also": {
			change: files{"a/main.tf": "2"},
			search: protocol.Search{Also: []protocol.Project{at("c"), at("a"), at("link"), at("docs"), at("gone"), at("../a"), at("main.tf")}},
			want:   []string{"a*", "c"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, found := range projects(t, origin.Propose(test.change), test.search) {
				got = append(got, found.Project.String()+map[bool]string{true: "*"}[found.Affected])
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("projects (-want +got):\n%s", diff)
			}
		})
	}
}

func TestInputsFollowTheFolderInTheMerge(t *testing.T) {
	origin := gittest.New(t, files{"a/main.tf": "1", "b/main.tf": "1"})
	source := origin.Propose(files{"a/main.tf": "2"})
	inputs := func() protocol.Digest { return projects(t, source, protocol.Search{})[0].Inputs }
	first := inputs()
	origin.Push(files{"b/main.tf": "2"})
	if inputs() != first {
		t.Error("a change to another folder changed the inputs")
	}
	origin.Push(files{"a/templates/user-data.sh": "1"})
	if inputs() == first {
		t.Error("the target changed the folder, but not its inputs")
	}
}

func TestFolderThatIsNotUTF8FailsAlone(t *testing.T) {
	found := projects(t, gittest.New(t, nil).Propose(files{"a/main.tf": "1", "b\xff/main.tf": "1"}), protocol.Search{})
	if len(found) != 2 || found[0].Error != "" || !strings.Contains(found[1].Error, "rename") {
		t.Errorf("got %+v", found)
	}
}

func TestTooManyProjectsAreRefused(t *testing.T) {
	many := files{}
	for i := range protocol.MaxProjects + 1 {
		many[fmt.Sprintf("%d/%d/main.tf", i/100, i%100)] = "1"
	}
	_, err := find(t, gittest.New(t, nil).Propose(many), protocol.Search{})
	if err == nil || !strings.Contains(err.Error(), "10001 projects, and the limit is 10000") {
		t.Errorf("got %v", err)
	}
}
