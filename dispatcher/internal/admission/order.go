package admission

import (
	"fmt"

	"github.com/terraweft/weft/dispatcher/internal/runs"
	"github.com/terraweft/weft/protocol"
)

// checkOrder refuses an order in which jobs would wait forever. A sound worker
// reports a cycle as its projects' error, and never sends one.
func checkOrder(projects []runs.Candidate) error {
	byName := make(map[protocol.Project]*runs.Candidate, len(projects))
	for i := range projects {
		byName[projects[i].Project] = &projects[i]
	}
	finished := map[*runs.Candidate]bool{} // false while the walk is below it
	var sound func(c *runs.Candidate) bool
	sound = func(c *runs.Candidate) bool {
		if done, seen := finished[c]; seen {
			return done
		}
		finished[c] = false
		for _, name := range c.After {
			if parent := byName[name]; parent != nil && (parent.Group > c.Group || !sound(parent)) {
				return false
			}
		}
		finished[c] = true
		return true
	}
	for i := range projects {
		if !sound(&projects[i]) {
			return fmt.Errorf("the dependencies of project %q form a cycle; check depends_on and execution_order_group", projects[i].Project)
		}
	}
	return nil
}
