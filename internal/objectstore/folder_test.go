package objectstore_test

import (
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/terraweft/weft/internal/objectstore"
	"github.com/terraweft/weft/protocol"
)

func serveFolder(t *testing.T, dir string) (*objectstore.Folder, *httptest.Server) {
	t.Helper()
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	folder, err := objectstore.NewFolder(dir, server.URL+"/")
	check(t, err)
	mux.Handle(objectstore.FolderPath, folder)
	return folder, server
}

func TestFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "store")
	folder, _ := serveFolder(t, dir)
	contract(t, folder)

	check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is not private: %s", path, info.Mode())
		}
		return err
	}))
}

func TestStoredFolderKeepsItsObjectsAndItsURLs(t *testing.T) {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("testdata/folder")))
	_, server := serveFolder(t, dir)
	const signed = "/objects/log.txt/sample?expires=32503680000&signature=35eb249655b35955a583a5db09f846a57d56c7f787baa19f8b5a969732426e78"
	file := filepath.Join(t.TempDir(), "copy")
	check(t, objectstore.Download(t.Context(), protocol.SignedURL{URL: server.URL + signed}, file, 100))
	if got, err := os.ReadFile(file); err != nil || string(got) != "Plan: 1 to add.\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestFailedUploadLeavesTheOldObject(t *testing.T) {
	dir := t.TempDir()
	folder, _ := serveFolder(t, dir)
	check(t, folder.Create(t.Context(), "log", []byte("old")))
	for size, want := range map[int64]int{100: http.StatusInternalServerError, objectstore.MaxObjectBytes + 1: http.StatusRequestEntityTooLarge} {
		cut := io.MultiReader(strings.NewReader("new"), iotest.ErrReader(io.ErrUnexpectedEOF))
		request, answer := httptest.NewRequest(http.MethodPut, signPut(t, folder, "log").URL, cut), httptest.NewRecorder()
		request.ContentLength = size
		folder.ServeHTTP(answer, request)
		if got := read(t, folder, "log"); answer.Code != want || string(got) != "old" {
			t.Errorf("%d bytes: got status %d and object %q", size, answer.Code, got)
		}
	}
	isEmpty(t, filepath.Join(dir, "v1", "partial"))
}

func TestConnectionErrorHidesTheSignature(t *testing.T) {
	folder, server := serveFolder(t, t.TempDir())
	server.Close()
	err := objectstore.Upload(t.Context(), signPut(t, folder, "log"), fileWith(t, nil))
	if err == nil || !strings.Contains(err.Error(), "/objects/log") || strings.Contains(err.Error(), "signature") {
		t.Errorf("got %v", err)
	}
}
