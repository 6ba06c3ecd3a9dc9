// Package isolation gives each of a worker's slots a uid of its own.
//
// A job's programs run under that uid. So does the worker itself when it
// touches the job's files: it works on a thread that has only the job's rights,
// and the kernel refuses a link that leads where the job could not go.
package isolation

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// User is a slot's uid, and the gid of the same number. Nil stands for the worker's own.
type User struct {
	ID   int
	Name string // of its account; empty if it has none
	// Busy is a file that exists from a job's start until it is cleared up. Each
	// launcher holds a shared lock on it, and that of an apply also writes to it.
	Busy string
}

type userKey struct{}

// From returns the user for whom the work under ctx is done.
func From(ctx context.Context) *User {
	user, _ := ctx.Value(userKey{}).(*User)
	return user
}

// Do runs work with the user's rights to files and no others. The launcher runs
// programs as the user of their context. A goroutine that work starts has the
// worker's rights again, so it must call Do before it touches a job's file.
func (u *User) Do(ctx context.Context, work func(context.Context) error) error {
	if u == nil {
		return work(ctx)
	}
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		restore, err := becomeUser(u.ID)
		if err != nil {
			done <- fmt.Errorf("act as uid %d: %w", u.ID, err)
			return
		}
		err = work(context.WithValue(ctx, userKey{}, u))
		if restore() == nil { // a thread that stays locked ends with its goroutine
			runtime.UnlockOSThread()
		}
		done <- err
	}()
	return <-done
}

// AsWorker steps out of Do, for work on the worker's own files.
func AsWorker[T any](ctx context.Context, work func(context.Context) (T, error)) (result T, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = work(context.WithValue(ctx, userKey{}, (*User)(nil)))
	}()
	<-done
	return result, err
}

// Give makes the user the owner of a folder and of the few files in it. It needs
// the worker's rights, and comes before the job has a process.
func (u *User) Give(dir string) error {
	if u == nil {
		return nil
	}
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Lchown(path, u.ID, u.ID))
	})
}
