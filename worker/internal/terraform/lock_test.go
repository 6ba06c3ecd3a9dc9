package terraform_test

import (
	"testing"

	"github.com/terraweft/weft/protocol"
	"github.com/terraweft/weft/worker/internal/terraform"
)

func TestLockIsReadFromAFramedError(t *testing.T) {
	got := terraform.LockIn("│ Error: Error acquiring the state lock\n│ \n│ Lock Info:\n│   ID:        a-b\n│   Path:      bucket/key\n" +
		"│   Who:       author@host\n│   Version:   1.15.5\n│   Created:   2026-01-02 03:04:05 +0000 UTC\n│   Info:      \n")
	if want := (protocol.StateLock{ID: "a-b", Who: "author@host", Created: "2026-01-02 03:04:05 +0000 UTC"}); got == nil || *got != want {
		t.Errorf("the lock is %+v", got)
	}
	if got := terraform.LockIn("Error acquiring the state lock\n\nError message: AccessDenied"); got != nil {
		t.Errorf("a refusal names the lock %+v", got)
	}
}
