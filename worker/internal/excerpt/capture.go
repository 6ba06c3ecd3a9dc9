package excerpt

import (
	"fmt"
	"strings"
)

// Capture is a writer that keeps the start and the end of what it is given.
type Capture struct {
	limit int
	start strings.Builder
	end   Tail
}

// NewCapture takes the two limits in bytes.
func NewCapture(start, end int) *Capture { return &Capture{limit: start, end: Tail{Limit: end}} }

// Write never fails.
func (c *Capture) Write(p []byte) (int, error) {
	fits := min(len(p), c.limit-c.start.Len())
	c.start.Grow(fits) // doubles, which leaves less garbage than Write's own growth
	c.start.Write(p[:fits])
	_, _ = c.end.Write(p[fits:])
	return len(p), nil
}

// Cut reports whether String lacks a part.
func (c *Capture) Cut() bool {
	_, omitted := c.end.Text()
	return omitted > 0
}

// String says how much is missing between start and end.
func (c *Capture) String() string {
	end, omitted := c.end.Text()
	if omitted > 0 {
		end = fmt.Sprintf("\n[%d bytes are left out here]\n%s", omitted, end)
	}
	return c.start.String() + end
}
