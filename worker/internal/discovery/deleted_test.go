package discovery_test

import (
	"testing"

	"github.com/terraweft/weft/protocol"
)

func TestDeletedProjects(t *testing.T) {
	dropB, named := files{"b/main.tf": gone}, files{"atlantis.yaml": listing("{dir: a}", "{dir: b, name: bee}")}
	onlyA := files{"atlantis.yaml": listing("{dir: a}")}
	const long = "locals {\n  a = 1\n  b = 2\n  c = 3\n}\n"
	for name, test := range map[string]struct {
		request
		want []string
	}{
		"unlisted":                {request{change: dropB}, []string{"b* deleted"}},
		"a README is left":        {request{target: named.with(files{"b/README.md": ""}), change: dropB}, []string{"bee* deleted"}},
		"with its entry":          {request{target: named, change: onlyA.plus(dropB)}, []string{"bee* deleted in target"}},
		"never listed":            {request{target: onlyA, change: dropB}, nil},
		"under a generated list":  {request{made: onlyA, change: dropB}, []string{"b* deleted"}},
		"in another workspace":    {request{change: dropB, search: protocol.Search{Select: protocol.Selector{Dir: "b", Workspace: "qa"}}}, []string{"b* deleted", "b (qa) deleted"}},
		"one file of two":         {request{target: files{"b/more.tf": code}, change: dropB}, []string{"b*"}},
		"a module in use":         {request{change: files{"modules/m/main.tf": gone}}, []string{"a*!"}},
		"a module with its call":  {request{change: files{"modules/m/main.tf": gone, "a/main.tf": code}}, []string{"a*"}},
		"a version file":          {request{target: files{"b/.terraform-version": "1.5.7"}, change: files{"b/.terraform-version": gone}}, []string{"b*"}},
		"replaced by other code":  {request{change: dropB.plus(files{"c/main.tf": long})}, []string{"b* deleted", "c*"}},
		"moved and edited":        {request{target: files{"b/main.tf": long}, change: dropB.plus(files{"c/x.tf": long + code})}, []string{"b* deleted to c", "c*"}},
		"the target's file broke": {request{target: files{"atlantis.yaml": "{"}, change: named.plus(dropB)}, []string{"bee* deleted"}},
		"twins move by name": {
			request{target: files{"c/main.tf": code}, change: dropB.plus(files{"c/main.tf": gone, "y/c/main.tf": code, "z/b/main.tf": code})},
			[]string{"b* deleted to z/b", "c* deleted to y/c", "y/c*", "z/b*"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			test.target = repo.with(test.target)
			test.gives(t, test.want...)
		})
	}
}

func TestADeletedEntryComesWithTheTargetsFile(t *testing.T) {
	config := listing("{dir: a}", "{dir: b}")
	result, err := request{target: repo.with(files{"atlantis.yaml": config}), change: files{"atlantis.yaml": listing(), "b/main.tf": gone}}.run(t)
	if err != nil || string(result.TargetConfig) != config || result.Projects[0].Entry != 2 {
		t.Errorf("got %+v, %v", result, err)
	}
}
