package store

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// purgesPerCall keeps Compact short, since commits wait for it.
const purgesPerCall = 20

// tombstone is what a deleted key leaves behind. While it lasts, a write that
// an old leader meant to create the key with still fails.
type tombstone struct {
	at       location
	revision uint64
	when     time.Time
}

// Compact removes a few of the tombstones from before the given time.
func (s *Store) Compact(ctx context.Context, before time.Time) error {
	for range purgesPerCall {
		if len(s.tombstones) == 0 || !s.tombstones[0].when.Before(before) {
			break
		}
		next := s.tombstones[0]
		s.tombstones = s.tombstones[1:]
		switch {
		case s.revisions[next.at] != next.revision: // the key is in use again
		case s.latest[next.at.bucket] == next.revision: // Open reads up to a bucket's last message
			next.when = time.Now()
			s.tombstones = append(s.tombstones, next)
		default:
			if err := s.purge(ctx, next); err != nil {
				return fmt.Errorf("purge %s: %w", next.at.subject(), err)
			}
			delete(s.revisions, next.at)
		}
	}
	return nil
}

func (s *Store) purge(ctx context.Context, t tombstone) error {
	stream, err := s.js.Stream(ctx, streamOf(t.at.bucket))
	if err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject(t.at.subject()), jetstream.WithPurgeSequence(t.revision+1))
}
