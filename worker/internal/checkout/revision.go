package checkout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/terraweft/weft/protocol"
)

// Revision is a source whose commits are in the mirror.
type Revision struct {
	Target protocol.Commit
	// Commit is what jobs get: the merge of the head into Target, or the head.
	Commit protocol.Commit

	source protocol.Source
	mirror mirror
}

// Changed lists the files that the head changes against the merge base, sorted,
// with both paths of a rename. If the target has since moved such a file, the
// merge changes it at its new path, and that is listed too.
func (r *Revision) Changed(ctx context.Context) ([]string, error) {
	base, err := r.read(ctx, "merge-base", string(r.Target), string(r.source.Head))
	if answeredNo(err) {
		return nil, unrelated(r.source)
	} else if err != nil {
		return nil, err
	}
	changed, err := r.diff(ctx, protocol.Commit(strings.TrimSpace(base)), r.source.Head)
	if err != nil {
		return nil, err
	}
	if r.source.Strategy == protocol.StrategyMerge {
		merged, err := r.diff(ctx, r.Target, r.Commit)
		if err != nil {
			return nil, err
		}
		changed = append(changed, merged...)
	}
	slices.Sort(changed)
	return slices.Compact(changed), nil
}

func (r *Revision) diff(ctx context.Context, from, to protocol.Commit) ([]string, error) {
	out, err := r.read(ctx, "diff-tree", "-r", "-z", "--name-only", "--no-renames", string(from), string(to))
	return records(out), err
}

// ObjectType is git's name for a kind of entry.
type ObjectType string

// The types that matter to callers. A submodule is neither.
const (
	Folder ObjectType = "tree"
	File   ObjectType = "blob" // also a link
)

// Entry is a file or folder of a revision.
type Entry struct {
	Path string
	Type ObjectType
	ID   string // git's hash of the content; for a folder, of all that is below it
}

// Entries lists everything in the revision with no checkout. The root is ".".
func (r *Revision) Entries(ctx context.Context) ([]Entry, error) {
	root, err := r.read(ctx, "rev-parse", "--verify", string(r.Commit)+"^{tree}")
	if err != nil {
		return nil, err
	}
	out, err := r.read(ctx, "ls-tree", "-r", "-t", "-z", string(r.Commit))
	if err != nil {
		return nil, err
	}
	entries := []Entry{{Path: ".", Type: Folder, ID: strings.TrimSpace(root)}}
	for _, record := range records(out) {
		about, path, _ := strings.Cut(record, "\t")
		_, about, _ = strings.Cut(about, " ")
		kind, id, _ := strings.Cut(about, " ")
		entries = append(entries, Entry{Path: path, Type: ObjectType(kind), ID: id})
	}
	return entries, nil
}

func (r *Revision) read(ctx context.Context, args ...string) (out string, err error) {
	err = r.healing(ctx, func() error {
		out, err = r.mirror.git.run(ctx, args...)
		return err
	})
	return out, err
}

// healing gives work a second try, on a sound mirror, if git failed in it.
// Otherwise a mirror that lost an object would fail every job from then on.
func (r *Revision) healing(ctx context.Context, work func() error) error {
	err := work()
	if _, failed := errors.AsType[*gitError](err); !failed {
		return err
	}
	if healErr := r.mirror.heal(ctx, r.source, err); healErr != nil {
		return fmt.Errorf("%s; then fetching again failed: %w", err.Error(), healErr)
	}
	return work()
}
