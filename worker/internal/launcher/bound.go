package launcher

import (
	"bytes"
	"fmt"
	"io"

	"github.com/terraweft/weft/worker/internal/excerpt"
)

const (
	// MaxLine is the bytes that a bounded program's line keeps. CutMark follows them in a longer one.
	MaxLine = 4 << 20
	// CutMark ends a line that was cut.
	CutMark = " [the rest of this line is left out]\n"
	// A bounded program's stderr keeps its first maxStderr bytes and its last maxStderrEnd.
	maxStderr    = 4 << 20
	maxStderrEnd = 64 << 10
)

// lineCutter drops what passes MaxLine in a line. Its errors are those of a relay: none.
type lineCutter struct {
	to     io.Writer
	length int // of the line so far
}

func (c *lineCutter) Write(p []byte) (int, error) {
	if c.length+len(p) <= MaxLine { // as a rule, and then in one write
		if last := bytes.LastIndexByte(p, '\n'); last >= 0 {
			c.length = -last - 1
		}
		c.length += len(p)
		return c.to.Write(p)
	}
	for line := range bytes.Lines(p) {
		if room := MaxLine - c.length; len(line) <= room {
			_, _ = c.to.Write(line)
		} else if room >= 0 {
			_, _ = c.to.Write(line[:room])
			_, _ = io.WriteString(c.to, CutMark)
		}
		if c.length += len(line); line[len(line)-1] == '\n' {
			c.length = 0
		}
	}
	return len(p), nil
}

// middleCutter passes on the start of stderr at once, and its end when it is flushed.
type middleCutter struct {
	to     io.Writer
	passed int
	end    excerpt.Tail
}

func (c *middleCutter) Write(p []byte) (int, error) {
	fits := min(len(p), maxStderr-c.passed)
	if c.passed += fits; fits > 0 {
		_, _ = c.to.Write(p[:fits])
	}
	_, _ = c.end.Write(p[fits:])
	return len(p), nil
}

func (c *middleCutter) flush() {
	end, omitted := c.end.Text()
	if omitted > 0 {
		fmt.Fprintf(c.to, "\n[%d bytes are left out here]\n", omitted)
	}
	_, _ = io.WriteString(c.to, end)
}

// outputs returns what stands between the program and the worker. flush follows the last write.
func (t terms) outputs(stdout, stderr io.Writer) (_, _ io.Writer, flush func()) {
	stdout, stderr = heedless{stdout}, heedless{stderr}
	middle := &middleCutter{to: stderr, end: excerpt.Tail{Limit: maxStderrEnd}}
	if t.Bounded {
		stdout, stderr = &lineCutter{to: stdout}, middle
	}
	if t.Dump == "" {
		return stdout, stderr, middle.flush
	}
	out, errs := &dumpCatcher{to: stdout, dump: t.Dump}, &dumpCatcher{to: stderr, dump: t.Dump}
	return out, errs, func() {
		out.flush()
		errs.flush()
		middle.flush()
	}
}

// heedless goes on taking output when nobody reads it any more.
type heedless struct{ to io.Writer }

func (h heedless) Write(p []byte) (int, error) {
	_, _ = h.to.Write(p)
	return len(p), nil
}
