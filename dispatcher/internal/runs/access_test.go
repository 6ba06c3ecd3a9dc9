package runs_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/terraweft/weft/dispatcher/internal/command"
	"github.com/terraweft/weft/dispatcher/internal/forge"
	"github.com/terraweft/weft/dispatcher/internal/runs"
	"github.com/terraweft/weft/protocol"
)

func (w *world) decide(dir string, allow bool) {
	w.tweaks[dir] = func(c *runs.Candidate) { c.Decision = &runs.Decision{Allow: allow, Rule: "rule-" + dir} }
}

// trail is "kind dir result rule" for each audit entry since the last call.
func (w *world) trail() string {
	var rows []string
	for _, stored := range w.audit {
		entry, err := protocol.Decode[protocol.AuditEntry](stored.Value)
		if err != nil {
			w.t.Fatal(err)
		}
		rows = append(rows, strings.TrimSpace(fmt.Sprint(entry.Kind, " ", entry.Project.Dir, " ", entry.Result, " ", entry.Rule)))
	}
	w.audit = nil
	return strings.Join(rows, ", ")
}

func TestAllowedProjectsOfAMixedMergeRequestGoAhead(t *testing.T) {
	w := newWorld(t)
	w.decide("dev", true)
	w.decide("prod", false)
	w.ready(1, "dev", "prod")
	is(t, w.plans(1), "dev ready, prod missing denied")
	is(t, w.locks(), "dev 1")
	is(t, w.trail(), "decision dev allowed rule-dev, decision prod denied rule-prod")

	w.decide("prod", true)
	w.ready(1, "dev", "prod")
	w.decide("prod", false)
	w.trail()
	w.say(1, command.Apply)
	is(t, w.drain(), "apply dev")
	is(t, w.lastReply(1), "dev succeeded, prod skipped denied")
	is(t, w.trail(), "decision dev allowed rule-dev, decision prod denied rule-prod, start dev started rule-dev, outcome dev succeeded rule-dev")
}

func TestDeniedPlanCommandStopsNothingAndRunsNoPostHook(t *testing.T) {
	w := hooked(t)
	w.ready(1, "a")
	w.send(w.comment(1, command.Plan, "named"))
	running := w.take()
	w.decide("a", false)
	w.decide("named", false)
	w.say(1, command.Plan)
	is(t, w.drain(), "")
	is(t, w.succeed(running), protocol.VerdictOK)
	is(t, w.plans(1), "a ready, named ready")
}

func TestUnlockReachesOnlyAllowedProjects(t *testing.T) {
	w := newWorld(t)
	w.ready(1, "dev", "prod")
	unlock := w.comment(1, command.Unlock, "")
	unlock.Decisions = []runs.ProjectDecision{
		{Project: project("dev"), Decision: runs.Decision{Allow: true, Rule: "devs"}}, {Project: project("prod")},
	}
	w.send(unlock)
	is(t, w.locks(), "prod 1")
	is(t, w.trail(), "decision dev allowed devs, decision prod denied, unlock dev was ready devs")
}

func TestAutoplanHasOnlyThePushersRights(t *testing.T) {
	w := newWorld(t)
	w.configure(func(c *runs.Config) { c.Gated = true })
	w.edit(1, func(live *forge.MergeRequest) { live.Author.Name = "author" })
	var pushes []runs.Event
	for _, user := range []string{"admin", "developer"} {
		w.commit(1, "a")
		pushes = append(pushes, w.event(1, forge.EventChanged))
		pushes[len(pushes)-1].Trigger.User.Name = user
	}
	for _, push := range pushes {
		push.Sighting = w.sighting(1)
		w.send(push)
	}
	discovery, _ := w.next()
	is(t, discovery.spec.Request.User, "developer")
}

func TestWaitingApplyDoesNotCoverAPlanThatSomeoneAsksFor(t *testing.T) {
	w := chain(t)
	w.send(w.comment(1, command.Apply, ""))
	for range 2 { // dns and net
		apply := w.take()
		w.start(apply)
		w.succeed(apply)
	}
	w.take() // Weft's own new plan of db
	w.send(w.comment(1, command.Plan, "db"))
	is(t, w.drain(), "plan db, plan app")
	is(t, w.plans(1), "app ready, db ready, dns applied, net applied")
}

func TestJobsGoToTheirPhasesPoolWithItsRole(t *testing.T) {
	w := newWorld(t)
	w.tweaks["a"] = func(c *runs.Candidate) {
		c.ForPlan.Access.Profiles = []protocol.Profile{{Name: "read"}}
		c.ForApply = runs.Placement{Pool: "prod", Access: protocol.Access{Profiles: []protocol.Profile{{Name: "write"}}}}
	}
	w.push(1, "a")
	plan := w.take()
	is(t, plan.spec.Access.Profiles[0].Name, "read")
	w.succeed(plan)
	w.show(1)
	w.say(1, command.Apply)
	discovery, _ := w.next()
	w.succeed(discovery)
	queued := w.queue[0]
	is(t, queued.Pool, "prod")
	_, verdict := w.tryClaim(queued.Message.Job)
	is(t, verdict, protocol.VerdictGone)
	grant, _ := w.machine.Claim(runs.Ticket{Caller: protocol.Caller{Pool: "prod"}, Job: queued.Message.Job, Attempt: "x"})
	is(t, grant.Spec.Access.Profiles[0].Name, "write")
}

func TestFailedPolicyNeedsItsOwnersApproval(t *testing.T) {
	w := newWorld(t)
	w.findings.Policies = []runs.PolicyResult{{Set: "tags", Failed: 1, Digest: "x", Needs: 2}}
	w.ready(1, "a")
	approve := func(user string, owns ...string) {
		comment := w.comment(1, command.ApprovePolicies, "")
		comment.Trigger.User.Name, comment.Owns = user, owns
		w.send(comment)
	}
	approve("outsider")
	approve("one", "tags")
	approve("one", "tags")
	w.say(1, command.Apply)
	is(t, w.drain(), "")
	is(t, w.lastReply(1), "a skipped policy")

	approve("two", "tags")
	w.say(1, command.Plan)
	w.drain()
	is(t, w.view(1).Plans[0].PassesPolicies(), false) // a new plan starts afresh
	w.show(1)
	approve("one", "tags")
	approve("two", "tags")
	w.say(1, command.Apply)
	is(t, w.drain(), "apply a")
}
