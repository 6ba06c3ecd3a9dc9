package testkit

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
)

// StartNATS starts a NATS server with JetStream on a free loopback port. It keeps its streams in dir.
func StartNATS(dir string) (url string, stop func(), err error) {
	srv, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true,
		JetStream: true, StoreDir: dir,
		// Streams reserve their limits, which must not depend on the disk's free space.
		JetStreamMaxStore: 1 << 40, JetStreamMaxMemory: 1 << 30,
	})
	if err != nil {
		return "", nil, fmt.Errorf("start NATS: %w", err)
	}
	stop = func() {
		srv.Shutdown()
		srv.WaitForShutdown()
	}
	srv.Start()
	if !srv.ReadyForConnections(patience) {
		stop()
		return "", nil, fmt.Errorf("start NATS in %s: not ready within %s", dir, patience)
	}
	return srv.ClientURL(), stop, nil
}

// NATS starts an empty NATS server with JetStream for the test, and returns its URL.
func NATS(t testing.TB) (url string) {
	t.Helper()
	url, stop, err := StartNATS(t.TempDir())
	check(t, err)
	t.Cleanup(stop)
	return url
}
