// Package objectstore keeps plan bundles, logs and apply markers, in S3 or in a
// folder. Dispatchers hold a Store; workers get only signed URLs.
package objectstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"time"

	"github.com/terraweft/weft/protocol"
)

// Errors that callers branch on.
var (
	ErrNotFound = errors.New("no such object")
	// ErrExists may also answer a repeat of the caller's own write.
	ErrExists = errors.New("the object exists already")
	// ErrDenied comes from List and Delete, in an error that names the missing right.
	ErrDenied = errors.New("access denied")
)

// listPage is how many objects List holds at a time. It is the most that S3 gives.
var listPage = 1000

// Object is an entry of a listing.
type Object struct {
	Key     string
	Written time.Time // by the store's clock
}

// Store is a bucket. Keys are clean relative paths.
type Store interface {
	// Open reads an object.
	Open(ctx context.Context, key string) (io.ReadCloser, error)
	// Create writes a small object, durably, unless the key exists. After an
	// error other than ErrExists it may have been written anyway.
	Create(ctx context.Context, key string, data []byte) error
	// SignGet allows its holder to read one object for a while.
	SignGet(ctx context.Context, key string, ttl time.Duration) (protocol.SignedURL, error)
	// SignPut allows its holder to write one object for a while.
	SignPut(ctx context.Context, key string, ttl time.Duration) (protocol.SignedURL, error)
	// List yields the objects whose keys are dir, a slash and a name, in no order.
	// They may be deleted meanwhile. An error is the last thing that it yields.
	List(ctx context.Context, dir string) iter.Seq2[Object, error]
	// Delete removes an object, if there is one.
	Delete(ctx context.Context, key string) error
}

func checkKey(key string) error {
	if key == "." || !fs.ValidPath(key) {
		return fmt.Errorf("object key %q is not a clean relative path", key)
	}
	return nil
}
