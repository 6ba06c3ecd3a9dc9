package discovery

import (
	"fmt"
	"slices"
	"strings"

	"github.com/terraweft/weft/protocol"
)

// maxCycleNamed limits the projects that the path of a cycle names.
const maxCycleNamed = 30

// order walks depends_on and Terragrunt's dependencies, each project once.
type order struct {
	catalog  *catalog
	returned map[*project]*Match
	nodes    map[*project]*node
	path     []*project
}

// node is what lies ahead of a project.
type node struct {
	depth   int        // its place in the path, while it is on it; then -1
	nearest []*project // of those that are returned
	latest  *project   // of all, by execution_order_group
	cycle   string
}

func newOrder(c *catalog, returned map[*project]*Match) *order {
	return &order{catalog: c, returned: returned, nodes: map[*project]*node{}}
}

// after returns the nearest returned projects that p depends on, or else the cycle that it is on or behind.
func (o *order) after(p *project) (after []protocol.Project, cycle string) {
	n := o.visit(p)
	if n.cycle != "" {
		return nil, n.cycle
	}
	for _, parent := range n.nearest {
		after = append(after, parent.Project)
	}
	return after, ""
}

func (o *order) visit(p *project) *node {
	if n := o.nodes[p]; n != nil {
		return n
	}
	n := &node{depth: len(o.path)}
	o.nodes[p], o.path = n, append(o.path, p)
	defer func() { n.depth, o.path = -1, o.path[:len(o.path)-1] }()

	for _, parent := range o.parents(p) {
		ahead := o.visit(parent)
		if ahead.depth >= 0 {
			n.cycle = "these projects depend on each other in a cycle, so remove one of the dependencies: " + cyclePath(o.path[ahead.depth:])
			return n
		} else if n.cycle = ahead.cycle; n.cycle != "" {
			return n
		}
		if match := o.returned[parent]; match != nil && !match.Deleted {
			n.nearest = append(n.nearest, parent)
		} else {
			n.nearest = append(n.nearest, ahead.nearest...)
		}
		// A folder that is no project has no group, and only passes on what it depends on.
		last := ahead.latest
		if o.counts(parent) {
			last = parent
		}
		if last != nil && (n.latest == nil || last.group() > n.latest.group()) {
			n.latest = last
		}
	}
	slices.SortFunc(n.nearest, func(a, b *project) int { return compare(a.Project, b.Project) })
	n.nearest = slices.Compact(n.nearest)
	if last := n.latest; last != nil && o.counts(p) && last.group() > p.group() {
		n.cycle = fmt.Sprintf("%s is in execution_order_group %d but depends on %s, in the later group %d; "+
			"change a group or remove the dependency to break the cycle: %s", p, p.group(), last, last.group(), cyclePath([]*project{p, last}))
	}
	return n
}

func (o *order) counts(p *project) bool { return o.returned[p] != nil || o.catalog.knows(p.Dir) }

func (o *order) parents(p *project) (parents []*project) {
	c := o.catalog
	if p.entry != nil {
		for _, name := range p.entry.DependsOn {
			if parent := c.named[name]; parent != nil {
				parents = append(parents, parent)
			}
		}
	}
	if code := p.code(); code != nil {
		for _, dir := range code.Dependencies {
			parents = append(parents, o.inFolder(dir, p.Workspace)...)
		}
	}
	return parents
}

// inFolder returns the folder's projects of that workspace or, if it has none, all of them.
func (o *order) inFolder(dir, workspace string) []*project {
	c := o.catalog
	all := slices.Clone(c.in(dir))
	for _, asked := range c.extra[dir] {
		if o.returned[asked] != nil && !slices.Contains(all, asked) {
			all = append(all, asked)
		}
	}
	if len(all) == 0 && c.hasCode[dir] {
		return []*project{c.unlisted(dir, workspace)}
	}
	if same := slices.DeleteFunc(slices.Clone(all), func(p *project) bool { return p.Workspace != workspace }); len(same) > 0 {
		return same
	}
	return all
}

func cyclePath(cycle []*project) string {
	var names []string
	for _, p := range cycle[:min(len(cycle), maxCycleNamed)] {
		names = append(names, p.String())
	}
	if more := len(cycle) - maxCycleNamed; more > 0 {
		names = append(names, fmt.Sprintf("(%d more)", more))
	}
	return strings.Join(append(names, names[0]), " -> ")
}
