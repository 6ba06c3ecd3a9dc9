package planpolicy

import (
	"errors"
	"fmt"
	"io"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/util"
)

func readPlan(planJSON io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(planJSON, MaxPlanBytes+1))
	if err != nil {
		return nil, fmt.Errorf("the plan JSON could not be read: %w; plan again", err)
	}
	if len(text) > MaxPlanBytes {
		return nil, fmt.Errorf("the plan JSON is larger than %d MiB; split the project", MaxPlanBytes>>20)
	}
	return text, nil
}

// parsePlan refuses JSON that is not a plan, in which no rule would find anything to deny.
func parsePlan(text []byte) (ast.Value, error) {
	var plan map[string]any
	if err := util.UnmarshalJSON(text, &plan); err != nil {
		return nil, fmt.Errorf("the plan JSON is not valid: %w; it must be what terraform show -json prints", err)
	}
	if plan["format_version"] == nil {
		return nil, errors.New("the plan JSON has no format_version; it must be what terraform show -json prints")
	}
	return ast.InterfaceToValue(plan)
}
