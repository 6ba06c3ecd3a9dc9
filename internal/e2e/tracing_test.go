package e2e

import (
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/terraweft/weft/internal/testkit/fleet"
)

type span struct{ service, name, trace, id, parent string }

// receiver takes spans over OTLP/HTTP.
type receiver struct {
	mu    sync.Mutex
	spans []span
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	var export collector.ExportTraceServiceRequest
	body, err := io.ReadAll(req.Body)
	if err == nil {
		err = proto.Unmarshal(body, &export)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, process := range export.GetResourceSpans() {
		var service string
		for _, attribute := range process.GetResource().GetAttributes() {
			if attribute.GetKey() == "service.name" {
				service = attribute.GetValue().GetStringValue()
			}
		}
		for _, scope := range process.GetScopeSpans() {
			for _, s := range scope.GetSpans() {
				text := hex.EncodeToString
				r.spans = append(r.spans, span{service, s.GetName(), text(s.GetTraceId()), text(s.GetSpanId()), text(s.GetParentSpanId())})
			}
		}
	}
}

func (r *receiver) where(keep func(span) bool) []span {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.spans), func(s span) bool { return !keep(s) })
}

func TestRunIsOneTraceFromWebhookToComment(t *testing.T) {
	t.Parallel()
	var received receiver
	endpoint := httptest.NewServer(&received)
	t.Cleanup(endpoint.Close)
	w := withFleet(t, setup{env: []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + endpoint.URL}})
	worker := w.start(fleet.Worker, "a")
	m := w.open(w.projects("new", "a"))
	m.planned()
	m.apply()
	// A process exports its last spans before it exits.
	w.must(worker.Stop())
	w.must(w.front.Stop())

	traces := map[string]bool{}
	for _, job := range []string{"job plan", "job apply"} {
		jobs := received.where(func(s span) bool { return s.name == job })
		if len(jobs) != 1 {
			t.Fatalf("%d spans are named %q, want one: %v", len(jobs), job, received.spans)
		}
		traces[jobs[0].trace] = true
		trace := received.where(func(s span) bool { return s.trace == jobs[0].trace })
		for _, want := range [][2]string{
			{"weft-dispatcher", "webhook"}, {"weft-worker", "job discover"}, {"weft-worker", job}, {"weft-dispatcher", "comment"},
		} {
			if !slices.ContainsFunc(trace, func(s span) bool { return want == [2]string{s.service, s.name} }) {
				t.Errorf("the trace of %q lacks the span %q: %v", job, want, trace)
			}
		}
		for _, s := range trace {
			if s.name != "webhook" && !slices.ContainsFunc(trace, func(parent span) bool { return parent.id == s.parent }) {
				t.Errorf("the parent of %v is not in its trace", s)
			}
		}
	}
	if len(traces) != 2 {
		t.Error("the plan's run and the apply's run share a trace")
	}
}
