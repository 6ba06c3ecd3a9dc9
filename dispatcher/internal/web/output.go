// Package web serves what comments link to. Any dispatcher can: it needs only
// the object store and the log stream.
package web

import (
	"errors"
	"io"
	"log/slog"
	"net/http"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/terraweft/weft/dispatcher/internal/livelog"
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
		err = livelog.Copy(r.Context(), o.JS, w, attempt)
	}
	switch {
	case errors.Is(err, objectstore.ErrNotFound):
		http.Error(w, "There is no such output. Its job has not written any yet, or it has been deleted.", http.StatusNotFound)
	case err != nil:
		o.Log.ErrorContext(r.Context(), "cannot read a job's output", "error", err)
		http.Error(w, "The output cannot be read just now. Try again.", http.StatusServiceUnavailable)
	}
}
