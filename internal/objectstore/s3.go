package objectstore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/terraweft/weft/protocol"
)

// credentialMargin renews a role's credentials early, since a URL dies with those that signed it.
const credentialMargin = 5 * time.Minute

// S3Config names a bucket. Credentials come from the AWS SDK's usual sources.
type S3Config struct {
	Bucket   string
	Endpoint string // of a service other than AWS; the bucket then goes in the path
	Region   string // empty takes the SDK's, as from AWS_REGION
	KMSKeyID string // empty encrypts with keys that S3 manages
}

// S3 is a Store in a bucket. Every object is encrypted by the server.
type S3 struct {
	client     *s3.Client
	bucket     string
	encryption types.ServerSideEncryption
	kmsKeyID   *string
}

var _ Store = (*S3)(nil)

// NewS3 returns the bucket's store, without contacting it.
func NewS3(ctx context.Context, cfg S3Config) (*S3, error) {
	sdk, err := config.LoadDefaultConfig(ctx,
		config.WithRegion(cfg.Region),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
			t.ResponseHeaderTimeout = answerTimeout
		})),
		config.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = credentialMargin }),
		// Some compatible stores reject the checksums that the SDK adds unasked.
		config.WithRequestChecksumCalculation(aws.RequestChecksumCalculationWhenRequired),
		config.WithResponseChecksumValidation(aws.ResponseChecksumValidationWhenRequired))
	if err != nil {
		return nil, fmt.Errorf("read the AWS configuration: %w", err)
	}
	if sdk.Region == "" && cfg.Endpoint == "" {
		return nil, errors.New("the bucket's region is unknown: set --s3-region or AWS_REGION")
	}
	store := &S3{bucket: cfg.Bucket, encryption: types.ServerSideEncryptionAes256}
	if cfg.KMSKeyID != "" {
		store.encryption, store.kmsKeyID = types.ServerSideEncryptionAwsKms, &cfg.KMSKeyID
	}
	store.client = s3.NewFromConfig(sdk, func(o *s3.Options) {
		if cfg.Endpoint != "" {
			o.BaseEndpoint, o.Region = &cfg.Endpoint, cmp.Or(o.Region, "us-east-1")
		}
		o.UsePathStyle = o.BaseEndpoint != nil
		// A 409 says that two conditional writes met, not that either won. The next try tells.
		o.Retryer = retry.AddWithErrorCodes(o.Retryer, "ConditionalRequestConflict")
	})
	return store, nil
}

// Check reports whether the bucket exists and may be listed. Without that
// right, S3 answers "access denied" where Open needs "no such object".
func (s *S3) Check(ctx context.Context) error {
	_, err := s.client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &s.bucket})
	return s.describe("reach", "", err)
}

// Open implements Store.
func (s *S3) Open(ctx context.Context, key string) (io.ReadCloser, error) {
	if err := checkKey(key); err != nil {
		return nil, err
	}
	object, err := s.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &s.bucket, Key: &key})
	if _, missing := errors.AsType[*types.NoSuchKey](err); missing {
		err = ErrNotFound
	}
	if err != nil {
		return nil, s.describe("read", key, err)
	}
	return object.Body, nil
}

// Create implements Store.
func (s *S3) Create(ctx context.Context, key string, data []byte) error {
	if err := checkKey(key); err != nil {
		return err
	}
	put := s.put(key)
	put.Body, put.IfNoneMatch = bytes.NewReader(data), new("*")
	_, err := s.client.PutObject(ctx, put)
	if answer, ok := errors.AsType[*awshttp.ResponseError](err); ok && answer.HTTPStatusCode() == http.StatusPreconditionFailed {
		err = ErrExists
	}
	return s.describe("create", key, err)
}

// SignGet implements Store. The URL ends early if the credentials that signed it do.
func (s *S3) SignGet(ctx context.Context, key string, ttl time.Duration) (protocol.SignedURL, error) {
	return s.sign(key, ttl, func(signer *s3.PresignClient) (*v4.PresignedHTTPRequest, error) {
		return signer.PresignGetObject(ctx, &s3.GetObjectInput{Bucket: &s.bucket, Key: &key})
	})
}

// SignPut implements Store. The encryption is signed too, so the URL's holder cannot leave it out.
func (s *S3) SignPut(ctx context.Context, key string, ttl time.Duration) (protocol.SignedURL, error) {
	return s.sign(key, ttl, func(signer *s3.PresignClient) (*v4.PresignedHTTPRequest, error) {
		return signer.PresignPutObject(ctx, s.put(key))
	})
}

func (s *S3) sign(key string, ttl time.Duration, presign func(*s3.PresignClient) (*v4.PresignedHTTPRequest, error)) (protocol.SignedURL, error) {
	if err := checkKey(key); err != nil {
		return protocol.SignedURL{}, err
	}
	request, err := presign(s3.NewPresignClient(s.client, s3.WithPresignExpires(ttl)))
	if err != nil {
		return protocol.SignedURL{}, s.describe("sign a URL for", key, err)
	}
	request.SignedHeader.Del("Host") // the URL has it
	return protocol.SignedURL{URL: request.URL, Header: request.SignedHeader}, nil
}

func (s *S3) put(key string) *s3.PutObjectInput {
	return &s3.PutObjectInput{Bucket: &s.bucket, Key: &key, ServerSideEncryption: s.encryption, SSEKMSKeyId: s.kmsKeyID}
}

func (s *S3) describe(action, key string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s s3://%s/%s: %w", action, s.bucket, key, err)
}
