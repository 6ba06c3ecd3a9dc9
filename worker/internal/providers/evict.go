package providers

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
)

const (
	// maxStoreBytes is the size above which the packages that were used longest ago are removed.
	maxStoreBytes = 20 << 30
	// inUseFor spares a package that a running job may still link to, whatever the store's size.
	inUseFor = 24 * time.Hour
)

// evict makes room before a fill, and clears away what crashed fills left.
func (s *Store) evict() { s.trim(s.maxBytes, time.Now().Add(-inUseFor)) }

// Empty removes every package that no job has used since busySince.
func (s *Store) Empty(busySince time.Time) { s.trim(0, busySince) }

func (s *Store) trim(maxBytes int64, busySince time.Time) {
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		s.log.Warn("cannot trim the provider store", "error", err)
		return
	}
	var dirs []string
	used := map[string]time.Time{}
	for _, entry := range entries {
		if dir := filepath.Join(s.dir, entry.Name()); entry.IsDir() {
			dirs, used[dir] = append(dirs, dir), lastUse(dir)
		}
	}
	slices.SortFunc(dirs, func(a, b string) int { return used[b].Compare(used[a]) })
	var total int64
	for _, dir := range dirs {
		rec, err := readRecord(dir)
		if total += rec.Bytes; err != nil || total > maxBytes {
			s.removeIdle(dir, busySince)
		}
	}
}

func (s *Store) removeIdle(dir string, busySince time.Time) {
	lock := flock.New(dir + lockSuffix)
	defer lock.Close()
	if held, _ := lock.TryLock(); !held || !lastUse(dir).Before(busySince) {
		return
	}
	if err := os.RemoveAll(dir); err != nil {
		s.log.Warn("cannot trim the provider store", "error", err)
	}
}

// lastUse is zero for an incomplete package.
func lastUse(dir string) time.Time {
	info, err := os.Stat(filepath.Join(dir, recordName))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
