package testkit

import (
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/terraweft/weft/protocol"
)

// JetStream starts a NATS server with Weft's streams and buckets, and connects to it.
func JetStream(t testing.TB) jetstream.JetStream {
	t.Helper()
	conn, err := nats.Connect(NATS(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	if err == nil {
		err = protocol.Provision(t.Context(), js, 1)
	}
	if err != nil {
		t.Fatal(err)
	}
	return js
}
