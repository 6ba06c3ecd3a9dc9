package graph

import (
	"slices"

	"github.com/terraweft/weft/worker/internal/graph/eval"
)

// noteProfiles adds the AWS profiles that the files name, as far as they are known before a plan.
func (a *analysis) noteProfiles(scope *eval.Scope, files ...loaded) (named bool) {
	for _, file := range files {
		if !a.repo.wantProfiles || file.inert && !file.saysProfile {
			continue
		}
		for _, settings := range file.facts().AWSSettings {
			named = true
			profile, _ := scope.Eval(settings).Field("profile")
			for _, name := range profile.Texts() {
				if i, noted := slices.BinarySearch(a.Profiles, name); !noted && name != "" && eval.Known(name) {
					a.Profiles = slices.Insert(a.Profiles, i, name)
				}
			}
		}
	}
	return named
}
