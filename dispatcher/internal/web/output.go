// Package web serves what comments link to. Any dispatcher can: it needs only
// the object store and the log stream.
package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/terraweft/weft/internal/objectstore"
	"github.com/terraweft/weft/protocol"
)

// OutputRoute is the pattern that Output serves.
const OutputRoute = "GET /output/{attempt}/{artifact}"

// Output serves plans and logs as plain text, to whoever has the unguessable link.
type Output struct {
	Objects objectstore.Store
	JS      jetstream.JetStream
	Log     *slog.Logger
}

func (o Output) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	attempt, artifact := protocol.AttemptID(r.PathValue("attempt")), protocol.Artifact(r.PathValue("artifact"))
	// Bundles hold secrets, and are never served.
	if !attempt.Valid() || artifact != protocol.ArtifactLog && artifact != protocol.ArtifactPlanText {
		http.NotFound(w, r)
		return
	}
	for name, value := range map[string]string{
		"Content-Type":            "text/plain; charset=utf-8",
		"X-Content-Type-Options":  "nosniff",
		"Content-Security-Policy": "sandbox; default-src 'none'",
		"Referrer-Policy":         "no-referrer",
		"Cache-Control":           "private, no-store",
		"X-Robots-Tag":            "noindex",
	} {
		w.Header().Set(name, value)
	}
	object, err := o.Objects.Open(r.Context(), artifact.Key(attempt))
	if err == nil {
		defer object.Close()
		_, _ = io.Copy(w, object) // too late for a status
		return
	}
	if errors.Is(err, objectstore.ErrNotFound) && artifact == protocol.ArtifactLog {
		err = o.copyLiveLog(r.Context(), w, attempt)
	}
	switch {
	case errors.Is(err, objectstore.ErrNotFound):
		http.Error(w, "There is no such output. Its job has not written any yet, or it has been deleted.", http.StatusNotFound)
	case err != nil:
		o.Log.ErrorContext(r.Context(), "cannot read a job's output", "error", err)
		http.Error(w, "The output cannot be read just now. Try again.", http.StatusServiceUnavailable)
	}
}

// copyLiveLog writes the log so far, of a job that is running or whose worker was lost.
func (o Output) copyLiveLog(ctx context.Context, w io.Writer, attempt protocol.AttemptID) error {
	stream, err := o.JS.Stream(ctx, protocol.LogStream)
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
