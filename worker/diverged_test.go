package worker_test

import (
	"maps"
	"testing"

	"github.com/terraweft/weft/protocol"
)

func TestBranchHasDivergedWhereTheTargetChangedWhatAProjectReads(t *testing.T) {
	const root = "terraform {\n  backend \"local\" {}\n}\n"
	f := newFleet(t)
	f.commit(map[string]string{
		"calls/main.tf": root + "module \"m\" { source = \"../m\" }\n", "m/main.tf": "", "grows/main.tf": root, "apart/main.tf": root,
	})
	f.git("checkout", "-q", "-B", "main")
	f.commit(map[string]string{"m/main.tf": "# changed\n", "grows/more.tf": "", "apart/README.md": ""})
	f.git("checkout", "-q", "change")
	f.commit(map[string]string{"calls/own.tf": "", "grows/own.tf": "", "apart/own.tf": ""})
	f.worker("a")
	for strategy, want := range map[protocol.Strategy]map[string]bool{
		protocol.StrategyBranch: {"calls": true, "grows": true, "apart": false},
		protocol.StrategyMerge:  {"calls": false, "grows": false, "apart": false},
	} {
		j := f.job(protocol.JobDiscover, "")
		j.spec.Search, j.spec.Source.Strategy = &protocol.Search{}, strategy
		f.run(j, protocol.Succeeded)
		found, err := protocol.Decode[protocol.Discovery]([]byte(f.artifact(j, protocol.ArtifactDiscovery)))
		check(t, err)
		got := map[string]bool{}
		for _, project := range found.Projects {
			got[project.Project.Dir] = project.Diverged
		}
		if !maps.Equal(got, want) {
			t.Errorf("with the strategy %s, diverged is %v", strategy, got)
		}
	}
}
