package discovery_test

import "testing"

func TestAnAddedFolderMayNotPassForAnother(t *testing.T) {
	const root = "terraform {\n  backend \"local\" {}\n}\n"
	target := files{"live/prod/main.tf": root, "z\u00fcrich/main.tf": root, "old/main.tf": root, "OLD/main.tf": root}
	added := request{target: target, change: files{"live/Prod/main.tf": root, "live/prod/a.tf": code, "zu\u0308rich/main.tf": root, "OLD/a.tf": code}}
	added.gives(t, "OLD*", "live/Prod*!", "live/prod*", "zu\u0308rich*!")
	says(t, added.projects(t)[1].Error, `differs from the project "live/prod" only by letter case`)
}
