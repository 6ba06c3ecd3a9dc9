package joblog

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"strings"
)

const redacted = "<redacted>"

// Mask hides secrets in text. The zero value hides nothing.
type Mask struct {
	secrets [][]byte // the longest first, since one may start with another
}

// NewMask ignores empty secrets.
func NewMask(secrets []string) Mask {
	var m Mask
	for _, secret := range secrets {
		if secret != "" {
			m.secrets = append(m.secrets, []byte(secret))
		}
	}
	slices.SortFunc(m.secrets, func(a, b []byte) int { return cmp.Compare(len(b), len(a)) })
	return m
}

// Hide returns the text with a mark in place of each secret.
func (m Mask) Hide(text string) string {
	for _, secret := range m.secrets {
		text = strings.ReplaceAll(text, string(secret), redacted)
	}
	return text
}

// undecided returns where the part of text starts that later text could make part of a secret.
func (m Mask) undecided(text []byte) int {
	cut := len(text)
	for _, secret := range m.secrets {
		for i := max(0, len(text)-len(secret)+1); i < cut; i++ {
			if bytes.HasPrefix(secret, text[i:]) {
				cut = i
			}
		}
	}
	// What may be the start of one secret may also be the end of another.
	for _, secret := range m.secrets {
		from := max(0, cut-len(secret)+1)
		if i := bytes.Index(text[from:], secret); i >= 0 && from+i < cut {
			cut = from + i
		}
	}
	return cut
}

// maskWriter hides secrets that span writes too.
type maskWriter struct {
	mask Mask
	to   io.WriteCloser
	held []byte
}

func (w *maskWriter) Write(p []byte) (int, error) {
	if len(w.mask.secrets) == 0 {
		return w.to.Write(p)
	}
	w.held = append(w.held, p...)
	cut := w.mask.undecided(w.held)
	_, err := io.WriteString(w.to, w.mask.Hide(string(w.held[:cut])))
	w.held = append(w.held[:0], w.held[cut:]...)
	return len(p), err
}

func (w *maskWriter) Close() error {
	_, err := io.WriteString(w.to, w.mask.Hide(string(w.held)))
	return cmp.Or(err, w.to.Close())
}
