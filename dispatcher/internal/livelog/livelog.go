// Package livelog reads jobs' logs from the log stream.
package livelog

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/terraweft/weft/internal/objectstore"
	"github.com/terraweft/weft/protocol"
)

// Copy writes the log so far of a job that is running, or whose worker was lost.
// It returns objectstore.ErrNotFound if there is none.
func Copy(ctx context.Context, js jetstream.JetStream, w io.Writer, attempt protocol.AttemptID) error {
	stream, err := js.Stream(ctx, protocol.LogStream)
	if err != nil {
		return err
	}
	subject := jetstream.WithGetMsgSubject(protocol.Caller{Pool: "*", Worker: "*"}.LogSubject(attempt))
	var written int64
	for next := uint64(1); next <= stream.CachedInfo().State.LastSeq; {
		msg, err := stream.GetMsg(ctx, next, subject)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			break
		} else if err != nil {
			return err
		}
		next = msg.Sequence + 1
		chunk, err := protocol.Decode[protocol.LogChunk](msg.Data)
		if err != nil || chunk.Offset < written {
			continue
		}
		if chunk.Offset > written {
			_, _ = fmt.Fprintf(w, "\n[%d bytes are missing from the live log]\n", chunk.Offset-written)
		}
		if _, err := io.WriteString(w, chunk.Text); err != nil {
			return err
		}
		written = chunk.Offset + int64(len(chunk.Text))
	}
	if written == 0 {
		return objectstore.ErrNotFound
	}
	return nil
}
