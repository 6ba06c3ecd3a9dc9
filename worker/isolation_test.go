package worker_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/terraweft/weft/internal/testkit"
	"github.com/terraweft/weft/protocol"
	"github.com/terraweft/weft/worker"
)

// private is in every file that a prying job must not get at.
const private = "not-for-this-job"

// neighbour is a job of another repository that waits in the first slot.
type neighbour struct {
	job                          *job
	pid, dir, home, temp, mirror string
}

func (f isolated) neighbour() neighbour {
	n := neighbour{job: f.job(protocol.JobPlan, "next-door").with(setEnv("KEY", private), f.sh(`
		for dir in . "$HOME" "$TMPDIR"; do echo $KEY >$dir/secret; done
		echo "terraform { required_providers { x = { source = \"test/$KEY\" } } }" >secret.tf
		echo $KEY
		echo $$ $DIR $HOME $TMPDIR $(cat ../.git/objects/info/alternates) >OUT/neighbour
		`+waitFor("done")+`
		test "$(cat secret)" = $KEY`))}
	n.job.spec.MR.Repo.Path = "org/other"
	f.queue(n.job, protocol.LaneNormal)
	told := f.awaitFields("neighbour")
	n.pid, n.dir, n.home, n.temp, n.mirror = told[0], told[1], told[2], told[3], told[4]
	return n
}

func TestPryingJobReachesNothingButItsOwn(t *testing.T) {
	f := isolate(t, newUnitFleet(t, map[string]string{
		"next-door/main.tf": "", "a/main.tf": pet, "empty/main.tf": "",
		"reader/main.tf":      "variable \"path\" {}\noutput \"it\" { value = file(var.path) }\n",
		"unit/terragrunt.hcl": unitInclude + "terraform { source = \"../modules/pet\" }\ninputs = { v = run_cmd(\"--terragrunt-quiet\", \"id\", \"-u\") }\n",
	}))
	workersFile := filepath.Join(f.config.ParentDir, "nats", "stream")
	check(t, os.Mkdir(filepath.Dir(workersFile), 0o755))
	check(t, os.WriteFile(workersFile, []byte(private), 0o644))
	f.start()
	n := f.neighbour()
	uid, data := strconv.Itoa(firstUID()+1), f.config.DataDir

	// finds runs a job that must come by nothing private, and returns its log.
	finds := func(j *job, want protocol.Outcome) string {
		t.Helper()
		result, log := f.run(j, want), f.artifact(j, protocol.ArtifactLog)
		lacks(t, fmt.Sprint(result)+log, private)
		if result.Bundle != nil {
			decoder, err := zstd.NewReader(nil)
			check(t, err)
			defer decoder.Close()
			content, err := decoder.DecodeAll([]byte(f.artifact(j, protocol.ArtifactBundle)), nil)
			check(t, err)
			lacks(t, string(content), private)
		}
		return log
	}
	scripted := func(steps ...protocol.Step) *job { return f.job(protocol.JobPlan, "empty").with(steps...) }
	secret, throughProc := n.dir+"/secret", "/proc/"+n.pid+"/cwd/secret"

	// Its own work goes as ever: providers, git, and Terragrunt with its shim.
	plan := f.planWith(initStep, planStep, f.sh(`
		echo "$(id -u) $(id -G) $(grep -c 'NoNewPrivs:.1' /proc/self/status) strangers=$(find .. $HOME $TMPDIR ! -user $(id -u) | wc -l)" >/dev/stderr
		git log -1 --format='subject %s' origin/main`))
	contains(t, finds(plan, protocol.Succeeded), uid+" "+uid+" 1 strangers=0", "subject Start")
	finds(f.applyOf(plan), protocol.Succeeded)
	unit := f.unitJob(protocol.JobPlan, "unit")
	contains(t, finds(unit, protocol.Succeeded), `"`+uid+`"`)
	finds(f.applyOf(unit), protocol.Succeeded)

	ownScratch, scratch := `$HOME/../..`, n.home+"/../.."
	var attempts strings.Builder
	for _, command := range []string{
		"cat " + workersFile, "ls " + f.config.ParentDir, "ls " + data + "/jobs", "ls " + data + "/git", "cat " + data + "/mirrors.key",
		fmt.Sprintf("cat /proc/%d/environ", os.Getpid()), "cat /proc/$PPID/environ", "cat /proc/" + n.pid + "/environ",
		"cat " + secret, "cat " + throughProc, "cat " + n.home + "/secret", "cat " + n.temp + "/secret", "ln " + secret + " hard",
		"cat " + ownScratch + "/artifacts/log.txt", "cat " + filepath.Clean(scratch) + "/artifacts/log.txt",
		"kill -0 " + n.pid, "kill -0 $PPID",
		"touch " + data + "/providers/new", "touch $(echo " + data + "/providers/*/files)/new", "touch " + data + "/bin/new",
		"touch $(cat ../.git/objects/info/alternates)/new", "touch " + n.mirror + "/new", "touch ../../new",
	} {
		fmt.Fprintf(&attempts, "(%s) 2>&1 | grep -qiE 'denied|not permitted' || echo 'ALLOWED %[1]s' | tr A-Z a-z\n", command)
	}
	lacks(t, finds(scripted(f.sh(attempts.String())), protocol.Succeeded), "\nallowed ")
	reader := f.job(protocol.JobPlan, "reader")
	reader.spec.ExtraArgs = []string{"-var=path=" + secret}
	contains(t, finds(reader, protocol.Failed), "permission denied")

	// Nor does the worker fetch anything for it, or hang on a pipe.
	for _, plant := range []string{"ln -s " + secret, "ln -s " + throughProc, "mkfifo"} {
		planted := scripted(f.sh(fmt.Sprintf(`for name in $SHOWFILE kept; do %s $name; done`, plant)))
		planted.spec.WantPlanJSON, planted.spec.PolicySteps = true, []protocol.Step{f.sh(plant + " $POLICYCHECKFILE")}
		finds(planted, protocol.Succeeded)
		contains(t, finds(scripted(f.sh(plant+" $PLANFILE")), protocol.Failed), "not a plain file")
		finds(f.hookJob(plant+" $OUTPUT_STATUS_FILE; "+plant+" made"), protocol.Succeeded)
		finds(f.applyOf(planted).with(f.sh(plant+" errored.tfstate; false")), protocol.Failed)
	}
	if _, err := os.Stat(filepath.Join(data, "rescued")); err == nil {
		t.Error("a link or a pipe was kept as a state")
	}
	config := scripted(f.sh(fmt.Sprintf(`ln -s %s.tf a.tf; ln -s %s.tf b.tf; mkfifo c.tf .terraform.lock.hcl
		mkdir -p .terraform/modules; mkfifo .terraform/modules/modules.json; ln -sf %s $TF_CLI_CONFIG_FILE`, secret, throughProc, workersFile)), f.sh("true"))
	finds(config, protocol.Succeeded)
	if text, _ := os.ReadFile(workersFile); string(text) != private {
		t.Errorf("the worker wrote through a link: %q", text)
	}

	// The shim's requests name a program, which the worker starts.
	asker := f.unitJob(protocol.JobPlan, "unit").with(f.sh(fmt.Sprintf(`
		printf '#!/bin/sh\nid -u >OUT/asked; cat %s >>OUT/asked\n' >$TMPDIR/tool; chmod +x $TMPDIR/tool
		WEFT_TERRAGRUNT_PROGRAM=$TMPDIR/tool $TG_TF_PATH -version`, secret)))
	finds(asker, protocol.Failed)
	if got := f.read("asked"); got != uid+"\n" {
		t.Errorf("the shim's program wrote %q", got)
	}

	f.write("done", "")
	f.ends(n.job, protocol.Succeeded)
}

func TestNothingOfAJobOutlivesIt(t *testing.T) {
	f := isolate(t, newFleet(t))
	f.commit(map[string]string{"a/main.tf": ""})
	f.start()
	j := f.planWith(f.sh(`(setsid sleep 600 & echo $! $(mktemp -p /tmp) >OUT/left); ` + waitFor("done")))
	f.queue(j, protocol.LaneNormal)
	left := f.awaitFields("left")
	stray, _ := startAs(t, firstUID()) // as if a service had started it for the job
	f.write("done", "")
	f.ends(j, protocol.Succeeded)
	if running(left[0]) || running(strconv.Itoa(stray)) {
		t.Errorf("process %s or %d has outlived the job", left[0], stray)
	}
	testkit.Eventually(t, "the job's file in /tmp is gone", func() bool {
		_, err := os.Stat(left[1])
		return os.IsNotExist(err)
	})
}

func TestOrphanedApplyKeepsItsUIDAndFolderUntilItEnds(t *testing.T) {
	f := isolate(t, newFleet(t))
	f.commit(map[string]string{"a/main.tf": "", "b/main.tf": ""})
	kill := f.startProcess()
	plan := f.planWith(f.sh("echo planned >kept"))
	f.run(plan, protocol.Succeeded)
	f.awaitEmptyQueue()
	apply := f.applyOf(plan).with(f.sh(`echo $(id -u) $HOME >OUT/applying; ` + waitFor("done") + `; cat kept >OUT/applied`))
	f.queue(apply, protocol.LaneNormal)
	applying := f.awaitFields("applying")
	kill()
	f.locked(func() { apply.verdicts[protocol.CallClaim] = protocol.VerdictGone })

	f.start()
	if other := f.run(f.job(protocol.JobPlan, "b").with(f.sh("id -u")), protocol.Succeeded); other.Excerpt == applying[0] {
		t.Errorf("a job got uid %s beside the apply", other.Excerpt)
	}
	again := f.planWith(f.sh("cat OUT/applied"))
	f.queue(again, protocol.LaneNormal)
	f.await("the next plan is claimed", func() bool { return again.calls[protocol.CallClaim] > 0 })
	f.write("done", "")
	contains(t, f.ends(again, protocol.Succeeded).Excerpt, "planned")

	var next protocol.Result
	testkit.Eventually(t, "a job gets the apply's uid", func() bool {
		next = f.run(f.planWith(f.sh("id -u; ls "+applying[1]+" || true")), protocol.Succeeded)
		return strings.HasPrefix(next.Excerpt, applying[0])
	})
	contains(t, next.Excerpt, "Permission denied")
}

func TestWorkerRefusesUIDsAndFoldersThatCannotIsolate(t *testing.T) {
	f := isolate(t, newFleet(t))
	refuses := func(change func(*worker.Config), phrases ...string) {
		t.Helper()
		config := f.config
		change(&config)
		_, err := worker.New(t.Context(), config, f.conn, testkit.Logger(t))
		contains(t, fmt.Sprint(err), append(phrases, "--job-user")...)
	}
	for user, phrase := range map[string]string{"0": "from uid 0", "root": "from uid 0", "65534": `"nobody"`, "no-such-account": "neither"} {
		refuses(func(c *worker.Config) { c.JobUser = user }, phrase)
	}
	pid, kill := startAs(t, firstUID()+1)
	refuses(func(*worker.Config) {}, fmt.Sprint("process ", pid))
	kill()
	drain := f.start()
	refuses(func(c *worker.Config) { c.JobUser = strconv.Itoa(firstUID() + 1) }, "another worker")
	drain()

	closed, open := t.TempDir(), t.TempDir()
	check(t, os.Chmod(closed, 0o700))
	check(t, os.Chmod(open, 0o777))
	refuses(func(c *worker.Config) { c.WorkRoot = closed + "/work" }, "--work-root", "chmod o+x "+closed)
	refuses(func(c *worker.Config) { c.WorkRoot = open + "/work" }, "--work-root", "may write to "+open)
	check(t, os.Symlink(testkit.Tool(t, "terraform"), filepath.Join(closed, "terraform")))
	t.Setenv("PATH", closed+":"+os.Getenv("PATH"))
	refuses(func(*worker.Config) {}, "Terraform", closed)
}
