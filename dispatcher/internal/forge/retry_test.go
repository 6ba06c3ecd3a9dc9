package forge_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/terraweft/weft/dispatcher/internal/forge"
)

var (
	errDown = errors.New("503")
	quiet   = slog.New(slog.DiscardHandler)
)

func TestRetryOutlastsALongOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		back, last := time.Now().Add(2*time.Hour), time.Now()
		var longest time.Duration
		got, err := forge.Retry(t.Context(), quiet, func() (string, error) {
			longest, last = max(longest, time.Since(last)), time.Now()
			if last.Before(back) {
				return "", errDown
			}
			return "answer", nil
		})
		if got != "answer" || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
		if longest < 5*time.Second || longest > 10*time.Second {
			t.Errorf("the longest wait was %v, want 5 to 10 s", longest)
		}
	})
}

func TestRetryStopsAtAnErrorThatWillNotPass(t *testing.T) {
	for _, final := range []error{forge.ErrNotFound, forge.ErrRefused} {
		synctest.Test(t, func(t *testing.T) {
			replies := []error{errDown, fmt.Errorf("reading: %w", final), nil}
			_, err := forge.Retry(t.Context(), quiet, func() (int, error) {
				defer func() { replies = replies[1:] }()
				return 0, replies[0]
			})
			if !errors.Is(err, final) || errors.Is(err, errDown) {
				t.Errorf("got %v, want %v alone", err, final)
			}
		})
	}
}

func TestRetryEndsWithItsContextAndKeepsTheLastFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err := forge.Retry(ctx, quiet, func() (int, error) { return 0, errDown })
		if !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, errDown) {
			t.Errorf("got %v", err)
		}
	})
}
