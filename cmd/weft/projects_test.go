package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// workingCopy is a git checkout whose branch main has one commit.
type workingCopy struct {
	tb  testing.TB
	dir string
}

func newWorkingCopy(tb testing.TB, files map[string]string) workingCopy {
	w := workingCopy{tb, tb.TempDir()}
	w.write(files)
	past := time.Now().Add(-time.Minute) // git reads again each file that is as new as its index
	for name := range files {
		if err := os.Chtimes(filepath.Join(w.dir, name), past, past); err != nil {
			tb.Fatal(err)
		}
	}
	w.git("init", "--quiet", "-b", "main")
	w.git("add", ".")
	w.git("-c", "user.name=author", "-c", "user.email=author@example.com", "-c", "gc.auto=0", "commit", "--quiet", "-m", "Start")
	return w
}

// write removes a file whose content is empty.
func (w workingCopy) write(files map[string]string) {
	for name, content := range files {
		path := filepath.Join(w.dir, name)
		steps := []error{os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)}
		if content == "" {
			steps = append(steps, os.Remove(path))
		}
		for _, err := range steps {
			if err != nil {
				w.tb.Fatal(err)
			}
		}
	}
}

func (w workingCopy) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(w.tb.Context(), program, args...)
	cmd.Dir = w.dir
	cmd.Env = []string{"RUN_AS_WEFT=1", "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull}
	return cmd
}

func (w workingCopy) git(args ...string) string {
	out, err := w.command("git", args...).CombinedOutput()
	if err != nil {
		w.tb.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (w workingCopy) projects(from string, args ...string) (stdout, stderr string, state *os.ProcessState) {
	self, err := os.Executable()
	if err != nil {
		w.tb.Fatal(err)
	}
	var out, complaint bytes.Buffer
	cmd := w.command(self, append([]string{"projects"}, args...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = filepath.Join(w.dir, from), &out, &complaint
	if err := cmd.Run(); cmd.ProcessState == nil {
		w.tb.Fatal(err)
	}
	return out.String(), complaint.String(), cmd.ProcessState
}

var smallRepo = map[string]string{
	"live/app/main.tf":    "module \"vpc\" {\n  source = \"../../modules/vpc\"\n}\n",
	"live/db/main.tf":     "locals { db = 1 }\n",
	"old/main.tf":         "locals { old = 1 }\n",
	"modules/vpc/main.tf": "locals { v = 1 }\n",
	".gitignore":          "scratch\n",
}

func TestProjectsListsAndFilters(t *testing.T) {
	w := newWorkingCopy(t, smallRepo)
	w.write(map[string]string{"scratch/main.tf": "{", "repos.yaml": "repos: [{id: /.*/, autodiscover: {ignore_paths: [old]}}]"})
	for args, want := range map[string]string{
		"":                               "live/app\nlive/db\nold\n",
		"--base=main":                    "",
		"--include-dirs=live":            "live/app\nlive/db\n",
		"--exclude-dirs=*/{db,x},old/":   "live/app\n",
		"--autodiscover-mode=disabled":   "",
		"--repo-config=../../repos.yaml": "live/app\nlive/db\n",
	} {
		if got, complaint, state := w.projects("live/db", strings.Fields(args)...); got != want || !state.Success() {
			t.Errorf("%s: got %q and %s, want %q\n%s", args, got, state, want, complaint)
		}
	}
	for args, want := range map[string]int{"--base=nowhere": exitFailure, "--base=": exitUsage, "--include-dirs={": exitUsage, "--autodiscover-mode=on": exitUsage} {
		if got, complaint, state := w.projects(".", args); got != "" || state.ExitCode() != want {
			t.Errorf("%s: got %q and %s, want exit status %d\n%s", args, got, state, want, complaint)
		}
	}
}

func TestProjectsSaysWhyUncommittedChangesAffectThem(t *testing.T) {
	w := newWorkingCopy(t, smallRepo)
	w.write(map[string]string{"modules/vpc/main.tf": "locals { v = 2 }\n", "old/main.tf": "", "new/main.tf": smallRepo["old/main.tf"]})
	for sample, args := range map[string][]string{"projects.txt": {"--base=main"}, "projects-v1.json": {"--base=main", "--json"}} {
		want, err := os.ReadFile(filepath.Join("testdata", sample))
		check(t, err)
		got, complaint, _ := w.projects("live", args...)
		if diff := cmp.Diff(string(want), strings.ReplaceAll(got, w.git("rev-parse", "main"), "COMMIT")); diff != "" {
			t.Errorf("%s (-want +got):\n%s\n%s", sample, diff, complaint)
		}
	}
}

func TestProjectsFailsOnlyIfAListedProjectIsBroken(t *testing.T) {
	w := newWorkingCopy(t, smallRepo)
	w.write(map[string]string{"modules/vpc/main.tf": "\n<<<<<<< HEAD\n"})
	if got, _, state := w.projects("."); state.ExitCode() != exitFailure || !strings.Contains(got, "error: modules/vpc/main.tf:2") {
		t.Errorf("got %q and %s", got, state)
	}
	if got, _, state := w.projects(".", "--exclude-dirs=live/app"); !state.Success() {
		t.Errorf("got %q and %s", got, state)
	}
}

// monorepo has five files for each project, and 30 modules.
func monorepo(projects int, terragrunt bool) map[string]string {
	queues := func(id, count int) (code string) {
		for i := range count {
			code += fmt.Sprintf("resource \"aws_sqs_queue\" \"q%d\" {\n  name = \"${var.name}-%d-%d\"\n  tags = { team = \"platform\" }\n}\n\n", i, id, i)
		}
		return code
	}
	files := map[string]string{"live/root.hcl": "inputs = { name = path_relative_to_include() }\n"}
	for i := range 30 {
		files[fmt.Sprintf("modules/m%d/main.tf", i)] = "variable \"name\" {}\n" + queues(i, 10)
	}
	for i := range projects {
		dir, module := fmt.Sprintf("live/account%d/p%d/", i/30, i), fmt.Sprintf("../../../modules/m%d", i%30)
		if terragrunt {
			unit := fmt.Sprintf("include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}\nterraform {\n  source = %q\n}\ninputs = { id = %d }\n", module, i)
			if i%30 > 0 {
				unit += fmt.Sprintf("dependency \"before\" {\n  config_path = \"../p%d\"\n}\n", i-1)
			}
			files[dir+"terragrunt.hcl"] = unit
			continue
		}
		files[dir+"main.tf"] = fmt.Sprintf("module \"m\" {\n  source = %q\n  name = file(\"${path.module}/policy.json\")\n}\n", module) + queues(i, 20)
		files[dir+"backend.tf"] = fmt.Sprintf("terraform {\n  required_version = \">= 1.5\"\n  backend \"s3\" {\n    key = %q\n  }\n}\n", dir)
		files[dir+"variables.tf"] = fmt.Sprintf("variable \"name\" {\n  type = string\n  default = \"p%d\"\n}\n", i)
		files[dir+"more.tf"] = strings.ReplaceAll(queues(i, 13), `"q`, `"more`)
		files[dir+"policy.json"] = fmt.Sprintf(`{"id": %d}`, i)
	}
	return files
}

// BenchmarkProjects times the whole process: all projects, and those that one module's change affects.
func BenchmarkProjects(b *testing.B) {
	for _, size := range []struct {
		name       string
		projects   int
		terragrunt bool
	}{{"900", 900, false}, {"9000", 9000, false}, {"terragrunt900", 900, true}} {
		b.Run(size.name, func(b *testing.B) {
			w := newWorkingCopy(b, monorepo(size.projects, size.terragrunt))
			w.write(map[string]string{"modules/m29/more.tf": "locals { v = 1 }\n"}) // nothing depends on its callers
			b.Run("all", func(b *testing.B) { measureProjects(b, w, size.projects) })
			b.Run("base", func(b *testing.B) { measureProjects(b, w, size.projects/30, "--base=main") })
		})
	}
}

func measureProjects(b *testing.B, w workingCopy, want int, args ...string) {
	// On Linux a child's peak starts at its parent's, so that is brought down first.
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
	var peak int64
	var cpu time.Duration
	for b.Loop() {
		_, summary, state := w.projects(".", args...)
		if !state.Success() || !strings.HasPrefix(summary, fmt.Sprint(want, " projects")) {
			b.Fatalf("want %d projects, got %s: %s", want, state, summary)
		}
		peak, cpu = max(peak, state.SysUsage().(*syscall.Rusage).Maxrss), cpu+state.UserTime()+state.SystemTime()
	}
	if runtime.GOOS == "linux" { // which counts in KiB
		peak <<= 10
	}
	b.ReportMetric(float64(peak)/1e6, "peak-MB")
	b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
}
