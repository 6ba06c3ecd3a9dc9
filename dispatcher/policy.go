package dispatcher

import (
	"context"
	"log/slog"

	"github.com/terraweft/weft/dispatcher/internal/authz"
)

type (
	// PolicyInput is what an access policy is told.
	PolicyInput = authz.Input
	// PolicyUser is a person in a PolicyInput.
	PolicyUser = authz.User
	// PolicyPlan is the plan in a PolicyInput.
	PolicyPlan = authz.Plan
	// PolicyDecision is what an access policy answers.
	PolicyDecision = authz.Decision
)

// PolicyCommands returns the commands that an access policy decides.
func PolicyCommands() []string { return authz.Commands() }

// EvalPolicy decides one input by the access policy in dir, as a dispatcher would, but offline.
// It also returns the groups that the rules name. It fails only if the policy cannot be loaded.
func EvalPolicy(ctx context.Context, dir string, input PolicyInput, log *slog.Logger) (PolicyDecision, []string, error) {
	engine, err := authz.Open(dir, log)
	if err != nil {
		return PolicyDecision{}, nil, err
	}
	policy := engine.Current()
	return policy.Decide(ctx, input), policy.Groups(), nil
}
