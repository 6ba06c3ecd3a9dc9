package testkit

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// S3Server is a running SeaweedFS with one empty bucket. It checks signatures.
type S3Server struct {
	Endpoint  string // as in http://127.0.0.1:8333
	Region    string
	Bucket    string
	AccessKey string
	SecretKey string
}

// Env returns the variables, as NAME=value, that give a process these
// credentials and keep it from looking for any others.
func (s S3Server) Env() []string {
	return []string{
		"AWS_ACCESS_KEY_ID=" + s.AccessKey,
		"AWS_SECRET_ACCESS_KEY=" + s.SecretKey,
		"AWS_SESSION_TOKEN=",
		"AWS_PROFILE=",
		"AWS_REGION=" + s.Region,
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_EC2_METADATA_DISABLED=true",
	}
}

// Setenv sets Env in this process until the test ends.
func (s S3Server) Setenv(t testing.TB) {
	for _, variable := range s.Env() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

// Client has every right on the bucket, so that a test can look at objects or damage them.
func (s S3Server) Client() *s3.Client {
	return s3.New(s3.Options{
		BaseEndpoint: &s.Endpoint, Region: s.Region, UsePathStyle: true,
		Credentials:                credentials.NewStaticCredentialsProvider(s.AccessKey, s.SecretKey, ""),
		RequestChecksumCalculation: aws.RequestChecksumCalculationWhenRequired,
		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenRequired,
	})
}

// S3 starts an S3 server for the test. SeaweedFS holds writes back for about its
// first 15 s, so start it early and share it among subtests.
func S3(t testing.TB) S3Server {
	t.Helper()
	dir, ports := t.TempDir(), FreePorts(t, 8)
	server := S3Server{
		Endpoint: fmt.Sprintf("http://127.0.0.1:%d", ports[0]),
		Region:   "us-east-1", Bucket: "weft", AccessKey: rand.Text(), SecretKey: rand.Text(),
	}
	identities := fmt.Sprintf(`{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
		"credentials": [{"accessKey": %q, "secretKey": %q}]}]}`, server.AccessKey, server.SecretKey)
	check(t, os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600))
	args := []string{
		"server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=4096", "-volume.max=64", "-volume.minFreeSpace=0",
		"-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock",
	}
	for i, service := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, fmt.Sprintf("-%s.port=%d", service, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", service, ports[2*i+1]))
		// No flag moves this socket, and a killed server leaves it behind.
		t.Cleanup(func() { _ = os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", service, ports[2*i+1])) })
	}
	startWeed(t, dir, args)
	Eventually(t, "the S3 server stores an object", func() bool { return server.prepare(t.Context()) == nil })
	return server
}

// startWeed runs the server below a shell that ends it when its input closes,
// so that it does not outlive a test that panics or times out.
func startWeed(t testing.TB, dir string, args []string) {
	t.Helper()
	const leash = `"$@" >weed.log 2>&1 & read -r _; kill -9 $!; wait`
	cmd := exec.Command("sh", append([]string{"-c", leash, "sh", Tool(t, "weed")}, args...)...)
	cmd.Dir = dir
	// One volume is enough; by default it makes several for each bucket.
	cmd.Env = []string{"HOME=" + dir, "TMPDIR=" + dir, "AWS_EC2_METADATA_DISABLED=true", "WEED_MASTER_VOLUME_GROWTH_COPY_1=1"}
	input, err := cmd.StdinPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = input.Close()
		_ = cmd.Wait()
		if log, err := os.ReadFile(filepath.Join(dir, "weed.log")); err == nil && t.Failed() {
			t.Logf("the end of the S3 server's log:\n%s", log[max(0, len(log)-2000):])
		}
	})
}

// prepare makes the bucket, and succeeds once every part of the server is up.
func (s S3Server) prepare(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	client := s3.New(s.Client().Options(), func(o *s3.Options) { o.Retryer = aws.NopRetryer{} })
	// An earlier try may have made it; the write below tells.
	_, _ = client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &s.Bucket})
	key := "probe"
	if _, err := client.PutObject(ctx, &s3.PutObjectInput{Bucket: &s.Bucket, Key: &key, Body: strings.NewReader(key)}); err != nil {
		return err
	}
	_, err := client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.Bucket, Key: &key})
	return err
}
