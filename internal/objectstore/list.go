package objectstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// List implements Store.
func (s *S3) List(ctx context.Context, dir string) iter.Seq2[Object, error] {
	return listing(dir, func(yield func(Object) bool) error {
		pages := s3.NewListObjectsV2Paginator(s.client, &s3.ListObjectsV2Input{
			Bucket: &s.bucket, Prefix: new(dir + "/"), Delimiter: new("/"), MaxKeys: new(int32(listPage)),
		})
		for pages.HasMorePages() {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return s.describe("list", dir, needs("s3:ListBucket", err))
			}
			for _, entry := range page.Contents {
				// A console makes an object of a folder's own name.
				object := Object{Key: aws.ToString(entry.Key), Written: aws.ToTime(entry.LastModified)}
				if object.Key != dir+"/" && !yield(object) {
					return nil
				}
			}
		}
		return nil
	})
}

// Delete implements Store. A bucket with versioning keeps the content until a lifecycle rule removes it.
func (s *S3) Delete(ctx context.Context, key string) error {
	if err := checkKey(key); err != nil {
		return err
	}
	_, err := s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.bucket, Key: &key})
	return s.describe("delete", key, needs("s3:DeleteObject", err))
}

// List implements Store.
func (f *Folder) List(ctx context.Context, dir string) iter.Seq2[Object, error] {
	return listing(dir, func(yield func(Object) bool) error {
		return needs("the right to read "+f.path(dir), eachFile(ctx, f.path(dir), func(file fs.FileInfo) bool {
			return yield(Object{Key: dir + "/" + file.Name(), Written: file.ModTime()})
		}))
	})
}

// Delete implements Store.
func (f *Folder) Delete(_ context.Context, key string) error {
	if err := checkKey(key); err != nil {
		return err
	}
	return remove(f.path(key))
}

// DeletePartial removes what is left of writes that have stood still since before that time.
func (f *Folder) DeletePartial(ctx context.Context, before time.Time) error {
	dir := filepath.Join(f.dir, partialDir)
	var failed error
	err := eachFile(ctx, dir, func(file fs.FileInfo) bool {
		if file.ModTime().Before(before) {
			failed = remove(filepath.Join(dir, file.Name()))
		}
		return failed == nil
	})
	return errors.Join(err, failed)
}

func listing(dir string, walk func(yield func(Object) bool) error) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		err := checkKey(dir)
		if err == nil {
			err = walk(func(object Object) bool { return yield(object, nil) })
		}
		if err != nil {
			yield(Object{}, err)
		}
	}
}

// eachFile takes a missing folder for an empty one.
func eachFile(ctx context.Context, path string, yield func(fs.FileInfo) bool) error {
	dir, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer dir.Close()
	for ctx.Err() == nil {
		files, err := dir.Readdir(listPage)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for _, file := range files {
			if file.Mode().IsRegular() && !yield(file) {
				return nil
			}
		}
	}
	return ctx.Err()
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return needs("the right to write to "+filepath.Dir(path), err)
	}
	return nil
}

// needs makes an ErrDenied of an error that comes from a missing right.
func needs(right string, err error) error {
	answer, answered := errors.AsType[*awshttp.ResponseError](err)
	if errors.Is(err, fs.ErrPermission) || answered && answer.HTTPStatusCode() == http.StatusForbidden {
		return fmt.Errorf("%w: the dispatcher needs %s: %w", ErrDenied, right, err)
	}
	return err
}
