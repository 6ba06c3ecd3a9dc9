package authz

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/terraweft/weft/dispatcher/internal/regokit"
)

// pollInterval is how often the folder is read. Unlike file events, reading works on any file system and through swapped links.
const pollInterval = time.Second

// Engine holds the last good policy of a folder.
type Engine struct {
	dir     string
	log     *slog.Logger
	current atomic.Pointer[Policy]

	seen    reading // at the last poll
	handled reading // the last that was loaded or complained of
}

type reading struct {
	files []regokit.File
	err   error
}

func read(dir string) reading {
	files, err := regokit.Read(dir)
	return reading{files, err}
}

func (r reading) equal(other reading) bool {
	return fmt.Sprint(r.err) == fmt.Sprint(other.err) && regokit.Same(r.files, other.files)
}

// Open loads a folder. Its error lists every mistake, with file and line.
func Open(dir string, log *slog.Logger) (*Engine, error) {
	e := &Engine{dir: dir, log: log, seen: read(dir)}
	if err := e.load(); err != nil {
		return nil, fmt.Errorf("the access policy cannot be loaded:\n%w", err)
	}
	return e, nil
}

// Current returns the policy in force. Use one for all the projects of a command.
func (e *Engine) Current() *Policy { return e.current.Load() }

// Watch reloads the policy when the folder changes, until ctx ends. Only one call may run at a time.
func (e *Engine) Watch(ctx context.Context) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			e.poll()
		}
	}
}

// poll acts on a change once two readings agree, since half of a file may be valid and allow more than the whole.
func (e *Engine) poll() {
	previous := e.seen
	if e.seen = read(e.dir); !e.seen.equal(previous) || e.seen.equal(e.handled) {
		return
	}
	if err := e.load(); err != nil {
		e.log.Error("the changed access policy cannot be loaded; the last good one stays in force", "dir", e.dir, "error", err)
		return
	}
	e.log.Info("reloaded the access policy", "dir", e.dir)
}

func (e *Engine) load() error {
	if e.handled = e.seen; e.seen.err != nil {
		return e.seen.err
	}
	policy, err := compile(e.dir, e.seen.files)
	if err != nil {
		return err
	}
	for _, notice := range policy.notices {
		e.log.Warn(notice)
	}
	e.current.Store(policy)
	return nil
}
