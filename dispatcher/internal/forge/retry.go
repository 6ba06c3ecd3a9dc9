package forge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	firstRetryWait = 250 * time.Millisecond
	maxRetryWait   = 10 * time.Second
	retryJitter    = 0.25
)

// Retry repeats a call until it succeeds, fails with ErrNotFound or ErrRefused,
// or ctx ends. In that case the error wraps both ctx's cause and the last failure.
func Retry[T any](ctx context.Context, log *slog.Logger, call func() (T, error)) (T, error) {
	waits := &backoff.ExponentialBackOff{
		InitialInterval:     firstRetryWait,
		MaxInterval:         time.Duration(float64(maxRetryWait) / (1 + retryJitter)), // jitter comes on top
		Multiplier:          2,
		RandomizationFactor: retryJitter,
	}
	var passing error
	attempt := func() (T, error) {
		value, err := call()
		if errors.Is(err, ErrNotFound) || errors.Is(err, ErrRefused) {
			passing = nil
			return value, backoff.Permanent(err)
		}
		passing = err
		return value, err
	}
	value, err := backoff.Retry(ctx, attempt, backoff.WithBackOff(waits), backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(err error, wait time.Duration) {
			log.WarnContext(ctx, "forge call failed; trying again", "error", err, "wait", wait.Round(time.Millisecond))
		}))
	if passing != nil {
		return value, fmt.Errorf("%w; the last try: %w", err, passing)
	}
	return value, err
}
