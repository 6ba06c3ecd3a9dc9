package terragrunt

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/terraweft/weft/worker/internal/excerpt"
	"github.com/terraweft/weft/worker/internal/launcher"
	"github.com/terraweft/weft/worker/internal/toolbox"
)

// title is the first line of the tool's answer to -version.
func title(tool toolbox.Tool) string {
	if tool.Name == toolbox.Tofu {
		return "OpenTofu v" + tool.Version.String()
	}
	return "Terraform v" + tool.Version.String()
}

// program finds the binary that the shim stands for in a call.
func (s *Session) program(req request) (string, error) {
	dirs := s.realPATH(req.Env)
	if req.Name != ownShim {
		return s.lookPath(req.Name, dirs)
	}
	if chosen := req.Env[programVariable]; chosen != "" {
		return s.lookPath(chosen, dirs)
	}
	var binary string
	if s.locked(func() { binary = s.binary }); binary == "" || binary == s.config.Tool.Name {
		return s.config.Tool.Path, nil
	}
	// A unit that says terraform means it, even where scripts get OpenTofu by that name.
	return s.lookPath(binary, slices.DeleteFunc(dirs, func(dir string) bool { return dir == s.config.Aliases }))
}

func (s *Session) lookPath(name string, dirs []string) (string, error) {
	if filepath.IsAbs(name) {
		dirs = []string{"/"}
	} else if strings.Contains(name, "/") {
		dirs = []string{s.unitDir()}
	}
	for _, dir := range dirs {
		if found, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(found) {
			if filepath.Dir(found) == s.config.Aliases {
				found = s.config.Tool.Path
			}
			return found, nil
		}
	}
	return "", fmt.Errorf("the program %q is not on this worker: install it, or correct terraform_binary or TG_TF_PATH", name)
}

func (s *Session) realPATH(env map[string]string) []string {
	return slices.DeleteFunc(filepath.SplitList(env["PATH"]), func(dir string) bool { return dir == s.shims })
}

// toolAt asks a binary other than the project's what it is, once.
func (s *Session) toolAt(ctx context.Context, program string, env map[string]string) (tool toolbox.Tool, err error) {
	var known bool
	if s.locked(func() { tool, known = s.tools[program] }); known {
		return tool, nil
	}
	out := excerpt.Tail{Limit: maxErrors}
	if err := (launcher.Order{Program: program, Env: env}).Run(ctx, s.unitDir(), &out, io.Discard, "-version"); err != nil {
		return tool, fmt.Errorf("%s -version failed: %w", program, err)
	}
	text, _ := out.Text()
	match := regexp.MustCompile(`(?m)^(Terraform|OpenTofu) v(\S+)`).FindStringSubmatch(text)
	if match == nil {
		return tool, fmt.Errorf("%s -version names neither Terraform nor OpenTofu: correct terraform_binary or TG_TF_PATH", program)
	}
	tool = toolbox.Tool{Name: toolbox.Terraform, Path: program}
	if match[1] == "OpenTofu" {
		tool.Name = toolbox.Tofu
	}
	if tool.Version, err = version.NewVersion(match[2]); err != nil {
		return tool, fmt.Errorf("%s -version: %w", program, err)
	}
	s.locked(func() { s.tools[program] = tool })
	return tool, nil
}
