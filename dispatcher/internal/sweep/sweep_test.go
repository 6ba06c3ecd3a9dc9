package sweep

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/terraweft/weft/internal/objectstore"
	"github.com/terraweft/weft/internal/testkit"
	"github.com/terraweft/weft/protocol"
)

type folder struct {
	Sweeper
	t   *testing.T
	dir string
}

func newFolder(t *testing.T, keepOutput time.Duration) folder {
	dir := t.TempDir()
	store, err := objectstore.NewFolder(dir, "http://127.0.0.1")
	must(t, err)
	return folder{Sweeper{Objects: store, KeepOutput: keepOutput, Log: testkit.Logger(t)}, t, filepath.Join(dir, "v1")}
}

func (f folder) put(name string, age time.Duration) {
	file := filepath.Join(f.dir, name)
	must(f.t, os.MkdirAll(filepath.Dir(file), 0o700))
	must(f.t, os.WriteFile(file, nil, 0o600))
	must(f.t, os.Chtimes(file, time.Time{}, time.Now().Add(-age)))
}

func (f folder) has(name string) bool {
	_, err := os.Stat(filepath.Join(f.dir, name))
	return err == nil
}

func using(attempts ...protocol.AttemptID) usage {
	used := map[protocol.AttemptID]bool{}
	for _, attempt := range attempts {
		used[attempt] = true
	}
	return func(context.Context) (map[protocol.AttemptID]bool, error) { return used, nil }
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEachKindIsKeptForItsTimeAndWhileInUse(t *testing.T) {
	const forever = 9000 * day
	for keepOutput, output := range map[time.Duration]struct{ text, rescued time.Duration }{
		0: {forever, forever}, 30 * day: {30 * day, 90 * day}, 100 * day: {100 * day, 100 * day},
	} {
		f := newFolder(t, keepOutput)
		lives := map[string]time.Duration{
			"objects/bundle.tar.zst": day, "objects/plan.json": day, "objects/discovery.json": day, "objects/files.tar.zst": day,
			"objects/log.txt": output.text, "objects/plan.txt": output.text, "objects/errored.tfstate": output.rescued,
			"objects/spent": 400 * day, "objects/foreign": forever, "partial": day,
		}
		for dir, life := range lives {
			f.put(dir+"/young", life-time.Hour)
			f.put(dir+"/old", life+time.Hour)
			f.put(dir+"/pending", forever)
		}
		f.sweep(t.Context(), time.Now(), using("pending"))
		for dir, life := range lives {
			young, old, pending := f.has(dir+"/young"), f.has(dir+"/old"), f.has(dir+"/pending")
			if !young || old != (life == forever) || pending == (dir == "partial") {
				t.Errorf("keeping output for %s, %s has young %t, old %t, pending %t", keepOutput, dir, young, old, pending)
			}
		}
	}
}

func TestMoreThanABatchIsDeletedButNothingWithoutAnAnswer(t *testing.T) {
	f := newFolder(t, day)
	for i := range batchSize + 1 {
		f.put(fmt.Sprint("objects/log.txt/", i), 2*day)
	}
	left := func() int {
		files, err := os.ReadDir(filepath.Join(f.dir, "objects/log.txt"))
		must(t, err)
		return len(files)
	}
	f.sweep(t.Context(), time.Now(), func(context.Context) (map[protocol.AttemptID]bool, error) { return nil, errors.New("the term is over") })
	if n := left(); n != batchSize+1 {
		t.Errorf("only %d are left", n)
	}
	f.sweep(t.Context(), time.Now(), using("7"))
	if n := left(); n != 1 {
		t.Errorf("%d are left", n)
	}
}

func TestATermThatStartsWithNothingInUseLeavesADayForARestore(t *testing.T) {
	for wait, inUse := range map[time.Duration]usage{0: using("other"), day: using()} {
		synctest.Test(t, func(t *testing.T) {
			f := newFolder(t, day)
			f.put("objects/bundle.tar.zst/recent", 7*day)
			f.put("objects/bundle.tar.zst/ancient", 32*day)
			go func() { _ = f.Run(t.Context(), inUse) }()
			time.Sleep(2 * firstAfter)
			if recent, ancient := f.has("objects/bundle.tar.zst/recent"), f.has("objects/bundle.tar.zst/ancient"); recent != (wait > 0) || ancient {
				t.Errorf("the first sweep left recent %t, ancient %t", recent, ancient)
			}
			time.Sleep(wait)
			if f.has("objects/bundle.tar.zst/recent") {
				t.Errorf("still there after %s", wait)
			}
		})
	}
}

func TestABucketThatRefusesDeletesGivesOneLineWithTheMissingRight(t *testing.T) {
	bucket := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			w.WriteHeader(http.StatusForbidden)
			_, _ = io.WriteString(w, "<Error><Code>AccessDenied</Code></Error>")
			return
		}
		entry := "<Contents><Key>" + r.URL.Query().Get("prefix") + "old</Key><LastModified>2001-01-01T00:00:00Z</LastModified></Contents>"
		_, _ = io.WriteString(w, "<ListBucketResult>"+entry+entry+"</ListBucketResult>")
	}))
	defer bucket.Close()
	for name, value := range map[string]string{"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_EC2_METADATA_DISABLED": "true"} {
		t.Setenv(name, value)
	}
	store, err := objectstore.NewS3(t.Context(), objectstore.S3Config{Bucket: "plans", Endpoint: bucket.URL})
	must(t, err)
	var log bytes.Buffer
	Sweeper{Objects: store, KeepOutput: day, Log: slog.New(slog.NewTextHandler(&log, nil))}.sweep(t.Context(), time.Now(), using())
	if got := log.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, "needs s3:DeleteObject") || !strings.Contains(got, "s3://plans/") {
		t.Errorf("logged:\n%s", got)
	}
}
