package runs_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/terraweft/weft/dispatcher/internal/command"
	"github.com/terraweft/weft/dispatcher/internal/forge"
	"github.com/terraweft/weft/dispatcher/internal/runs"
	"github.com/terraweft/weft/internal/repoconfig"
	"github.com/terraweft/weft/protocol"
)

var (
	replaySeed = flag.Uint64("seed", 0, "replay this one random history")
	histories  = flag.Uint64("histories", 400, "how many random histories to run")
)

const (
	simulatedMRs   = 3
	simulatedSteps = 70
)

var simulatedDirs = []string{"a", "empty", "b", "c"}

// simulation does at random what people, workers and faults can do, and keeps
// its own account of what was shown and applied.
type simulation struct {
	*world
	random  *rand.Rand
	delayed []runs.Event
	claims  []claim
	asked   map[int]int                            // typed commands, by merge request
	replied map[protocol.RunID]int                 // to the merge request
	shown   map[string]bool                        // by merge request, head and fingerprint
	started map[protocol.Digest]protocol.AttemptID // by bundle
}

func TestRandomHistoriesKeepTheRules(t *testing.T) {
	first, last := uint64(1), *histories
	if *replaySeed != 0 {
		first, last = *replaySeed, *replaySeed
	}
	applies := 0
	for seed := first; seed <= last; seed++ {
		applies += simulate(t, seed)
	}
	t.Logf("%d applies in %d histories", applies, last-first+1)
	if *replaySeed == 0 && applies < int(last/4) {
		t.Error("the histories seldom get as far as an apply")
	}
}

func simulate(t *testing.T, seed uint64) (applies int) {
	done := false
	defer func() {
		if !done {
			t.Logf("replay with -run %s -seed %d", t.Name(), seed)
		}
	}()
	s := &simulation{
		world: newWorld(t), random: rand.New(rand.NewPCG(seed, 0)), asked: map[int]int{}, replied: map[protocol.RunID]int{},
		shown: map[string]bool{}, started: map[protocol.Digest]protocol.AttemptID{},
	}
	s.vary()
	for mr := 1; mr <= simulatedMRs; mr++ {
		s.push(mr, s.someDirs()...)
	}
	for range simulatedSteps {
		s.step()
		s.checkLocks()
	}
	s.windDown()
	done = true
	return len(s.started)
}

// vary gives each history its own mix of order, lock modes, hooks and automerge.
func (s *simulation) vary() {
	modes := []repoconfig.LockMode{repoconfig.LockOnPlan, repoconfig.LockOnPlan, repoconfig.LockOnPlan, repoconfig.LockOnApply, repoconfig.LockDisabled}
	ordered := s.random.IntN(2) == 0
	for i, dir := range simulatedDirs {
		mode, parent, deleted := pick(s, modes), s.random.IntN(i+1), s.random.IntN(12) == 0
		s.tweaks[dir] = func(c *runs.Candidate) {
			if c.Locking, c.Deleted = mode, deleted; ordered && parent < i {
				c.After, c.Group = []protocol.Project{project(simulatedDirs[parent])}, i/3
			}
		}
	}
	s.findings.Automerge, s.findings.SerialApply = s.random.IntN(2) == 0, s.random.IntN(4) == 0
	if s.random.IntN(3) == 0 {
		s.configure(func(c *runs.Config) { c.Rules = rules(s.t, withHooks) })
	}
}

func pick[T any](s *simulation, from []T) T { return from[s.random.IntN(len(from))] }

func (s *simulation) someDirs() []string {
	return slices.DeleteFunc(slices.Clone(simulatedDirs), func(string) bool { return s.random.IntN(2) == 0 })
}

func (s *simulation) step() {
	mr := 1 + s.random.IntN(simulatedMRs)
	switch n := s.random.IntN(100); {
	case n < 6:
		s.commit(mr, s.someDirs()...)
		s.deliver(s.event(mr, forge.EventChanged))
	case n < 9:
		state := pick(s, []forge.State{forge.Open, forge.Open, forge.Closed, forge.Merged})
		s.edit(mr, func(live *forge.MergeRequest) { live.State = state })
		s.deliver(s.event(mr, pick(s, []forge.EventKind{forge.EventEnded, forge.EventReopened})))
	case n < 25:
		verbs := []command.Verb{command.Apply, command.Apply, command.Apply, command.Apply, command.Plan, command.Cancel, command.Unlock, command.Import}
		s.asked[mr]++
		comment := s.comment(mr, pick(s, verbs), pick(s, []string{"", "", "", "a", "other"}))
		comment.Command.Destroy = comment.Command.Verb == command.Plan && comment.Command.Select.Dir == "a" && s.random.IntN(2) == 0
		s.deliver(comment)
	case n < 29 && len(s.delayed) > 0:
		s.resend(pick(s, s.delayed))
	case n < 30:
		s.outputs[pick(s, simulatedDirs)]++
	case n < 31:
		s.inputs[pick(s, simulatedDirs)]++
	case n < 33:
		s.restart()
	case n < 35:
		s.silence()
	case n < 48:
		s.publish(mr)
	default:
		for range 3 {
			s.work()
		}
	}
}

// deliver handles an event now or later, and perhaps again.
func (s *simulation) deliver(event runs.Event) {
	if s.delayed = append(s.delayed, event); s.random.IntN(8) > 0 {
		s.send(event)
	}
}

func (s *simulation) resend(event runs.Event) {
	event.Sighting = s.sighting(event.MR.Number)
	s.send(event)
}

func (s *simulation) publish(mr int) {
	view, _ := s.machine.View(mrOf(mr))
	for _, plan := range view.Plans {
		if plan.State == runs.PlanReady {
			s.shown[fmt.Sprint(mr, plan.Head, plan.Result.Fingerprint)] = true
		}
	}
	for _, reply := range s.show(mr) {
		s.replied[reply.ID] = mr
	}
}

// work takes one step of any worker, also of one that has lost its job long ago.
func (s *simulation) work() {
	if s.random.IntN(2) == 0 || len(s.claims) == 0 {
		s.random.Shuffle(len(s.queue), func(i, j int) { s.queue[i], s.queue[j] = s.queue[j], s.queue[i] })
		if c, ok := s.next(); ok {
			s.claims = append(s.claims, c)
			return
		}
	}
	if len(s.claims) == 0 {
		return
	}
	i := s.random.IntN(len(s.claims))
	c := s.claims[i]
	switch n := s.random.IntN(20); {
	case n == 0:
		s.finish(c, protocol.Result{Outcome: protocol.Failed})
	case n == 1:
		s.finish(c, protocol.Result{Outcome: protocol.HandedBack})
	case c.spec.Kind.ChangesState() && s.started[spends(c)] != c.Attempt:
		if s.start(c) == protocol.VerdictOK {
			s.checkStart(c)
			return
		}
	default:
		s.succeed(c)
	}
	s.claims = slices.Delete(s.claims, i, i+1)
}

func spends(c claim) protocol.Digest {
	if c.spec.Bundle == nil {
		return protocol.Digest(c.Job)
	}
	return c.spec.Bundle.SHA256
}

func (s *simulation) checkStart(c claim) {
	bundle, mr := spends(c), c.spec.MR.Number
	if s.started[bundle] != "" {
		s.t.Fatalf("bundle %s started twice", bundle)
	}
	s.started[bundle] = c.Attempt
	if c.spec.Kind == protocol.JobApply && !s.shown[fmt.Sprint(mr, c.spec.Source.Head, s.fingerprints[bundle])] {
		s.t.Fatalf("the changes of bundle %s were never shown", bundle)
	}
	if live := s.live[mr]; live.State != forge.Open || live.Head != c.spec.Source.Head {
		s.t.Fatalf("an apply of %s started on %+v", c.spec.Source.Head, live)
	}
}

// checkLocks compares the stored locks with what each merge request is told.
func (s *simulation) checkLocks() {
	holder, waiting := map[string]int{}, map[string]bool{}
	for _, lock := range s.storedLocks() {
		holder[lock.Project.Dir] = lock.Holder.MR
		for _, waiter := range lock.Line {
			waiting[fmt.Sprint(lock.Project.Dir, waiter.MR)] = true
		}
	}
	for mr := 1; mr <= simulatedMRs; mr++ {
		view, _ := s.machine.View(mrOf(mr))
		for _, plan := range view.Plans {
			place := fmt.Sprint(plan.Project.Dir, mr)
			needLock := []runs.PlanState{runs.PlanApplying, runs.PlanUnknown}
			if plan.Locking == repoconfig.LockOnPlan {
				needLock = append(needLock, runs.PlanDue, runs.PlanPlanning, runs.PlanReady)
			}
			if slices.Contains(needLock, plan.State) && holder[plan.Project.Dir] != mr || waiting[place] != (plan.State == runs.PlanWaiting) {
				s.t.Fatalf("!%d has %s, and the locks are %s", mr, s.plans(mr), s.locks())
			}
			delete(waiting, place)
		}
	}
	is(s.t, len(waiting), 0)
}

// windDown lets everything finish, and checks that nothing is left over.
func (s *simulation) windDown() {
	for _, event := range s.delayed {
		s.resend(event)
	}
	s.silence()
	s.drain()
	for mr := 1; mr <= simulatedMRs; mr++ {
		s.publish(mr)
		view, _ := s.machine.View(mrOf(mr))
		is(s.t, view.Busy, false)
		for _, plan := range view.Plans {
			if slices.Contains([]runs.PlanState{runs.PlanDue, runs.PlanPlanning, runs.PlanApplying}, plan.State) || plan.Outdated {
				s.t.Fatalf("!%d is stuck with %s", mr, s.plans(mr))
			}
		}
	}
	for _, mr := range s.replied {
		s.asked[mr]--
	}
	for mr := 1; mr <= simulatedMRs; mr++ {
		is(s.t, s.asked[mr], 0)
		s.end(mr, forge.Closed)
		s.say(mr, command.Unlock)
	}
	is(s.t, s.locks(), "")
}
