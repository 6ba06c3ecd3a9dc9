package objectstore_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/terraweft/weft/internal/objectstore"
	"github.com/terraweft/weft/internal/testkit"
)

func TestS3(t *testing.T) {
	server := testkit.S3(t)
	server.Setenv(t)
	open := func(cfg objectstore.S3Config) *objectstore.S3 {
		store, err := objectstore.NewS3(t.Context(), cfg)
		check(t, err)
		return store
	}
	store := open(objectstore.S3Config{Bucket: server.Bucket, Endpoint: server.Endpoint})
	check(t, store.Check(t.Context()))
	contract(t, store)

	t.Run("every object is encrypted", func(t *testing.T) {
		check(t, store.Create(t.Context(), "created", []byte("secret")))
		put := signPut(t, store, "uploaded")
		check(t, objectstore.Upload(t.Context(), put, fileWith(t, []byte("secret"))))
		put.Header = nil
		if objectstore.Upload(t.Context(), put, fileWith(t, []byte("secret"))) == nil {
			t.Error("an upload may leave the encryption out")
		}
		for _, key := range []string{"created", "uploaded"} {
			head, err := server.Client().HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: &server.Bucket, Key: &key})
			check(t, err)
			if head.ServerSideEncryption != types.ServerSideEncryptionAes256 {
				t.Errorf("%s has encryption %q", key, head.ServerSideEncryption)
			}
		}
	})

	t.Run("an upload is bound to the KMS key", func(t *testing.T) {
		put := signPut(t, open(objectstore.S3Config{Bucket: server.Bucket, Endpoint: server.Endpoint, KMSKeyID: "alias/plans"}), "kms")
		const header = "x-amz-server-side-encryption-aws-kms-key-id"
		if put.Header.Get("x-amz-server-side-encryption") != "aws:kms" || put.Header.Get(header) != "alias/plans" || !strings.Contains(put.URL, header) {
			t.Errorf("signed %+v", put)
		}
	})

	t.Run("a missing bucket fails the check", func(t *testing.T) {
		err := open(objectstore.S3Config{Bucket: "absent", Endpoint: server.Endpoint}).Check(t.Context())
		if err == nil || !strings.Contains(err.Error(), "s3://absent") {
			t.Errorf("got %v", err)
		}
	})

	t.Run("a create that meets a conflict is tried again", func(t *testing.T) {
		conflicted := open(objectstore.S3Config{Bucket: server.Bucket, Endpoint: conflictOnce(t, server.Endpoint)})
		check(t, conflicted.Create(t.Context(), "contested", []byte("mine")))
		if got := read(t, store, "contested"); string(got) != "mine" {
			t.Errorf("stored %q", got)
		}
	})
}

// conflictOnce is a proxy that answers its first request as AWS answers racing conditional writes.
func conflictOnce(t *testing.T, endpoint string) string {
	target, err := url.Parse(endpoint)
	check(t, err)
	var answered atomic.Bool
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if answered.Swap(true) {
			httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
			return
		}
		w.WriteHeader(http.StatusConflict)
		_, _ = io.WriteString(w, "<Error><Code>ConditionalRequestConflict</Code></Error>")
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}
