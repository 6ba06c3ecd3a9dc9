package chaos

import (
	"flag"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/terraweft/weft/internal/testkit"
	"github.com/terraweft/weft/internal/testkit/fleet"
)

var (
	seedFlag = flag.Uint64("seed", 0, "seed of the faults and of people's habits; 0 picks one")

	buildDir   string
	weft       = sync.OnceValues(func() (string, error) { return fleet.Build(buildDir) })
	natsServer = sync.OnceValues(func() (string, error) { return fleet.BuildNATS(buildDir) })
)

func TestMain(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "weft-chaos-build-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

// realCluster runs the product as it is.
func realCluster(t *testing.T) *cluster {
	t.Helper()
	go func() { _, _ = weft(); _, _ = natsServer() }() // S3 is slow to start
	store := testkit.S3(t)
	program, err := weft()
	must(t, err)
	return newCluster(t, program, store)
}

// TestCluster shares one cluster, so it ends at the first failure.
func TestCluster(t *testing.T) {
	c := realCluster(t)
	for _, test := range []struct {
		name string
		run  func(*testing.T, *cluster)
	}{
		{"a standby takes over from a killed leader", leaderKilled},
		{"a leader that was frozen doubles nothing", leaderFrozen},
		{"a cut-off apply is unknown until its result comes", workerCutOff},
		{"a webhook refused while NATS is down is caught up", natsDown},
		{"a short run under random faults", storm{mrs: 12, people: 4, rest: 9 * time.Second, oneRound: true}.run},
		{"a new plan recovers from the loss of all NATS data", natsLost},
		{"a restored backup applies no spent plan", func(t *testing.T, c *cluster) { c.survives(t, restoredBeforeApply) }},
	} {
		if !t.Run(test.name, func(t *testing.T) { test.run(t, c) }) {
			return
		}
	}
}
