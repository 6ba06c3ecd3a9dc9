package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/terraweft/weft/protocol"
)

// audit returns the merge request's entries in the audit stream, oldest first.
func (m *mr) audit() (entries []protocol.AuditEntry) {
	w := m.w
	w.t.Helper()
	stream, done := w.stream(protocol.AuditStream)
	defer done()
	for seq := range stream.CachedInfo().State.LastSeq {
		message, err := stream.GetMsg(w.t.Context(), seq+1)
		w.must(err)
		var entry protocol.AuditEntry
		w.must(json.Unmarshal(message.Data, &entry))
		if entry.MR == m.ID() {
			entries = append(entries, entry)
		}
	}
	return entries
}

// audited checks a folder's whole trail, as lines of "KIND USER COMMAND: RESULT (RULE)", and returns its entries.
func (m *mr) audited(dir string, want ...string) []protocol.AuditEntry {
	m.w.t.Helper()
	entries := slices.DeleteFunc(m.audit(), func(e protocol.AuditEntry) bool { return e.Project.Dir != dir })
	var got []string
	for _, e := range entries {
		got = append(got, fmt.Sprintf("%s %s %s: %s (%s)", e.Kind, e.User, e.Command, e.Result, e.Rule))
	}
	if !slices.Equal(got, want) {
		m.w.t.Fatalf("the audit trail of %s is:\n%s\nwant:\n%s", dir, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	return entries
}
