package worker_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/terraweft/weft/internal/testkit"
	"github.com/terraweft/weft/protocol"
	"github.com/terraweft/weft/worker"
)

func TestFullDiskFailsTheJobAndTakesTheWorkerOutOfService(t *testing.T) {
	f := newFleet(t)
	f.commit(map[string]string{"a/main.tf": ""})
	disk := t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=16m"); err != nil {
		t.Fatalf("this test mounts a small disk, which only root can: %v", err)
	}
	t.Cleanup(func() { check(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
	config := worker.Config{
		Name: "a", Pool: protocol.DefaultPool, Slots: 1, MinFreeDisk: 4 << 20, DataDir: filepath.Join(disk, "data"), WorkRoot: filepath.Join(disk, "work"),
	}
	f.worker("a", func(c *worker.Config) { *c = config })
	conn, err := nats.Connect(f.url)
	check(t, err)
	defer conn.Close()
	twin, err := worker.New(t.Context(), config, conn, testkit.Logger(t))
	check(t, err)

	filler := filepath.Join(disk, "filler")
	full := f.stateChange("echo unsaved >errored.tfstate; cat /dev/zero >" + filler)
	result := f.run(full, protocol.Failed)
	contains(t, result.Error, "a disk is full", "worker a")
	contains(t, f.artifact(full, protocol.ArtifactErroredState), "unsaved")
	f.awaitEmptyQueue()
	_ = os.WriteFile(filler+"2", make([]byte, 16<<20), 0o600) // takes what the job has freed
	contains(t, fmt.Sprint(twin.Ready()), "--min-free-disk")

	waiting := f.job(protocol.JobVersion, "a")
	f.queue(waiting, protocol.LaneNormal)
	testkit.Eventually(t, "the idle mirror is given up", func() bool {
		mirrors, _ := os.ReadDir(filepath.Join(config.DataDir, "git"))
		return len(mirrors) == 0
	})
	var hellos int
	f.locked(func() {
		if hellos = f.hellos; len(waiting.calls) > 0 {
			t.Errorf("a worker without room made the calls %v", waiting.calls)
		}
	})
	check(t, os.Remove(filler))
	check(t, os.Remove(filler+"2"))
	f.ends(waiting, protocol.Succeeded)
	f.await("the worker says hello again", func() bool { return f.hellos > hellos })
}

// floodingTerraform runs OUT/flood in the command that OUT/floods names. The real one would need minutes to print as much.
const floodingTerraform = `#!/bin/sh
case $1 in version) echo '{"terraform_version":"1.15.5"}'; exit;; esac
if [ $1 = "$(cat OUT/floods)" ]; then . OUT/flood; fi
for arg; do case $arg in -out=*) echo plan >${arg#-out=}; exit 2;; esac; done
`

func TestFloodOfOutputLeavesTheWorkersMemorySmall(t *testing.T) {
	const (
		limitMB  = 200
		gigabyte = "yes $(printf %0999d 0) | head -c 1000000000"
		longLine = `head -c 50000000 /dev/zero | tr '\0' x`
		event    = `printf '{"@level":"info","@message":"provisioner: '; ` + longLine + `; echo '","type":"provision_progress"}'`
		// The parent of a job's program is its launcher, whose parent is the worker.
		report = "; cat /proc/$PPID/status >OUT/launcher"
	)
	program := filepath.Join(t.TempDir(), "flooding")
	f := newFleetWith(t, program)
	check(t, os.WriteFile(program, []byte(strings.ReplaceAll(floodingTerraform, "OUT", f.out)), 0o755))
	f.commit(map[string]string{"a/main.tf": ""})
	isolated{f, worker.Config{Name: "a", Pool: protocol.DefaultPool, Slots: 1, DataDir: t.TempDir(), WorkRoot: f.workRoot}}.startProcess()

	measure := func(name string, j *job) {
		f.run(j, protocol.Succeeded)
		launcher := f.read("launcher")
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", statusField(t, launcher, "PPid")))
		check(t, err)
		own, launchers := statusField(t, string(status), "VmHWM")/1000, statusField(t, launcher, "VmHWM")/1000
		if t.Logf("%s: the worker's peak so far is %d MB, and the launcher's %d MB", name, own, launchers); own+launchers >= limitMB {
			t.Errorf("that is not under %d MB", limitMB)
		}
	}
	flooded := func(command, flood string, j *job) *job {
		f.write("floods", command)
		f.write("flood", flood+strings.ReplaceAll(report, "OUT", f.out))
		return j
	}
	measure("a hook", f.hookJob(longLine+" >&2"+strings.ReplaceAll(report, "OUT", f.out)))
	measure("run steps", f.planWith(f.sh(gigabyte+report), f.sh(longLine+" >&2"), f.sh(`printf '\033[1m\r\n\377'; `+longLine)))
	measure("Terraform's stderr", flooded("plan", "("+longLine+"; "+gigabyte+") >&2", f.job(protocol.JobPlan, "a")))
	plan := flooded("show", longLine, f.job(protocol.JobPlan, "a"))
	measure("a plan's text", plan)
	contains(t, f.artifact(plan, protocol.ArtifactPlanText), "bytes are left out here")
	apply := flooded("apply", event+"; "+event, f.applyOf(plan))
	measure("a provisioner's events", apply)
	contains(t, apply.result.Excerpt, "provisioner: xxx", "the rest of this line is left out")
}

func statusField(t *testing.T, status, name string) int {
	match := regexp.MustCompile(name + `:\s+(\d+)`).FindStringSubmatch(status)
	if match == nil {
		t.Fatalf("no %s in %q", name, status)
	}
	value, err := strconv.Atoi(match[1])
	check(t, err)
	return value
}
