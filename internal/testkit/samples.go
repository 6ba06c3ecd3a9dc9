package testkit

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terraweft/weft/protocol"
)

// OpensWhole checks that a stored sample still decodes as a T, and that nothing of it is lost.
func OpensWhole[T any](t testing.TB, sample string) {
	t.Helper()
	value, err := protocol.Decode[T]([]byte(sample))
	if err != nil {
		t.Fatal(err)
	}
	again, err := protocol.Encode(value)
	if err != nil {
		t.Fatal(err)
	}
	var want, got any
	if json.Unmarshal([]byte(sample), &want) != nil || json.Unmarshal(again, &got) != nil || !cmp.Equal(want, got) {
		t.Errorf("%T changed on the way (-stored +read):\n%s", value, cmp.Diff(want, got))
	}
}
