package graph

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
)

// FindArgs returns the arguments of the call that Options.Terragrunt makes, in the tree's root.
func FindArgs() []string {
	return []string{"find", "--json", "--dependencies", "--include", "--reading"}
}

// foundUnit is an entry of Terragrunt's answer, with paths from the root. Terragrunt lists a unit
// that it cannot evaluate with nothing but its path, and succeeds. So an answer only ever adds.
type foundUnit struct {
	Path         string            `json:"path"`
	Include      map[string]string `json:"include"`
	Dependencies []string          `json:"dependencies"`
	Reading      []string          `json:"reading"`
}

func askTerragrunt(ctx context.Context, find func(context.Context) ([]byte, error)) (map[string]*foundUnit, error) {
	if find == nil {
		return nil, errors.New("terragrunt is not available")
	}
	answer, err := find(ctx)
	if err != nil {
		return nil, fmt.Errorf("terragrunt find: %w", err)
	}
	var units []foundUnit
	if err := json.Unmarshal(answer, &units); err != nil {
		return nil, fmt.Errorf("read the answer of terragrunt find: %w", err)
	}
	byDir := make(map[string]*foundUnit, len(units))
	for i := range units {
		byDir[path.Clean(units[i].Path)] = &units[i]
	}
	return byDir, nil
}

func (f *foundUnit) include(label string) (name string, ok bool) {
	if f != nil {
		name, ok = f.Include[label]
	}
	return name, ok && !path.IsAbs(name)
}

// readsMore reports whether Terragrunt saw the unit read anything besides its includes.
func (f *foundUnit) readsMore() bool {
	if f == nil {
		return false
	}
	includes := slices.Collect(maps.Values(f.Include))
	return slices.ContainsFunc(f.Reading, func(name string) bool { return !slices.Contains(includes, name) })
}

func (u *unit) adoptHint() {
	if u.hint == nil {
		return
	}
	const why = "Terragrunt lists it as read"
	for _, text := range u.hint.Reading {
		for _, name := range fromRoot(text, []string{"."}) {
			if u.note(name, why); !slices.Contains(u.parents, name) {
				u.guessConfig(name, why)
			}
		}
	}
	for _, dir := range u.hint.Dependencies {
		u.dependOn(site{u.own.file.path, 1, "a dependency"}, dir, ".")
	}
}
