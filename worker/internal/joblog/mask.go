package joblog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	redacted = "<redacted>"
	// MinSecret is the bytes of the shortest text that is masked. Hiding every "1" or "}" would leave no plan to read.
	MinSecret = 4
)

// Mask hides secrets in text. It is safe for concurrent use, and nil hides nothing.
type Mask struct {
	mu      sync.Mutex
	secrets secrets // replaced, never changed
}

// secrets has the longest first, since one may start with another.
type secrets [][]byte

// NewMask returns a Mask to which the secrets have been added.
func NewMask(secrets []string) *Mask {
	m := &Mask{}
	m.Add(secrets...)
	return m
}

// Add hides more secrets from now on: each whole, each of its lines, and these as a quoted string has them.
func (m *Mask) Add(added ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	all := slices.Clone(m.secrets)
	for _, secret := range added {
		for _, part := range slices.AppendSeq([]string{secret}, strings.Lines(secret)) {
			if part = strings.TrimSpace(part); len(part) >= MinSecret {
				quoted := strconv.Quote(part)
				inJSON, _ := json.Marshal(part) // a string always encodes
				all = append(all, []byte(part), []byte(quoted[1:len(quoted)-1]), inJSON[1:len(inJSON)-1])
			}
		}
	}
	slices.SortFunc(all, func(a, b []byte) int { return cmp.Or(cmp.Compare(len(b), len(a)), bytes.Compare(a, b)) })
	m.secrets = slices.CompactFunc(all, bytes.Equal)
}

func (m *Mask) current() secrets {
	if m == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.secrets
}

// Hide returns the text with a mark in place of each secret.
func (m *Mask) Hide(text string) string { return m.current().hide(text) }

func (s secrets) hide(text string) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, string(secret), redacted)
	}
	return text
}

// undecided returns where the part of text starts that later text could make part of a secret.
func (s secrets) undecided(text []byte) int {
	cut := len(text)
	for _, secret := range s {
		for i := max(0, len(text)-len(secret)+1); i < cut; i++ {
			if bytes.HasPrefix(secret, text[i:]) {
				cut = i
			}
		}
	}
	// What may be the start of one secret may also be the end of another.
	for _, secret := range s {
		from := max(0, cut-len(secret)+1)
		if i := bytes.Index(text[from:], secret); i >= 0 && from+i < cut {
			cut = from + i
		}
	}
	return cut
}

// maskWriter hides secrets that span writes too.
type maskWriter struct {
	mask *Mask
	to   io.WriteCloser
	held []byte
}

func (w *maskWriter) Write(p []byte) (int, error) {
	secrets := w.mask.current()
	if len(secrets) == 0 {
		return w.to.Write(p)
	}
	w.held = append(w.held, p...)
	cut := secrets.undecided(w.held)
	_, err := io.WriteString(w.to, secrets.hide(string(w.held[:cut])))
	w.held = append(w.held[:0], w.held[cut:]...)
	return len(p), err
}

func (w *maskWriter) Close() error {
	_, err := io.WriteString(w.to, w.mask.Hide(string(w.held)))
	return cmp.Or(err, w.to.Close())
}
