package admission

import (
	"github.com/terraweft/weft/dispatcher/internal/runs"
	"github.com/terraweft/weft/protocol"
)

// HookSecrets returns the hooks with the secrets that the server gives them.
func (p Policy) HookSecrets(_ protocol.Repo, hooks []protocol.Hook, _ runs.HookPhase) []protocol.Hook {
	return hooks
}
