package discovery

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// refuseTwins fails a project that the change adds beside one whose folder reads the same.
// A reviewer would take it for that one, but rules that go by folder would not.
func (s *search) refuseTwins(ctx context.Context, matches []Match) error {
	fold := cases.Fold()
	key := func(dir string) string { return norm.NFC.String(fold.String(norm.NFD.String(dir))) }
	alike := map[string][]string{}
	for _, dir := range s.head.dirs() {
		alike[key(dir)] = append(alike[key(dir)], dir)
	}
	var before sorted
	for i := range matches {
		dir := matches[i].Project.Dir
		twins := alike[key(dir)]
		twin := slices.IndexFunc(twins, func(other string) bool { return other != dir })
		if twin < 0 || len(sorted(s.Changed).under(dir)) == 0 {
			continue
		}
		if before == nil {
			target, err := s.Target(ctx)
			if err != nil {
				return fmt.Errorf("read the target branch: %w", err)
			}
			before = slices.Sorted(maps.Keys(target.Files()))
			target.Close()
		}
		if len(before.under(dir)) == 0 {
			matches[i].Error = joinLines(matches[i].Error,
				fmt.Sprintf("the folder %+q differs from the project %+q only by letter case or Unicode form: rename it", dir, twins[twin]))
		}
	}
	return nil
}
