package repoconfig

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/google/shlex"
	"go.yaml.in/yaml/v3"

	"github.com/terraweft/weft/internal/yamlfile"
	"github.com/terraweft/weft/protocol"
)

// defaultWorkflow names the workflow of a project for which none is chosen.
const defaultWorkflow = "default"

// maxStageBytes limits a stage's steps, which travel in one message.
const maxStageBytes = 256 << 10

var stepKinds = []string{"init", "plan", "apply", "show", "policy_check", "import", "state_rm", "run", "env", "multienv"}

func builtInWorkflow() Workflow {
	return Workflow{
		Plan:        []protocol.Step{{Kind: protocol.StepInit}, {Kind: protocol.StepPlan}},
		Apply:       []protocol.Step{{Kind: protocol.StepApply}},
		PolicyCheck: []protocol.Step{{Kind: protocol.StepShow}, {Kind: protocol.StepPolicyCheck}},
		Import:      []protocol.Step{{Kind: protocol.StepInit}, {Kind: protocol.StepImport}},
		StateRm:     []protocol.Step{{Kind: protocol.StepInit}, {Kind: protocol.StepStateRm}},
	}
}

func (r *reader) workflows(f field) map[string]Workflow {
	workflows := map[string]Workflow{}
	for _, named := range r.Pairs(f) {
		w := builtInWorkflow()
		r.Object(named, "a workflow", keys{
			"plan":         r.stage(&w.Plan),
			"apply":        r.stage(&w.Apply),
			"policy_check": r.stage(&w.PolicyCheck),
			"import":       r.stage(&w.Import),
			"state_rm":     r.stage(&w.StateRm),
		})
		workflows[named.Key] = w
	}
	return workflows
}

func (r *reader) stage(steps *[]protocol.Step) func(field) {
	return func(stage field) {
		if stage.Is(yaml.SequenceNode) {
			r.Refuse(stage.At, `the list of the %s stage belongs under "steps:"`, stage.Key)
			return
		}
		r.Object(stage, "a stage", keys{"steps": func(f field) {
			*steps = listOf(r, f, func(f field) protocol.Step {
				step := r.step(f)
				r.checkPlace(f, step.Kind, protocol.StepKind(stage.Key))
				if strings.Contains(step.Script.Command, "POLICYCHECKFILE") {
					r.Announce(f.At, "$POLICYCHECKFILE holds only what scripts write to it: policies are evaluated on the dispatcher, after the job")
				}
				return step
			})
			if encoded, _ := json.Marshal(*steps); len(encoded) > maxStageBytes {
				r.Refuse(f.At, "these steps take more than %d KiB; move long scripts into files", maxStageBytes>>10)
			}
		}})
	}
}

// checkPlace keeps a built-in step from changing state under another command's name. A stage is named after its main step.
func (r *reader) checkPlace(f field, step, stage protocol.StepKind) {
	switch step {
	case protocol.StepApply, protocol.StepImport, protocol.StepStateRm, protocol.StepPolicyCheck:
		if step != stage {
			r.Refuse(f.At, "the %s step cannot run in the %s stage; move it to the %[1]s stage", step, stage)
		}
	case protocol.StepPlan:
		if stage == protocol.StepApply {
			r.Refuse(f.At, "the plan step cannot run in the apply stage, which applies the plan that was shown; remove it")
		}
	default:
	}
}

func (r *reader) step(f field) protocol.Step {
	body := field{At: f.At}
	if f.Is(yaml.MappingNode) {
		pairs := r.Pairs(f)
		if len(pairs) == 0 {
			r.Refuse(f.At, "the step is empty; fill it in or remove it")
			return protocol.Step{}
		}
		body = pairs[0]
		if len(pairs) > 1 {
			r.Refuse(pairs[1].At, `a step has one key; indent %s under %s, or start a new step with "- "`, yamlfile.Quote(pairs[1].Key), yamlfile.Quote(body.Key))
			return protocol.Step{}
		}
	} else if name, ok := r.Scalar(f); ok {
		body.Key = name
	} else {
		return protocol.Step{}
	}

	step := protocol.Step{Kind: protocol.StepKind(body.Key)}
	switch {
	case !slices.Contains(stepKinds, body.Key) && strings.ContainsAny(body.Key, " /"):
		r.Refuse(body.At, `%s is not a kind of step; to run a command, put "run: " before it`, yamlfile.Quote(body.Key))
	case !slices.Contains(stepKinds, body.Key):
		r.Refuse(body.At, "%s is not a kind of step%s", yamlfile.Quote(body.Key), r.Hint(body.Key, stepKinds))
	case step.Kind == protocol.StepRun || step.Kind == protocol.StepMultiEnv:
		r.scriptStep(body, &step)
	case step.Kind == protocol.StepEnv:
		r.envStep(body, &step)
	default:
		r.Object(body, "the "+body.Key+" step", keys{"extra_args": func(f field) { step.ExtraArgs = listOf(r, f, r.text) }})
	}
	if isCheck(step) {
		step.ExtraArgs = r.conftestArgs(body, step.ExtraArgs)
	}
	return step
}

// withScript adds the keys of a script, whose text is under commandKey.
func (r *reader) withScript(script *protocol.Script, commandKey string, valid keys) keys {
	valid[commandKey] = func(f field) { script.Command = r.checked(f, commandFault) }
	valid["shell"] = func(f field) { script.Shell = strings.TrimSpace(r.text(f)) }
	valid["shellArgs"] = func(f field) {
		if f.Is(yaml.SequenceNode) {
			script.ShellArgs = listOf(r, f, r.text)
		} else {
			script.ShellArgs = strings.Fields(r.text(f))
		}
	}
	return valid
}

func (r *reader) scriptStep(f field, step *protocol.Step) {
	if what := "the " + f.Key + " step"; f.Is(yaml.MappingNode) || !f.IsSet() {
		found := r.Object(f, what, r.withScript(&step.Script, "command", keys{"output": func(f field) { r.output(f, step) }}))
		r.Require(f, what, found, "command")
	} else {
		step.Script.Command = r.checked(f, commandFault)
	}
	if r.legacy && step.Kind == protocol.StepRun {
		words, err := shlex.Split(step.Script.Command)
		if err != nil {
			r.Refuse(f.At, "version 2 splits a command into words, and cannot split this one: %v", err)
		}
		step.Script.Command = strings.Join(words, " ")
	}
}

func (r *reader) output(f field, step *protocol.Step) {
	modes := []protocol.OutputMode{protocol.OutputShow, protocol.OutputHide}
	if step.Kind == protocol.StepRun {
		modes = append(modes, protocol.OutputStripRefreshing, protocol.OutputMarkdown)
	}
	items := []field{f}
	if f.Is(yaml.SequenceNode) {
		items = r.List(f)
	}
	for _, item := range items {
		if !item.Is(yaml.MappingNode) || step.Kind != protocol.StepRun {
			step.Output = append(step.Output, oneOf(r, item, modes...))
			continue
		}
		found := r.Object(item, "an output filter", keys{"filter_regex": func(f field) {
			if expression := r.checked(f, commandFault); r.compile(f, expression) != nil {
				step.Filters = append(step.Filters, expression)
			}
		}})
		r.Require(item, "an output filter", found, "filter_regex")
	}
}

func (r *reader) envStep(f field, step *protocol.Step) {
	found := r.Object(f, "the env step", r.withScript(&step.Script, "command", keys{
		"name":  func(f field) { step.Name = r.checked(f, variableFault) },
		"value": func(f field) { step.Value = r.text(f) },
	}))
	r.Require(f, "the env step", found, "name")
	_, hasValue := found["value"]
	switch hasCommand := found["command"].IsSet(); {
	case hasCommand && found["value"].IsSet():
		r.Refuse(f.At, `the env step has both "value" and "command"; keep one of them`)
	case !hasCommand && !hasValue && f.Is(yaml.MappingNode):
		r.Refuse(f.At, `the env step needs "value" or "command"`)
	case !hasCommand && (found["shell"].IsSet() || found["shellArgs"].IsSet()):
		r.Refuse(f.At, `the env step has a shell but no "command" for it`)
	}
}
