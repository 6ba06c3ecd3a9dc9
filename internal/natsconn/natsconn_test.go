package natsconn_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/terraweft/weft/internal/natsconn"
	"github.com/terraweft/weft/internal/testkit"
	"github.com/terraweft/weft/protocol"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func embed(t *testing.T, cfg natsconn.EmbeddedConfig) *natsconn.Embedded {
	t.Helper()
	embedded, err := natsconn.Embed(cfg, testkit.Logger(t))
	check(t, err)
	t.Cleanup(embedded.Close)
	return embedded
}

func freeAddress(t *testing.T) netip.AddrPort {
	return netip.MustParseAddrPort(fmt.Sprint("127.0.0.1:", testkit.FreePorts(t, 1)[0]))
}

func TestEmbeddedServerOpensNoPortAndKeepsStreamsOverARestart(t *testing.T) {
	cfg := natsconn.EmbeddedConfig{Dir: t.TempDir()}
	for start := uint64(1); start <= 2; start++ {
		embedded := embed(t, cfg)
		if url := embedded.URL(); url != "" {
			t.Errorf("listens on %s", url)
		}
		conn, err := embedded.Connect(natsconn.Client{InboxPrefix: "weft.inbox.default.a"})
		check(t, err)
		if inbox := conn.NewInbox(); !strings.HasPrefix(inbox, "weft.inbox.default.a.") {
			t.Errorf("inbox %s lacks the prefix", inbox)
		}
		js, err := jetstream.New(conn)
		check(t, err)
		check(t, protocol.Provision(t.Context(), js, 1))
		ack, err := js.Publish(t.Context(), protocol.EventSubject(protocol.GitLab), nil)
		check(t, err)
		if ack.Sequence != start {
			t.Errorf("after start %d the stream has %d messages", start, ack.Sequence)
		}
		conn.Close()
		embedded.Close()
	}
}

func TestOnlyATokenAllowsAnAddressBeyondLoopback(t *testing.T) {
	cfg := natsconn.EmbeddedConfig{Listen: netip.MustParseAddrPort("0.0.0.0:4222")}
	if err := cfg.Check(); err == nil || !strings.Contains(err.Error(), "--nats-token") {
		t.Errorf("without a token: %v", err)
	}
	cfg.Token = "open-sesame"
	check(t, cfg.Check())
}

func TestTokenGuardsThePort(t *testing.T) {
	embedded := embed(t, natsconn.EmbeddedConfig{Dir: t.TempDir(), Listen: freeAddress(t), Token: "open-sesame"})
	inside, err := embedded.Connect(natsconn.Client{})
	check(t, err)
	inside.Close()
	remote := natsconn.Remote{URL: embedded.URL()}
	if _, err := natsconn.Connect(t.Context(), remote, natsconn.Client{}, time.Hour, testkit.Logger(t)); err == nil || !strings.Contains(err.Error(), "refused the login") {
		t.Errorf("without the token: %v", err)
	}
	remote.Token = "open-sesame"
	outside, err := natsconn.Connect(t.Context(), remote, natsconn.Client{}, time.Second, testkit.Logger(t))
	check(t, err)
	outside.Close()
}

func TestTakenPortFailsTheStart(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer taken.Close()
	_, err = natsconn.Embed(natsconn.EmbeddedConfig{Dir: t.TempDir(), Listen: netip.MustParseAddrPort(taken.Addr().String())}, testkit.Logger(t))
	if err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("got %v", err)
	}
}

func TestAbsentServerNamesTheSettingButNotThePassword(t *testing.T) {
	remote := natsconn.Remote{URL: "nats://weft:hunter2@" + freeAddress(t).String()}
	_, err := natsconn.Connect(t.Context(), remote, natsconn.Client{}, time.Millisecond, testkit.Logger(t))
	if err == nil || !strings.Contains(err.Error(), "--nats-url") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestConnectionComesBackAfterAnOutage(t *testing.T) {
	cfg := natsconn.EmbeddedConfig{Dir: t.TempDir(), Listen: freeAddress(t)}
	first := embed(t, cfg)
	conn, err := natsconn.Connect(t.Context(), natsconn.Remote{URL: first.URL()}, natsconn.Client{}, time.Second, testkit.Logger(t))
	check(t, err)
	defer conn.Close()
	first.Close()
	testkit.Eventually(t, "the client notices", conn.IsReconnecting)
	embed(t, cfg)
	testkit.Eventually(t, "the client is back", conn.IsConnected)
}

func TestMutualTLS(t *testing.T) {
	certFile, keyFile := testkit.Certificate(t)
	cert, err := tls.LoadX509KeyPair(certFile, keyFile)
	check(t, err)
	pool := x509.NewCertPool()
	pool.AddCert(cert.Leaf)
	srv, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, TLSTimeout: 30,
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{cert}, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert},
	})
	check(t, err)
	srv.Start()
	defer srv.Shutdown()

	remote := natsconn.Remote{URL: srv.ClientURL(), CAFile: certFile}
	if _, err := natsconn.Connect(t.Context(), remote, natsconn.Client{}, time.Millisecond, testkit.Logger(t)); err == nil {
		t.Error("connected without a certificate")
	}
	remote.CertFile, remote.KeyFile = certFile, keyFile
	conn, err := natsconn.Connect(t.Context(), remote, natsconn.Client{}, natsconn.StartWait, testkit.Logger(t))
	check(t, err)
	conn.Close()
}
