package main

import (
	"encoding/json"
	"net/http"
)

// health answers probes, in the shapes that Atlantis uses.
type health struct {
	parts    []part
	stopping <-chan struct{}
}

type verdict struct {
	Status string `json:"status"`
	Error  string `json:"error,omitempty"`
}

type status struct {
	ShuttingDown bool   `json:"shutting_down"`
	InProgress   int    `json:"in_progress_operations"`
	Version      string `json:"version"`
}

func (h health) routes(mux *http.ServeMux) {
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { answer(w, http.StatusOK, verdict{Status: "ok"}) })
	mux.HandleFunc("GET /readyz", h.ready)
	mux.HandleFunc("GET /status", h.status)
}

func (h health) ready(w http.ResponseWriter, _ *http.Request) {
	if h.shuttingDown() {
		answer(w, http.StatusServiceUnavailable, verdict{"error", "shutting down"})
		return
	}
	for _, part := range h.parts {
		if err := part.Ready(); err != nil {
			answer(w, http.StatusServiceUnavailable, verdict{"error", err.Error()})
			return
		}
	}
	answer(w, http.StatusOK, verdict{Status: "ok"})
}

func (h health) status(w http.ResponseWriter, _ *http.Request) {
	now := status{ShuttingDown: h.shuttingDown(), Version: version()}
	for _, part := range h.parts {
		// Not a sum: in one process, both parts count the same jobs.
		now.InProgress = max(now.InProgress, part.InProgress())
	}
	answer(w, http.StatusOK, now)
}

func (h health) shuttingDown() bool {
	select {
	case <-h.stopping:
		return true
	default:
		return false
	}
}

func answer[T verdict | status](w http.ResponseWriter, code int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body)
}
