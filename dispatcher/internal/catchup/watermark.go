package catchup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/terraweft/weft/protocol"
)

const keyPrefix = "poll."

// watermark is how far a repository has been caught up on, by the forge's clock.
// A round goes through all that was updated from Since on, and may take several polls.
type watermark struct {
	Repo protocol.Repo `json:"repo"`
	// Floor is when Weft first heard of the repository. Only what came later counts.
	Floor time.Time `json:"floor"`
	// Since moves only at a round's end: a merge request late in the list may have an early comment.
	Since time.Time `json:"since"`
	// Began and Resume are when an unfinished round began, and where its list goes on.
	Began  time.Time `json:"began,omitzero"`
	Resume time.Time `json:"resume,omitzero"`

	revision uint64
}

func firstWatermark(repo protocol.Repo, known records) watermark {
	var floor time.Time
	for _, record := range known {
		if seen := record.FirstSeen; !seen.IsZero() && (floor.IsZero() || seen.Before(floor)) {
			floor = seen
		}
	}
	if floor.IsZero() {
		floor = time.Now()
	}
	return watermark{Repo: repo, Floor: floor.UTC(), Since: floor.UTC().Add(-overlap)}
}

type watermarks struct{ kv jetstream.KeyValue }

func openWatermarks(ctx context.Context, js jetstream.JetStream) (watermarks, error) {
	kv, err := js.KeyValue(ctx, protocol.LeaderBucket)
	if err != nil {
		return watermarks{}, fmt.Errorf("open bucket %s: %w", protocol.LeaderBucket, err)
	}
	return watermarks{kv}, nil
}

// repos lists the repositories that have a watermark.
func (w watermarks) repos(ctx context.Context, log *slog.Logger) ([]protocol.Repo, error) {
	watcher, err := w.kv.Watch(ctx, keyPrefix+">", jetstream.IgnoreDeletes())
	if err != nil {
		return nil, fmt.Errorf("list the watermarks in bucket %s: %w", protocol.LeaderBucket, err)
	}
	defer func() { _ = watcher.Stop() }()
	var repos []protocol.Repo
	for entry := range watcher.Updates() {
		if entry == nil {
			return repos, nil
		}
		if mark, err := decode(entry); err != nil {
			log.WarnContext(ctx, "cannot catch up on a repository", "error", err)
		} else {
			repos = append(repos, mark.Repo)
		}
	}
	return nil, fmt.Errorf("list the watermarks in bucket %s: the list broke off", protocol.LeaderBucket)
}

// load makes the watermark if there is none.
func (w watermarks) load(ctx context.Context, repo protocol.Repo, known records) (watermark, error) {
	entry, err := w.kv.Get(ctx, keyPrefix+repo.Key())
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		mark := firstWatermark(repo, known)
		err := w.save(ctx, &mark)
		return mark, err
	} else if err != nil {
		return watermark{}, fmt.Errorf("read the watermark: %w", err)
	}
	return decode(entry)
}

func decode(entry jetstream.KeyValueEntry) (watermark, error) {
	mark, err := protocol.Decode[watermark](entry.Value())
	if err != nil {
		return mark, fmt.Errorf("key %s in bucket %s, which is made anew if you delete it: %w", entry.Key(), entry.Bucket(), err)
	}
	mark.revision = entry.Revision()
	return mark, nil
}

// save fails if another leader has written since the load.
func (w watermarks) save(ctx context.Context, mark *watermark) error {
	value, err := protocol.Encode(*mark)
	if err != nil {
		return err
	}
	if key := keyPrefix + mark.Repo.Key(); mark.revision == 0 {
		mark.revision, err = w.kv.Create(ctx, key, value)
	} else {
		mark.revision, err = w.kv.Update(ctx, key, value, mark.revision)
	}
	if err != nil {
		return fmt.Errorf("write the watermark: %w", err)
	}
	return nil
}
