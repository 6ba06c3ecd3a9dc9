package fakegitlab

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"time"
)

// Call is one request to the REST API.
type Call struct {
	Method string
	Path   string // after /api/v4, unescaped
	At     time.Time
}

// Fault is how a call fails. The zero value lets it through.
type Fault struct {
	Status     int
	RetryAfter string // the header's value, if any
	Landed     bool   // the call takes effect, and only its reply is replaced
}

// SetFault has every API call put to decide first; nil ends that. It is called
// concurrently, and may block or call the server.
func (s *Server) SetFault(decide func(Call) Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = decide
}

// Calls lists the API calls so far, failed ones too. Git's requests are not among them.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// intercept records a call, checks its token and applies the fault.
func (s *Server) intercept(api http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		call := Call{Method: r.Method, Path: r.URL.Path, At: time.Now()}
		s.mu.Lock()
		s.calls = append(s.calls, call)
		decide := s.fault
		s.mu.Unlock()

		if r.Header.Get("Private-Token") != Token && r.Header.Get("Authorization") != "Bearer "+Token {
			refusal{http.StatusUnauthorized, "401 Unauthorized"}.write(w)
			return
		}
		var fault Fault
		if decide != nil {
			fault = decide(call)
		}
		if fault.Status == 0 {
			api.ServeHTTP(w, r)
			return
		}
		if fault.Landed {
			api.ServeHTTP(httptest.NewRecorder(), r)
		}
		if fault.RetryAfter != "" {
			w.Header().Set("Retry-After", fault.RetryAfter)
		}
		refusal{fault.Status, http.StatusText(fault.Status)}.write(w)
	}
}
