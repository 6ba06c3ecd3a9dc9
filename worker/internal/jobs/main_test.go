package jobs

import (
	"testing"

	"github.com/terraweft/weft/worker/internal/launcher"
)

// TestMain lets the test binary be the launcher of its own scripts.
func TestMain(m *testing.M) {
	launcher.Main()
	m.Run()
}
