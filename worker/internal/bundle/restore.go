package bundle

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
)

// Restore makes the checkout at root what it was after the plan: it removes
// Manifest.Deleted, then writes the bundle's files over what is there. It never
// writes or removes through a link. After an error, discard the checkout.
func (b *Bundle) Restore(root string) error {
	return b.read(func(m Manifest, archive *tar.Reader) error {
		if err := restore(root, m.Deleted, archive); err != nil {
			return fmt.Errorf("restore the plan bundle: %w", err)
		}
		return nil
	})
}

func restore(root string, deleted []string, archive *tar.Reader) error {
	to, err := openTree(root)
	if err != nil {
		return err
	}
	defer to.Close()
	for _, name := range deleted {
		if err := to.delete(name); err != nil {
			return fmt.Errorf("delete %.200q: %w", name, err)
		}
	}
	var total tally
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := total.count(header.Size); err != nil {
			return err
		}
		name, ok := strings.CutPrefix(header.Name, filesPrefix)
		if !ok {
			return fmt.Errorf("the entry %.200q is not under %s", header.Name, filesPrefix)
		}
		if err := to.put(name, header, archive); err != nil {
			return fmt.Errorf("%.200q: %w", name, err)
		}
	}
}

func (t tree) delete(name string) error {
	if err := checkPath(name); err != nil {
		return err
	}
	err := t.reach(path.Dir(name), false)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errNotFolder) {
		return nil // the checkout itself has no such path
	} else if err != nil {
		return err
	}
	return t.remove(name)
}

func (t tree) remove(name string) error {
	if t.folders[name] {
		clear(t.folders)
		t.folders["."] = true
	}
	return t.RemoveAll(name)
}

func (t tree) put(name string, header *tar.Header, content io.Reader) error {
	if err := checkPath(name); err != nil {
		return err
	}
	if err := t.reach(path.Dir(name), true); err != nil {
		return err
	}
	mode := fs.FileMode(header.Mode).Perm()
	if header.Typeflag == tar.TypeDir {
		if err := t.reach(name, true); err != nil {
			return err
		}
		return t.Chmod(name, mode|0o700) // later entries may go into it
	}
	if err := t.remove(name); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeSymlink:
		return t.Symlink(header.Linkname, name)
	case tar.TypeReg:
		if err := t.write(name, mode, content); err != nil {
			return err
		}
		return t.Chtimes(name, header.ModTime, header.ModTime)
	}
	return errors.New("the entry is not a file, folder or link")
}

func (t tree) write(name string, mode fs.FileMode, content io.Reader) error {
	file, err := t.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Chmod(mode), file.Close())
}
