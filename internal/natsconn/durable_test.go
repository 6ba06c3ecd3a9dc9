package natsconn_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/terraweft/weft/internal/natsconn"
	"github.com/terraweft/weft/internal/testkit"
	"github.com/terraweft/weft/protocol"
)

type node struct {
	conn    *nats.Conn
	monitor string
}

func startNode(t *testing.T, options server.Options) node {
	t.Helper()
	options.Host, options.Port, options.HTTPHost, options.HTTPPort = "127.0.0.1", server.RANDOM_PORT, "127.0.0.1", server.RANDOM_PORT
	options.NoSigs, options.NoLog = true, true
	options.JetStream, options.StoreDir, options.JetStreamMaxStore, options.JetStreamMaxMemory = true, t.TempDir(), 1<<40, 1<<30
	srv, err := server.NewServer(&options)
	check(t, err)
	srv.Start()
	t.Cleanup(func() {
		srv.Shutdown()
		srv.WaitForShutdown()
	})
	conn, err := natsconn.Connect(t.Context(), natsconn.Remote{URL: clientURL(t, srv)}, natsconn.Client{}, natsconn.StartWait, testkit.Logger(t))
	check(t, err)
	t.Cleanup(conn.Close)
	return node{conn, "http://" + srv.MonitorAddr().String()}
}

func clientURL(t *testing.T, srv *server.Server) string {
	t.Helper()
	if !srv.ReadyForConnections(natsconn.StartWait) {
		t.Fatal("NATS did not start")
	}
	return srv.ClientURL()
}

func wantRisks(t *testing.T, got []natsconn.Risk, want ...string) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %q; want %q", got, want)
	}
	for i, risk := range got {
		if !strings.Contains(risk.Setting+" "+risk.Text, want[i]) {
			t.Errorf("%q lacks %q", risk, want[i])
		}
	}
}

func TestASetUpThatCanLoseWritesIsNamed(t *testing.T) {
	synced, lax := startNode(t, server.Options{SyncAlways: true}), startNode(t, server.Options{})
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	risks := func(n node, replicas int, monitors ...string) []natsconn.Risk {
		return natsconn.Risks(t.Context(), n.conn, replicas, monitors)
	}
	wantRisks(t, risks(synced, 1, synced.monitor), "--nats-replicas is 1")
	wantRisks(t, risks(lax, 2, lax.monitor), "--nats-replicas is 2", lax.monitor+" syncs to disk only every 2m0s")
	wantRisks(t, risks(synced, 3), "is not set, so whether NATS syncs each write could not be checked")
	wantRisks(t, risks(lax, 3, synced.monitor), "does not reach the server that --nats-url does")
	wantRisks(t, risks(synced, 3, other.URL), "not that of a NATS monitoring port")
	other.Close()
	wantRisks(t, risks(synced, 3, other.URL), "could not be checked at "+other.URL)
}

func TestTheStartWaitsForAFreshClusterToForm(t *testing.T) {
	ports := testkit.FreePorts(t, 3)
	routes := server.RoutesFromStr(fmt.Sprintf("nats://127.0.0.1:%d,nats://127.0.0.1:%d,nats://127.0.0.1:%d", ports[0], ports[1], ports[2]))
	join := func(i int) node {
		return startNode(t, server.Options{
			ServerName: fmt.Sprint("node-", i), SyncAlways: true, Routes: routes,
			Cluster: server.ClusterOpts{Name: "weft", Host: "127.0.0.1", Port: ports[i]},
		})
	}
	first, log := join(0), testkit.Logger(t)
	js, err := jetstream.New(first.conn)
	check(t, err)
	provision := func() error { return protocol.Provision(t.Context(), js, 3) }

	err = natsconn.Await(t.Context(), first.conn, time.Millisecond, log, provision)
	if err == nil || !strings.Contains(err.Error(), "JetStream was not ready") {
		t.Fatalf("with one server of three: %v", err)
	}
	started := make(chan error)
	go func() { started <- natsconn.Await(t.Context(), first.conn, natsconn.LeaderWait, log, provision) }()
	monitors := []string{first.monitor, join(1).monitor, join(2).monitor}
	check(t, <-started)

	wantRisks(t, natsconn.Risks(t.Context(), first.conn, 3, monitors))
	wantRisks(t, natsconn.Risks(t.Context(), first.conn, 3, monitors[:2]), "reaches 2 of 3 NATS servers")
}

func TestALastingFaultIsNotWaitedOut(t *testing.T) {
	single := startNode(t, server.Options{})
	js, err := jetstream.New(single.conn)
	check(t, err)
	tries := 0
	err = natsconn.Await(t.Context(), single.conn, natsconn.LeaderWait, testkit.Logger(t), func() error {
		tries++
		return protocol.Provision(t.Context(), js, 3)
	})
	if _, refused := errors.AsType[*jetstream.APIError](err); !refused || tries != 1 {
		t.Errorf("three replicas on one server: %v, after %d tries", err, tries)
	}
}
