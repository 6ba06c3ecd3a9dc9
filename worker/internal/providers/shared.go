package providers

import (
	"context"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

// fetchTimeout bounds one piece of shared work, such as a download with its retries.
const fetchTimeout = 15 * time.Minute

// share runs work once for all who ask for key meanwhile. The work belongs to none of them: one
// whose context ends stops waiting, and the others still get the result.
func share[T any](ctx context.Context, group *singleflight.Group, key string, work func(context.Context) (T, error)) (T, error) {
	var none T
	if err := ctx.Err(); err != nil {
		return none, err
	}
	done := group.DoChan(key, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fetchTimeout)
		defer cancel()
		return work(ctx)
	})
	select {
	case result := <-done:
		return result.Val.(T), result.Err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// memo shares work and remembers its results, but no errors.
type memo[T any] struct {
	flights singleflight.Group
	mu      sync.Mutex
	results map[string]remembered[T]
}

type remembered[T any] struct {
	value T
	at    time.Time
}

// get returns a result that is younger than maxAge. It forgets those older than memoLifetime.
func (m *memo[T]) get(ctx context.Context, key string, maxAge time.Duration, work func(context.Context) (T, error)) (T, error) {
	return share(ctx, &m.flights, key, func(ctx context.Context) (T, error) {
		m.mu.Lock()
		known := m.results[key]
		m.mu.Unlock()
		if time.Since(known.at) < maxAge {
			return known.value, nil
		}
		value, err := work(ctx)
		if err != nil {
			return value, err
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.results == nil {
			m.results = map[string]remembered[T]{}
		}
		maps.DeleteFunc(m.results, func(_ string, r remembered[T]) bool { return time.Since(r.at) > memoLifetime })
		m.results[key] = remembered[T]{value, time.Now()}
		return value, nil
	})
}
