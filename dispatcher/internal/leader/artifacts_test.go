package leader

import (
	"testing"

	"github.com/terraweft/weft/internal/objectstore"
	"github.com/terraweft/weft/internal/testkit"
	"github.com/terraweft/weft/protocol"
)

const markerOfFormat1 = `{"v":1,"mr":{"repo":{"forge":"gitlab","path":"org/infra"},"number":7},
	"project":{"dir":"a","workspace":"default"},"job":"r-2","attempt":"first"}`

func TestOnlyAMarkersOwnAttemptMayStart(t *testing.T) {
	testkit.OpensWhole[marker](t, markerOfFormat1)
	objects, err := objectstore.NewFolder(t.TempDir(), "http://127.0.0.1")
	if err == nil {
		err = objects.Create(t.Context(), "spent/old", []byte(markerOfFormat1))
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct {
		bundle  protocol.Digest
		attempt protocol.AttemptID
		want    bool
	}{{"old", "second", false}, {"old", "first", true}, {"new", "second", true}, {"new", "second", true}, {"new", "first", false}} {
		own, err := markSpent(t.Context(), objects, step.attempt, protocol.Spec{Bundle: &protocol.Blob{SHA256: step.bundle}})
		if err != nil || own != step.want {
			t.Errorf("%+v: got %t, %v", step, own, err)
		}
	}
}
