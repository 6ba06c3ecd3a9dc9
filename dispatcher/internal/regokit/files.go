// Package regokit reads, compiles and evaluates Rego in process, with no way to the network or to files.
package regokit

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits of one folder.
const (
	MaxBytes   = 16 << 20 // of its Rego and data files together
	MaxEntries = 10_000   // files and folders, of any kind
	MaxDepth   = 32
)

// File is a Rego or data file.
type File struct {
	Path string // as messages name it
	Name string // within the folder, with slashes
	Text []byte // UTF-8, with no BOM and no CRLF
}

// IsRego reports whether the file holds Rego, rather than data.
func (f File) IsRego() bool { return extension(f.Name) == ".rego" }

func extension(name string) string { return strings.ToLower(path.Ext(name)) }

// Same reports whether two readings of a folder found the same.
func Same(a, b []File) bool {
	return slices.EqualFunc(a, b, func(a, b File) bool { return a.Name == b.Name && bytes.Equal(a.Text, b.Text) })
}

// Read returns the Rego, JSON and YAML files in and below a folder, in order, or the one file that root names.
// It leaves out tests and hidden names, and follows links, so that a Kubernetes volume gives each file once.
func Read(root string) ([]File, error) {
	info, err := os.Stat(root)
	if err != nil {
		return nil, err
	}
	w := walk{root: root}
	if info.IsDir() {
		err = w.folder(root, "", 0)
	} else {
		err = w.file(root, filepath.Base(root), info)
	}
	if err != nil {
		return nil, err
	}
	return w.files, nil
}

type walk struct {
	root           string
	files          []File
	entries, bytes int
}

func (w *walk) folder(dir, name string, depth int) error {
	if depth > MaxDepth {
		return fmt.Errorf("%s: folders are nested more than %d deep; is there a link to a folder above?", dir, MaxDepth)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	if w.entries += len(entries); w.entries > MaxEntries {
		return fmt.Errorf("%s: holds more than %d files and folders; keep the policy in a folder of its own", w.root, MaxEntries)
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		child, childName := filepath.Join(dir, entry.Name()), path.Join(name, entry.Name())
		info, err := os.Stat(child)
		switch {
		case err != nil:
		case info.IsDir():
			err = w.folder(child, childName, depth+1)
		default:
			err = w.file(child, childName, info)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) file(at, name string, info os.FileInfo) error {
	if !slices.Contains([]string{".rego", ".json", ".yaml", ".yml"}, extension(name)) || strings.HasSuffix(strings.ToLower(name), "_test.rego") {
		return nil
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s: is not a regular file", at)
	}
	file, err := os.Open(at)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), int64(MaxBytes-w.bytes+1)))
	if err != nil {
		return fmt.Errorf("%s: %w", at, err)
	}
	if w.bytes += len(text); w.bytes > MaxBytes {
		return fmt.Errorf("%s: with this file, the policy is larger than %d MiB; keep it in a folder of its own", at, MaxBytes>>20)
	}
	w.files = append(w.files, File{Path: at, Name: name, Text: bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))})
	return nil
}
