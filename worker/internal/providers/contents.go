package providers

import (
	"archive/zip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/dirhash"
)

// The largest provider in common use, AWS, is one file of about 1 GB in a zip of 200 MB.
const (
	maxZipBytes     = 2 << 30
	maxPackageBytes = 4 << 30
	maxPackageFiles = 10_000
)

// hash is spelled as in a lock file.
type hash string

const (
	contentScheme = "h1:" // of a package's files
	zipScheme     = "zh:" // of its zip
)

func (h hash) ofContent() bool { return strings.HasPrefix(string(h), contentScheme) }
func (h hash) ofZip() bool     { return strings.HasPrefix(string(h), zipScheme) }

// offer is where a source has one package, and what it says of it.
type offer struct {
	path     string                                // a zip or a folder on this machine, or else
	download func(context.Context, *os.File) error // what fetches the zip
	hashes   []hash
}

// verify holds a package to the hashes that its source gives, if it gives any of a known kind.
func (o offer) verify(content, zip hash) error {
	known := slices.ContainsFunc(o.hashes, hash.ofContent) || slices.ContainsFunc(o.hashes, hash.ofZip)
	if !known || slices.Contains(o.hashes, content) || slices.Contains(o.hashes, zip) {
		return nil
	}
	return fmt.Errorf("the package has the hashes %s and %s, but its source lists %q: it was damaged or replaced; try again, then tell whoever runs the source",
		content, zip, o.hashes)
}

// contents is an open package whose names and sizes were checked.
type contents struct {
	files fs.FS
	names []string
	zip   hash     // empty for a folder
	file  *os.File // nil for a folder
}

func (c *contents) Close() {
	if c.file != nil {
		c.file.Close()
	}
}

// open reads the package in place, or downloads it into a nameless file in scratch.
func (o offer) open(ctx context.Context, scratch string) (*contents, error) {
	if o.download != nil {
		file, err := os.CreateTemp(scratch, "download")
		if err != nil {
			return nil, err
		}
		if err := errors.Join(os.Remove(file.Name()), o.download(ctx, file)); err != nil {
			return nil, errors.Join(err, file.Close())
		}
		return openZip(file)
	}
	if filepath.Ext(o.path) != ".zip" {
		c := &contents{files: os.DirFS(o.path)}
		return c, c.list()
	}
	file, err := os.Open(o.path)
	if err != nil {
		return nil, err
	}
	return openZip(file)
}

// openZip takes over file.
func openZip(file *os.File) (_ *contents, err error) {
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("its zip cannot be used: %w; tell whoever runs the source", err), file.Close())
		}
	}()
	digest := sha256.New()
	size, err := io.Copy(digest, io.NewSectionReader(file, 0, maxZipBytes+1))
	if err != nil {
		return nil, err
	}
	if size > maxZipBytes {
		return nil, fmt.Errorf("it is over the limit of %d GiB", maxZipBytes>>30)
	}
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return nil, err
	}
	for _, entry := range archive.File {
		if !filepath.IsLocal(entry.Name) || strings.Contains(entry.Name, `\`) {
			return nil, fmt.Errorf("%q is outside the package", entry.Name)
		}
	}
	c := &contents{files: archive, zip: hash(fmt.Sprintf("%s%x", zipScheme, digest.Sum(nil))), file: file}
	return c, c.list()
}

// list relies on archive/zip to fail a file that is longer than it declares.
func (c *contents) list() error {
	room, entries := int64(maxPackageBytes), 0
	err := fs.WalkDir(c.files, ".", func(name string, entry fs.DirEntry, err error) error {
		if entries++; entries > maxPackageFiles {
			return fmt.Errorf("the package is over the limit of %d files", maxPackageFiles)
		}
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := fs.Stat(c.files, name) // follows a link in a folder, but not in a zip
		switch {
		case err != nil:
			return err
		case !info.Mode().IsRegular():
			return fmt.Errorf("%q in the package is not a regular file", name)
		case info.Size() < 0 || info.Size() > room:
			return fmt.Errorf("the package is over the limit of %d GiB unpacked", maxPackageBytes>>30)
		}
		room -= info.Size()
		c.names = append(c.names, name)
		return nil
	})
	if err == nil && len(c.names) == 0 {
		return errors.New("the package is empty")
	}
	return err
}

// copyTo makes read-only files. Their folders stay writable by the worker, so that rm -r works.
func (c *contents) copyTo(dir string) error {
	for _, name := range c.names {
		if err := c.copyFile(name, filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

func (c *contents) copyFile(name, target string) error {
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	from, err := c.files.Open(name)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o555)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Sync(), to.Close())
}

func hashFiles(files fs.FS, names []string) (hash, error) {
	sum, err := dirhash.Hash1(names, func(name string) (io.ReadCloser, error) { return files.Open(name) })
	return hash(sum), err
}
