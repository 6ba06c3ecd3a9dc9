package leader

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/terraweft/weft/dispatcher/internal/forge"
)

// patience is how long the forge's refusals are doubted. A proxy or a restart can answer 403 or 404 for a moment.
const patience = 45 * time.Second

func isRefusal(err error) bool {
	return errors.Is(err, forge.ErrNotFound) || errors.Is(err, forge.ErrRefused)
}

// doubter follows the tries at one piece of work.
type doubter struct{ firstRefused time.Time }

// question turns a refusal into an error that is worth another try, until refusals have lasted.
func (d *doubter) question(err error) error {
	if !isRefusal(err) {
		return err
	}
	if d.firstRefused.IsZero() {
		d.firstRefused = time.Now()
	}
	if time.Since(d.firstRefused) < patience {
		return errors.New(err.Error())
	}
	return err
}

// insist is forge.Retry for a call whose failure would lose an accepted command.
func insist[T any](ctx context.Context, log *slog.Logger, call func() (T, error)) (T, error) {
	var doubt doubter
	return forge.Retry(ctx, log, func() (T, error) {
		value, err := call()
		return value, doubt.question(err)
	})
}
