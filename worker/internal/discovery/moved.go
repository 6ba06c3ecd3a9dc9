package discovery

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"maps"
	"path"
	"slices"
	"strings"
)

const (
	// minLikeness is the share of their lines that two folders have in common if one is the other, moved.
	minLikeness = 0.6
	// A deleted project is compared with maxCandidates new ones at most, those that share its rarest traits.
	maxCandidates = 32
)

// folder is what a deleted or new project is recognised by.
type folder struct {
	dir   string
	lines map[uint64]bool // hashes of its code's lines
	tails map[uint64]bool // hashes of the ends of its path, which tell apart folders of the same content
}

func (c *catalog) recognise(dir string, seed maphash.Seed) folder {
	f := folder{dir: dir, lines: map[uint64]bool{}, tails: map[uint64]bool{}}
	for _, file := range c.paths.under(dir) {
		if path.Dir(file) != dir || !isCode(file) {
			continue
		}
		content, _ := c.tree.Read(file) // the project's own error tells of it
		for line := range bytes.Lines(content) {
			if line = bytes.TrimSpace(line); len(line) > 1 {
				f.lines[maphash.Bytes(seed, line)] = true
			}
		}
	}
	for tail, more := dir, true; more; _, tail, more = strings.Cut(tail, "/") {
		f.tails[maphash.String(seed, "\n"+tail)] = true
	}
	return f
}

func (f folder) traits() []uint64 {
	return slices.AppendSeq(slices.Collect(maps.Keys(f.lines)), maps.Keys(f.tails))
}

type move struct {
	from, to string
	likeness float64
	tails    int
}

// moves maps deleted folders to the new ones that seem to have taken their places.
func (s *search) moves() map[string]string {
	if len(s.deleted) == 0 {
		return nil
	}
	seed, having := maphash.MakeSeed(), map[uint64][]*folder{}
	for _, dir := range s.head.graph.Dirs() {
		if !s.target.hasCode[dir] && (s.head.isRoot[dir] || s.head.knows(dir)) && len(sorted(s.Changed).under(dir)) > 0 {
			added := s.head.recognise(dir, seed)
			for _, trait := range added.traits() {
				having[trait] = append(having[trait], &added)
			}
		}
	}
	if len(having) == 0 {
		return nil
	}
	var moves []move
	for dir := range s.deleted {
		moves = append(moves, s.target.recognise(dir, seed).likeOnes(having)...)
	}
	slices.SortFunc(moves, func(a, b move) int {
		return cmp.Or(cmp.Compare(b.likeness, a.likeness), cmp.Compare(b.tails, a.tails), cmp.Compare(a.from, b.from), cmp.Compare(a.to, b.to))
	})
	moved, taken := map[string]string{}, map[string]bool{}
	for _, m := range moves {
		if moved[m.from] == "" && !taken[m.to] {
			moved[m.from], taken[m.to] = m.to, true
		}
	}
	return moved
}

func (f folder) likeOnes(having map[uint64][]*folder) (moves []move) {
	var groups [][]*folder
	for _, trait := range f.traits() {
		if group := having[trait]; group != nil {
			groups = append(groups, group)
		}
	}
	slices.SortFunc(groups, func(a, b []*folder) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a[0].dir, b[0].dir)) })
	tried := map[*folder]bool{}
	for _, group := range groups {
		for _, other := range group {
			if len(tried) == maxCandidates {
				return moves
			} else if tried[other] {
				continue
			}
			tried[other] = true
			likeness := 2 * float64(shared(f.lines, other.lines)) / float64(max(1, len(f.lines)+len(other.lines)))
			if likeness >= minLikeness {
				moves = append(moves, move{f.dir, other.dir, likeness, shared(f.tails, other.tails)})
			}
		}
	}
	return moves
}

func shared(a, b map[uint64]bool) (count int) {
	for item := range a {
		if b[item] {
			count++
		}
	}
	return count
}
