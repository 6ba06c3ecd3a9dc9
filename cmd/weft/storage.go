package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go"

	"github.com/terraweft/weft/internal/config"
	"github.com/terraweft/weft/internal/natsconn"
	"github.com/terraweft/weft/internal/objectstore"
)

// What the data folder holds.
const (
	lockFile  = "weft.lock"
	natsDir   = "nats"
	storeDir  = "store"
	workerDir = "worker"
)

const bucketWait = 20 * time.Second

// claimDataDir takes a lock that the system frees however the process ends.
func (p *process) claimDataDir() error {
	dir := p.settings.DataDir
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("--data-dir: %w", err)
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	locked, err := lock.TryLock()
	if err != nil {
		return fmt.Errorf("--data-dir: %w", err)
	}
	if !locked {
		return fmt.Errorf("--data-dir: another weft process uses %s; stop it, or give each its own folder", dir)
	}
	p.onStop(func() { _ = lock.Unlock() })
	return nil
}

func (p *process) embedNATS() (err error) {
	s := p.settings
	p.embedded, err = natsconn.Embed(natsconn.EmbeddedConfig{Dir: filepath.Join(s.DataDir, natsDir), Listen: s.NATSListen, Token: s.NATS.Token}, p.log)
	if err != nil {
		return fmt.Errorf("%w; check --data-dir and --nats-listen", err)
	}
	p.onStop(p.embedded.Close)
	if url := p.embedded.URL(); url != "" {
		p.log.Info("NATS is listening", "url", url)
	}
	return nil
}

func (p *process) connect(ctx context.Context, client natsconn.Client) (conn *nats.Conn, err error) {
	if p.embedded != nil {
		conn, err = p.embedded.Connect(client)
	} else {
		conn, err = natsconn.Connect(ctx, p.settings.NATS, client, natsconn.StartWait, p.log)
	}
	if err != nil {
		return nil, err
	}
	p.onStop(conn.Close)
	return conn, nil
}

func (p *process) openStore(ctx context.Context) (objectstore.Store, error) {
	if p.settings.S3.Bucket != "" {
		return openBucket(ctx, p.settings.S3)
	}
	dir := filepath.Join(p.settings.DataDir, storeDir)
	if p.settings.Role == config.Server {
		return p.openPrivateFolder(dir)
	}
	folder, err := objectstore.NewFolder(dir, p.settings.URL)
	if err != nil {
		return nil, err
	}
	p.mux.Handle(objectstore.FolderPath, folder)
	return folder, nil
}

// openPrivateFolder serves the store on loopback, since this host may be unable
// to reach its own public URL, or to trust the certificate there.
func (p *process) openPrivateFolder(dir string) (objectstore.Store, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("serve the object store: %w", err)
	}
	folder, err := objectstore.NewFolder(dir, "http://"+listener.Addr().String())
	if err != nil {
		_ = listener.Close()
		return nil, err
	}
	p.serveHTTP(listener, folder)
	return folder, nil
}

func openBucket(ctx context.Context, cfg objectstore.S3Config) (objectstore.Store, error) {
	bucket, err := objectstore.NewS3(ctx, cfg)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, bucketWait)
	defer cancel()
	if err := bucket.Check(ctx); err != nil {
		return nil, fmt.Errorf("%w; check --s3-bucket, --s3-region and --s3-endpoint, and that the AWS credentials allow s3:ListBucket", err)
	}
	return bucket, nil
}
