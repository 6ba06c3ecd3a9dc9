package jobs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/terraweft/weft/internal/objectstore"
	"github.com/terraweft/weft/protocol"
	"github.com/terraweft/weft/worker/internal/bundle"
	"github.com/terraweft/weft/worker/internal/checkout"
)

// restoreFiles puts what hooks made into a fresh checkout, so that tree.Touched
// does not count it, and returns the paths.
func (r *Runner) restoreFiles(ctx context.Context, job Job, place *checkout.Place, tree *checkout.Tree) ([]string, error) {
	if job.Spec.Files == nil {
		return nil, nil
	}
	files, err := downloadFiles(ctx, job)
	if errors.Is(err, objectstore.ErrNotFound) {
		return nil, errors.New("the files that hooks made are no longer in the object store: plan again")
	} else if err != nil {
		return nil, err
	}
	if err := files.Restore(place.Dir); err != nil {
		return nil, fmt.Errorf("restore the files that hooks made: %w", err)
	}
	return tree.Accept(ctx)
}

func downloadFiles(ctx context.Context, job Job) (files *bundle.Bundle, err error) {
	want, file := *job.Spec.Files, job.Scratch.File(protocol.ArtifactFiles)+".earlier"
	if err = job.download(ctx, protocol.ArtifactFiles, file, want.Size); err == nil {
		files, err = bundle.Open(file, want)
	}
	if err != nil {
		return nil, fmt.Errorf("get the files that hooks made: %w", err)
	}
	return files, nil
}

// packFiles writes the job's ArtifactFiles.
func packFiles(job Job, root string, manifest bundle.Manifest, made []string) (*protocol.Blob, error) {
	file, err := job.Scratch.create(protocol.ArtifactFiles)
	if err != nil {
		return nil, err
	}
	blob, err := bundle.Pack(file, root, manifest, made, job.secrets...)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, fmt.Errorf("keep the files that hooks made: %w", err)
	}
	return &blob, nil
}

// loosenLinks rewrites those of the paths that are absolute links into the
// checkout as relative ones, since other jobs have the checkout elsewhere.
func loosenLinks(dir string, paths []string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	realDir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return err
	}
	for _, name := range paths {
		target, _ := root.Readlink(name) // empty for what is no link
		for _, base := range []string{dir, realDir} {
			if inside, err := filepath.Rel(base, target); err != nil || !filepath.IsLocal(inside) {
				continue
			}
			relative, err := filepath.Rel(filepath.Join(base, filepath.Dir(name)), target)
			if err := errors.Join(err, root.Remove(name), root.Symlink(relative, name)); err != nil {
				return fmt.Errorf("make the link %q relative: %w", name, err)
			}
			break
		}
	}
	return nil
}
