package claims

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/terraweft/weft/internal/testkit"
	"github.com/terraweft/weft/protocol"
)

func TestLeaveThatReachesAFrozenWorkerIsAskedForAgain(t *testing.T) {
	conn := testkit.JetStream(t).Conn()
	var frozen atomic.Int64
	client := NewClient(conn, protocol.Caller{Pool: protocol.DefaultPool, Worker: "a"}, testkit.Logger(t))
	client.age = func(since time.Time) time.Duration { return age(since) + time.Duration(frozen.Load()) }
	_, err := conn.Subscribe(protocol.AllCalls, func(msg *nats.Msg) {
		reply := protocol.Reply{Verdict: protocol.VerdictGone}
		if frozen.CompareAndSwap(0, int64(protocol.ClaimTTL)) {
			reply.Verdict = protocol.VerdictOK
		}
		data, _ := protocol.Encode(reply)
		_ = msg.Respond(data)
	})
	if err != nil {
		t.Fatal(err)
	}
	claim := &Claim{client: client, log: client.log}
	if err := claim.Start(t.Context()); !errors.Is(err, ErrGone) || claim.Started() {
		t.Errorf("the start gives %v; started: %t", err, claim.Started())
	}
}
