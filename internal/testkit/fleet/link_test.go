package fleet

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/terraweft/weft/internal/testkit"
)

func TestCutLinkSwallowsBytesAndMendEndsTheirConnection(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	var link Link
	defer link.Close()
	address, err := link.To(server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}

	link.Cut()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, "GET /lost HTTP/1.0\r\n\r\n"); err != nil {
		t.Fatal(err)
	}
	testkit.Eventually(t, "the request is dropped", func() bool { return link.Dropped("/lost") })

	link.Mend()
	if err := conn.SetReadDeadline(time.Now().Add(patience)); err != nil {
		t.Fatal(err)
	}
	if answer, err := io.ReadAll(conn); err != nil || len(answer) > 0 {
		t.Fatalf("the damaged connection gave %q and %v, want only its end", answer, err)
	}
	if _, err := Get("http://" + address); err != nil {
		t.Fatalf("after the mend: %v", err)
	}
}
