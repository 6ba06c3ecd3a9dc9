package discovery_test

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terraweft/weft/protocol"
	"github.com/terraweft/weft/worker/internal/discovery"
	"github.com/terraweft/weft/worker/internal/graph"
)

const (
	gone   = "\x00gone"
	linkTo = "\x00link "
	code   = "locals { v = 1 }\n"
	edited = "locals { v = 2 }\n"
)

type files map[string]string

func (f files) plus(more files) files {
	all := files{}
	maps.Copy(all, f)
	maps.Copy(all, more)
	return all
}

// with carries out a change.
func (f files) with(change files) files {
	all := f.plus(change)
	maps.DeleteFunc(all, func(_, content string) bool { return content == gone })
	return all
}

func calls(source string) string { return fmt.Sprintf("module \"m\" {\n  source = %q\n}\n", source) }

func listing(projects ...string) string {
	return "version: 3\nprojects: [" + strings.Join(projects, ", ") + "]\n"
}

// tree is a commit in memory, with what hooks made.
type tree struct {
	committed, now files
	listed         map[string]graph.File
}

func newTree(committed, made files) *tree {
	t := &tree{committed: committed, now: committed.with(made), listed: map[string]graph.File{}}
	for path, content := range t.now {
		t.listed[path] = graph.File{ID: "id " + content, Link: strings.HasPrefix(content, linkTo)}
	}
	return t
}

func (t *tree) Files() map[string]graph.File { return t.listed }
func (t *tree) Err() error                   { return nil }
func (t *tree) Close()                       {}

func (t *tree) Read(path string) ([]byte, error) {
	return []byte(strings.TrimPrefix(t.now[path], linkTo)), nil
}

func (t *tree) Committed(path string) (id string, differs bool) {
	if content, exists := t.committed[path]; exists {
		id = "id " + content
	}
	return id, id != t.listed[path].ID
}

// request is a merge request to main.
type request struct {
	target, change, made files
	search               protocol.Search
}

func (r request) run(t *testing.T) (*discovery.Result, error) {
	in := discovery.Input{
		Search: r.search, TargetBranch: "main", Tree: newTree(r.target.with(r.change), r.made),
		Target: func(context.Context) (discovery.Tree, error) { return newTree(r.target, nil), nil },
	}
	for path := range r.change {
		in.Changed = append(in.Changed, path)
	}
	return discovery.Run(t.Context(), in)
}

func (r request) projects(t *testing.T) []discovery.Match {
	t.Helper()
	result, err := r.run(t)
	if err != nil {
		t.Fatal(err)
	}
	return result.Projects
}

// gives compares the projects in brief: * is affected, ! has an error, and < names those that come first.
func (r request) gives(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	for _, match := range r.projects(t) {
		words := []string{match.Project.String()}
		for _, mark := range []struct {
			is   bool
			text string
		}{
			{match.Affected, "*"}, {match.Error != "", "!"}, {match.Deleted, " deleted"}, {match.InTarget, " in target"},
			{match.MovedTo != "", " to " + match.MovedTo}, {match.After != nil, fmt.Sprint(" < ", match.After)},
		} {
			if mark.is {
				words = append(words, mark.text)
			}
		}
		got = append(got, strings.Join(words, ""))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("projects (-want +got):\n%s", diff)
	}
}

func says(t *testing.T, text string, phrase string) {
	t.Helper()
	if !strings.Contains(text, phrase) {
		t.Errorf("got %q, want it to say %q", text, phrase)
	}
}
