package toolbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/terraweft/weft/protocol"
)

// maxVersionBytes bounds what a project may give as its version, regular expression included.
const maxVersionBytes = 256

var distributions = map[protocol.Distribution]kind{"": terraform, protocol.Terraform: terraform, protocol.OpenTofu: tofu}

// Resolve returns the Terraform or OpenTofu for a project: by want.Version, else by want.Required,
// else the default. So the zero Tool gives the worker's default.
func (b *Box) Resolve(ctx context.Context, want protocol.Tool) (Tool, error) {
	distribution := cmp.Or(want.Distribution, b.DefaultDistribution)
	k, known := distributions[distribution]
	if !known {
		return Tool{}, fmt.Errorf("%q is not a distribution: use %s or %s", distribution, protocol.Terraform, protocol.OpenTofu)
	}
	required, err := parseRequired(want.Required)
	if form := strings.TrimSpace(want.Version); form != "" {
		tool, err := b.byForm(ctx, k, form, required, err)
		if err != nil {
			return Tool{}, fmt.Errorf("%s asks for %.80q, but %w", cmp.Or(want.From, "terraform_version"), form, err)
		}
		return tool, nil
	}
	if len(required) == 0 { // also if a constraint is malformed: init reports that with its line
		return b.byDefault(ctx, k, nil)
	}
	tool, err := b.byRequired(ctx, k, required)
	if err != nil {
		return Tool{}, fmt.Errorf("required_version asks for %.200q, but %w", strings.Join(want.Required, ", "), err)
	}
	return tool, nil
}

// parseRequired uses the library with which Terraform checks required_version. The rules for providers differ.
func parseRequired(texts []string) (version.Constraints, error) {
	if len(texts) == 0 {
		return nil, nil
	}
	return version.NewConstraint(strings.Join(texts, ","))
}

var errUnfit = errors.New("the default version does not fit")

// byDefault downloads nothing that does not fit. The default version is of the default
// distribution, so for the other one it counts only if PATH has no plain binary.
func (b *Box) byDefault(ctx context.Context, k kind, required version.Constraints) (Tool, error) {
	if b.DefaultVersion == "" || k != distributions[b.DefaultDistribution] {
		switch tool, err := b.inspect(ctx, k, k.name); {
		case err == nil && !required.Check(tool.Version.Core()):
			return Tool{}, errUnfit
		case !errors.Is(err, exec.ErrNotFound):
			return tool, err
		case b.DefaultVersion == "":
			return Tool{}, fmt.Errorf("this worker has no default %s (%s): put %s on its PATH, set --default-tf-version, or give the project a version",
				k.title, inventory(b.installed(ctx, k)), k.name)
		}
	}
	if v, err := parseExact(b.DefaultVersion); err == nil && !required.Check(v.Core()) {
		return Tool{}, errUnfit
	}
	tool, err := b.Exact(ctx, k.name, b.DefaultVersion)
	if err != nil {
		return Tool{}, fmt.Errorf("--default-tf-version: %w", err)
	}
	return tool, nil
}

func (b *Box) byRequired(ctx context.Context, k kind, required version.Constraints) (Tool, error) {
	if tool, err := b.byDefault(ctx, k, required); err == nil {
		return tool, nil
	}
	if pinned := lowestNamed(required, "", "="); pinned != nil {
		return b.get(ctx, k, pinned)
	}
	tool, err := b.pick(ctx, k, required.Check, slices.MaxFunc)
	if err != nil && b.Download {
		// Any version that fits is right, so an outage of the release site need not fail the project.
		if fitting := filter(b.installed(ctx, k), required.Check); len(fitting) > 0 {
			return b.get(ctx, k, fitting[len(fitting)-1])
		}
	}
	return tool, err
}

// byForm reads the forms of tfenv and tofuenv. Only some need the constraints, and so care whether they are malformed.
func (b *Box) byForm(ctx context.Context, k kind, form string, required version.Constraints, malformed error) (Tool, error) {
	if len(form) > maxVersionBytes {
		return Tool{}, fmt.Errorf("that is over the limit of %d bytes", maxVersionBytes)
	}
	word, pattern, hasPattern := strings.Cut(form, ":")
	word = strings.ToLower(word)
	allowed := func(v *version.Version) bool { return v.Prerelease() == "" && required.Check(v) }
	switch {
	case word == "latest" && hasPattern:
		matcher, err := regexp.Compile(strings.TrimSpace(pattern))
		if err != nil {
			return Tool{}, fmt.Errorf("its pattern is not valid: %w", err)
		}
		return b.pick(ctx, k, func(v *version.Version) bool { return matcher.MatchString(v.String()) }, slices.MaxFunc)
	case word == "latest":
		return b.pick(ctx, k, func(v *version.Version) bool { return v.Prerelease() == "" }, slices.MaxFunc)
	case hasPattern || word != "latest-allowed" && word != "min-required":
		exact, err := parseExact(form)
		if err != nil {
			return Tool{}, errors.New("that is not a version: write one such as 1.9.0, or latest, latest:REGEX, latest-allowed or min-required")
		}
		return b.get(ctx, k, exact)
	case malformed != nil:
		return Tool{}, fmt.Errorf("required_version is not valid: %w", malformed)
	case word == "latest-allowed":
		return b.pick(ctx, k, allowed, slices.MaxFunc)
	case len(required) == 0:
		return Tool{}, errors.New("the project has no required_version: add one, or name a version")
	}
	if lowest := lowestNamed(required, "", "=", ">=", "~>"); lowest != nil {
		return b.get(ctx, k, lowest)
	}
	return b.pick(ctx, k, allowed, slices.MinFunc)
}

// lowestNamed returns the version that follows one of the operators, if it meets all the
// constraints. The operators are lower bounds, so at most one version can.
func lowestNamed(required version.Constraints, operators ...string) *version.Version {
	var lowest *version.Version
	for _, constraint := range required {
		text := strings.TrimSpace(constraint.String())
		number := strings.TrimLeft(text, "<>=!~")
		v, err := parseExact(number)
		if err == nil && slices.Contains(operators, strings.TrimSuffix(text, number)) && (lowest == nil || v.GreaterThan(lowest)) {
			lowest = v
		}
	}
	if lowest == nil || !required.Check(lowest) {
		return nil
	}
	return lowest
}

// extreme is slices.MinFunc or slices.MaxFunc.
type extreme func([]*version.Version, func(a, b *version.Version) int) *version.Version

// pick chooses among the versions that are installed or, with downloads on, released.
func (b *Box) pick(ctx context.Context, k kind, fits func(*version.Version) bool, best extreme) (Tool, error) {
	installed := b.installed(ctx, k)
	candidates, remedy := installed, fmt.Sprintf("install one on PATH as %s<version>, or allow --tf-download", k.name)
	if b.Download {
		released, err := b.released(ctx, k)
		if err != nil {
			return Tool{}, fmt.Errorf("the releases of %s cannot be listed: %w (%s): check %s, or name an exact version",
				k.title, err, inventory(installed), k.urlFlag)
		}
		candidates, remedy = slices.Concat(installed, released), "no release does either, so ask for another version"
	}
	fitting := filter(candidates, func(v *version.Version) bool { return k.supports(v) == nil && fits(v) })
	if len(fitting) == 0 {
		return Tool{}, fmt.Errorf("this worker has no %s that fits (%s; the oldest that works is %s): %s", k.title, inventory(installed), k.oldest, remedy)
	}
	return b.get(ctx, k, best(fitting, (*version.Version).Compare))
}

func filter(versions []*version.Version, keep func(*version.Version) bool) []*version.Version {
	return slices.DeleteFunc(slices.Clone(versions), func(v *version.Version) bool { return !keep(v) })
}
