package store

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/terraweft/weft/dispatcher/internal/runs"
	"github.com/terraweft/weft/internal/testkit"
	"github.com/terraweft/weft/protocol"
)

func record(key, value string) runs.Entry {
	return runs.Entry{Bucket: protocol.StateBucket, Key: key, Value: fmt.Appendf(nil, "%q", value)}
}

func deletion(key string) runs.Entry { return runs.Entry{Bucket: protocol.StateBucket, Key: key} }

// open takes over, and checks that the buckets hold exactly these records.
func open(t *testing.T, js jetstream.JetStream, want ...runs.Entry) *Store {
	t.Helper()
	s, got, err := Open(t.Context(), js)
	must(t, err)
	slices.SortFunc(got, func(a, b runs.Entry) int { return strings.Compare(a.Key, b.Key) })
	if diff := cmp.Diff(want, got, cmp.Comparer(bytes.Equal)); diff != "" {
		t.Fatalf("records (-want +got):\n%.2000s", diff)
	}
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// large does not fit in one part of the journal.
func large(value string) []runs.Entry {
	var entries []runs.Entry
	for n := range 300 {
		entries = append(entries, record(fmt.Sprintf("k%03d", n), strings.Repeat(value, 5000)))
	}
	return entries
}

func TestNextLeaderSeesWhatWasCommitted(t *testing.T) {
	js := testkit.JetStream(t)
	s := open(t, js)
	lock := runs.Entry{Bucket: protocol.LockBucket, Key: "lock", Value: []byte("{}")}
	must(t, s.Commit(t.Context(), []runs.Entry{record("a", "1"), record("b", "1"), lock}))
	must(t, s.Commit(t.Context(), []runs.Entry{record("a", "2"), deletion("b")}))
	s = open(t, js, record("a", "2"), lock)
	must(t, s.Commit(t.Context(), []runs.Entry{record("b", "3")}))
	open(t, js, record("a", "2"), record("b", "3"), lock)
}

func TestCrashWhileCopyingIsFinished(t *testing.T) {
	js := testkit.JetStream(t)
	s := open(t, js)
	entries := large("x")
	must(t, s.journal(t.Context(), entries))
	must(t, s.write(t.Context(), entries[:7]))
	s = open(t, js, entries...)
	must(t, s.Commit(t.Context(), entries[:1]))
	open(t, js, entries...)
}

func TestCrashWhileJournallingStoresNothing(t *testing.T) {
	js := testkit.JetStream(t)
	s := open(t, js)
	must(t, s.Commit(t.Context(), large("x")))
	s.revisions[partAt(0)]++ // so that only the last write, which commits, fails
	if s.Commit(t.Context(), large("y")) == nil {
		t.Fatal("the commit passed")
	}
	open(t, js, large("x")...)
}

func TestOldLeaderIsFencedOff(t *testing.T) {
	js := testkit.JetStream(t)
	old := open(t, js)
	frozen := []runs.Entry{record("a", "old")}
	must(t, old.journal(t.Context(), frozen))

	next := open(t, js, frozen...)
	if old.Commit(t.Context(), []runs.Entry{record("b", "old")}) == nil {
		t.Error("the old leader committed")
	}
	must(t, next.Commit(t.Context(), []runs.Entry{deletion("a")}))
	if old.write(t.Context(), frozen) == nil {
		t.Error("the old leader went on copying")
	}
	open(t, js)
}

func TestTombstonesAreRemovedAndTheirKeysStayUsable(t *testing.T) {
	js := testkit.JetStream(t)
	s := open(t, js)
	must(t, s.Commit(t.Context(), []runs.Entry{record("a", "1"), record("b", "1"), record("c", "1")}))
	must(t, s.Commit(t.Context(), []runs.Entry{deletion("a"), deletion("b"), deletion("c")}))
	must(t, s.Compact(t.Context(), time.Now()))
	stream, err := js.Stream(t.Context(), streamOf(protocol.StateBucket))
	must(t, err)
	if left := stream.CachedInfo().State.Msgs; left != 1 {
		t.Errorf("%d messages are left, want only the last", left)
	}
	must(t, s.Commit(t.Context(), []runs.Entry{record("a", "2")}))
	open(t, js, record("a", "2"))
}

func TestAuditEntryIsStoredOnceThoughReplayed(t *testing.T) {
	js := testkit.JetStream(t)
	entries := []runs.Entry{{Bucket: protocol.AuditStream, Key: "weft.audit.start.1", Value: []byte("{}")}}
	must(t, open(t, js).journal(t.Context(), entries))
	open(t, js)
	open(t, js)
	stream, err := js.Stream(t.Context(), protocol.AuditStream)
	must(t, err)
	if n := stream.CachedInfo().State.Msgs; n != 1 {
		t.Errorf("the stream has %d entries", n)
	}
}

func TestTransactionOfFormat1IsReplayed(t *testing.T) {
	js := testkit.JetStream(t)
	sample := `{"v":1,"id":"T","writes":[{"bucket":"weft_state","key":"a","value":"1"},{"bucket":"weft_state","key":"b"}]}`
	_, err := js.Publish(t.Context(), "$KV.weft_leader.transaction.0", []byte(sample))
	must(t, err)
	open(t, js, record("a", "1"))
}
