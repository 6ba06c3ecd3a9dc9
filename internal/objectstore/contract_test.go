package objectstore_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/terraweft/weft/internal/objectstore"
	"github.com/terraweft/weft/internal/testkit"
	"github.com/terraweft/weft/protocol"
)

// contract is what every Store must do.
func contract(t *testing.T, store objectstore.Store) {
	for name, test := range map[string]func(*testing.T, objectstore.Store){
		"what is uploaded can be read and downloaded": roundTrip,
		"one of many racing creates wins":             createOnce,
		"a missing object is not found":               missing,
		"a URL allows one method on one object":       narrowURL,
		"a URL expires":                               expiry,
		"a download past its limit leaves no file":    downloadLimit,
		"an unclean key is refused":                   uncleanKey,
		"a long list is whole while it is deleted":    listAndDelete,
	} {
		t.Run(name, func(t *testing.T) { test(t, store) })
	}
}

func roundTrip(t *testing.T, store objectstore.Store) {
	const key = "trip/é +%?#&.txt"
	for _, content := range [][]byte{bytes.Repeat([]byte("0123456789"), 600_000), []byte("replaced"), {}} {
		check(t, objectstore.Upload(t.Context(), signPut(t, store, key), fileWith(t, content)))
		if got := read(t, store, key); !bytes.Equal(got, content) {
			t.Errorf("read %d bytes that differ from the %d uploaded", len(got), len(content))
		}
		file := filepath.Join(t.TempDir(), "copy")
		check(t, objectstore.Download(t.Context(), signGet(t, store, key), file, int64(len(content))))
		if got, err := os.ReadFile(file); err != nil || !bytes.Equal(got, content) {
			t.Errorf("downloaded %d bytes that differ from the %d uploaded: %v", len(got), len(content), err)
		}
	}
}

func createOnce(t *testing.T, store objectstore.Store) {
	var racers sync.WaitGroup
	errs := make([]error, 3)
	for i := range errs {
		racers.Go(func() { errs[i] = store.Create(t.Context(), "markers/once", []byte(strconv.Itoa(i))) })
	}
	racers.Wait()
	winner := string(read(t, store, "markers/once"))
	for i, err := range errs {
		if strconv.Itoa(i) == winner {
			check(t, err)
		} else if !errors.Is(err, objectstore.ErrExists) {
			t.Errorf("racer %d lost to %s, but got %v", i, winner, err)
		}
	}
}

func missing(t *testing.T, store objectstore.Store) {
	_, err := store.Open(t.Context(), "no/such")
	is(t, err, objectstore.ErrNotFound)
	is(t, objectstore.Download(t.Context(), signGet(t, store, "no/such"), filepath.Join(t.TempDir(), "copy"), 1), objectstore.ErrNotFound)
}

func narrowURL(t *testing.T, store objectstore.Store) {
	check(t, store.Create(t.Context(), "narrow/theirs", []byte("kept")))
	other := signPut(t, store, "narrow/mine")
	other.URL = strings.Replace(other.URL, "mine", "theirs", 1)
	for _, wrong := range []protocol.SignedURL{other, signGet(t, store, "narrow/theirs")} {
		err := objectstore.Upload(t.Context(), wrong, fileWith(t, []byte("changed")))
		if err == nil || !strings.Contains(err.Error(), "403") || strings.Contains(err.Error(), "?") {
			t.Errorf("want a 403 without the URL's query, got %v", err)
		}
	}
	if got := read(t, store, "narrow/theirs"); string(got) != "kept" {
		t.Errorf("the object became %q", got)
	}
}

func expiry(t *testing.T, store objectstore.Store) {
	url, err := store.SignPut(t.Context(), "expiry/late", time.Second)
	check(t, err)
	file := fileWith(t, []byte("late"))
	testkit.Eventually(t, "the URL is refused", func() bool {
		err = objectstore.Upload(t.Context(), url, file)
		return err != nil
	})
	is(t, err, objectstore.ErrExpired)
	is(t, objectstore.Upload(t.Context(), url, fileWith(t, make([]byte, 16<<20))), objectstore.ErrExpired)
}

func downloadLimit(t *testing.T, store objectstore.Store) {
	check(t, store.Create(t.Context(), "limit/five", []byte("12345")))
	dir := t.TempDir()
	is(t, objectstore.Download(t.Context(), signGet(t, store, "limit/five"), filepath.Join(dir, "copy"), 4), objectstore.ErrTooLarge)
	isEmpty(t, dir)
}

func uncleanKey(t *testing.T, store objectstore.Store) {
	for _, key := range []string{"", ".", "../signing-key", "/a", "a//b", "a/"} {
		_, open := store.Open(t.Context(), key)
		_, get := store.SignGet(t.Context(), key, time.Minute)
		_, put := store.SignPut(t.Context(), key, time.Minute)
		for _, err := range []error{open, get, put, store.Delete(t.Context(), key), listError(t, store, key), store.Create(t.Context(), key, nil)} {
			if err == nil || !strings.Contains(err.Error(), "clean relative path") {
				t.Errorf("key %q: got %v", key, err)
			}
		}
	}
}

func listAndDelete(t *testing.T, store objectstore.Store) {
	objectstore.SetListPage(t, 2)
	want := []string{"list/a", "list/b", "list/c", "list/d", "list/é +%&"}
	for _, key := range append([]string{"listed/other", "list/deeper/other"}, want...) {
		check(t, store.Create(t.Context(), key, []byte("x")))
	}
	var got []string
	for object, err := range store.List(t.Context(), "list") {
		check(t, err)
		if age := time.Since(object.Written); age.Abs() > time.Hour {
			t.Errorf("%s is %s old", object.Key, age)
		}
		got = append(got, object.Key)
		check(t, store.Delete(t.Context(), object.Key))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("listed %q", got)
	}
	_, err := store.Open(t.Context(), want[0])
	is(t, err, objectstore.ErrNotFound)
	check(t, store.Delete(t.Context(), want[0]))
	check(t, listError(t, store, "never-made"))
}

func listError(t *testing.T, store objectstore.Store, dir string) error {
	for object, err := range store.List(t.Context(), dir) {
		if err != nil {
			return err
		}
		t.Errorf("listed %s", object.Key)
	}
	return nil
}

func signPut(t *testing.T, store objectstore.Store, key string) protocol.SignedURL {
	t.Helper()
	url, err := store.SignPut(t.Context(), key, time.Hour)
	check(t, err)
	return url
}

func signGet(t *testing.T, store objectstore.Store, key string) protocol.SignedURL {
	t.Helper()
	url, err := store.SignGet(t.Context(), key, time.Hour)
	check(t, err)
	return url
}

func read(t *testing.T, store objectstore.Store, key string) []byte {
	t.Helper()
	object, err := store.Open(t.Context(), key)
	check(t, err)
	defer object.Close()
	content, err := io.ReadAll(object)
	check(t, err)
	return content
}

func fileWith(t *testing.T, content []byte) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(file, content, 0o600))
	return file
}

func isEmpty(t *testing.T, dir string) {
	t.Helper()
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func is(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
