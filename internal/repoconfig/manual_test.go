package repoconfig

import (
	"os"
	"regexp"
	"testing"
)

// Each example starts with a comment that names its file. A repository's is held against the server's before it.
func TestTheManualsExamplesLoad(t *testing.T) {
	page, err := os.ReadFile("../../docs/repo-config.md")
	if err != nil {
		t.Fatal(err)
	}
	examples := regexp.MustCompile("(?s)```yaml\n(?:# (\\S+)\n)?(.*?)```").FindAllSubmatch(page, -1)
	if len(examples) == 0 {
		t.Fatal("the page has no examples")
	}
	var server *File
	for _, example := range examples {
		var repo *File
		switch file := (&File{string(example[1]), example[2]}); file.Name {
		case "repos.yaml":
			server = file
		case "atlantis.yaml":
			repo = file
		default:
			t.Fatalf("this example does not name its file:\n%s", file.Data)
		}
		if mistakes, notices := Review(server, repo, infra, "main"); len(mistakes)+len(notices) > 0 {
			t.Errorf("%s\n%v\n%v", example[2], mistakes, notices)
		}
	}
}
