// Package sweep deletes from the object store what is old and no longer in use.
package sweep

import (
	"context"
	"errors"
	"log/slog"
	"path"
	"time"

	"github.com/terraweft/weft/internal/objectstore"
	"github.com/terraweft/weft/protocol"
)

const (
	day = 24 * time.Hour

	// firstAfter leaves a new leader's first moments to the work that has waited for it.
	firstAfter = time.Minute
	every      = time.Hour
	// batchSize is how many objects one answer on what is in use covers.
	batchSize = 1000

	keepWorking = day
	keepRescued = 90 * day // at least
	// keepSpent is far longer than a backup that could bring a spent plan back is kept.
	keepSpent = 400 * day
	spentDir  = "spent"

	// A term that starts with nothing in use may have lost its state, and a restore would
	// bring pending plans back. For doubtLasts, everything is kept longer by doubtAdds.
	doubtLasts = day
	doubtAdds  = 30 * day
)

// Sweeper is the object store's retention.
type Sweeper struct {
	Objects    objectstore.Store
	KeepOutput time.Duration // of logs, plan texts and rescued states; zero keeps them
	Log        *slog.Logger
}

type usage = func(context.Context) (map[protocol.AttemptID]bool, error)

// Run sweeps for one term. The artifacts of the attempts that inUse gives are
// kept however old. It returns when ctx ends, or if inUse fails at once.
func (s Sweeper) Run(ctx context.Context, inUse func(context.Context) (map[protocol.AttemptID]bool, error)) error {
	used, err := inUse(ctx)
	if err != nil {
		return err
	}
	began := time.Now()
	for wait := firstAfter; ; wait = every {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait):
		}
		asOf := time.Now()
		if len(used) == 0 && asOf.Sub(began) < doubtLasts {
			asOf = asOf.Add(-doubtAdds)
		}
		s.sweep(ctx, asOf, inUse)
	}
}

// lifetimes says how long each folder's objects are kept. Any other folder is left alone.
func (s Sweeper) lifetimes() map[string]time.Duration {
	keep := map[string]time.Duration{
		string(protocol.ArtifactBundle):    keepWorking,
		string(protocol.ArtifactPlanJSON):  keepWorking,
		string(protocol.ArtifactDiscovery): keepWorking,
		string(protocol.ArtifactFiles):     keepWorking,
		spentDir:                           keepSpent,
	}
	if s.KeepOutput > 0 {
		keep[string(protocol.ArtifactLog)] = s.KeepOutput
		keep[string(protocol.ArtifactPlanText)] = s.KeepOutput
		keep[string(protocol.ArtifactErroredState)] = max(s.KeepOutput, keepRescued)
	}
	return keep
}

// sweep goes on after a folder's failure, since a bucket's policy may differ by folder, and logs one of them.
func (s Sweeper) sweep(ctx context.Context, asOf time.Time, inUse usage) {
	var deleted int
	var failure error
	failed := func(err error) {
		if err != nil && !errors.Is(failure, objectstore.ErrDenied) {
			failure = err
		}
	}
	for dir, keep := range s.lifetimes() {
		n, err := s.sweepDir(ctx, dir, asOf.Add(-keep), inUse)
		deleted += n
		failed(err)
	}
	if folder, ok := s.Objects.(*objectstore.Folder); ok {
		failed(folder.DeletePartial(ctx, time.Now().Add(-keepWorking)))
	}
	if deleted > 0 {
		s.Log.InfoContext(ctx, "deleted old objects", "count", deleted)
	}
	switch {
	case failure == nil || ctx.Err() != nil:
	case errors.Is(failure, objectstore.ErrDenied):
		s.Log.ErrorContext(ctx, "old plans and logs pile up in the object store until a right is granted", "error", failure)
	default:
		s.Log.WarnContext(ctx, "cannot delete old objects; trying again in an hour", "error", failure)
	}
}

func (s Sweeper) sweepDir(ctx context.Context, dir string, before time.Time, inUse usage) (deleted int, err error) {
	var old []string
	for object, err := range s.Objects.List(ctx, dir) {
		if err != nil {
			return deleted, err
		}
		if !object.Written.IsZero() && object.Written.Before(before) {
			old = append(old, object.Key)
		}
		if len(old) == batchSize {
			n, err := s.deleteUnused(ctx, old, inUse)
			if deleted, old = deleted+n, old[:0]; err != nil {
				return deleted, err
			}
		}
	}
	n, err := s.deleteUnused(ctx, old, inUse)
	return deleted + n, err
}

// deleteUnused asks after the listing. An attempt is in use before it uploads, so none can slip between the two.
func (s Sweeper) deleteUnused(ctx context.Context, keys []string, inUse usage) (deleted int, err error) {
	if len(keys) == 0 {
		return 0, nil
	}
	used, err := inUse(ctx)
	if err != nil {
		return 0, err
	}
	for _, key := range keys {
		if used[protocol.AttemptID(path.Base(key))] {
			continue
		}
		if err := s.Objects.Delete(ctx, key); err != nil {
			return deleted, err
		}
		deleted++
	}
	return deleted, nil
}
