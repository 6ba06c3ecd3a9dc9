package config

import (
	"path"
	"slices"

	"github.com/bmatcuk/doublestar/v4"
)

// DirFilter is --include-dirs and --exclude-dirs. The zero value allows every folder.
type DirFilter struct{ Include, Exclude []string }

// Allows reports whether projects in the folder are served.
func (f DirFilter) Allows(dir string) bool {
	return (len(f.Include) == 0 || Covers(f.Include, dir)) && !Covers(f.Exclude, dir)
}

// Covers reports whether one of the globs matches the clean folder, or a folder above it.
func Covers(globs []string, dir string) bool {
	for {
		if slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, dir) }) {
			return true
		}
		if dir = path.Dir(dir); dir == "." || dir == "/" {
			return false
		}
	}
}
