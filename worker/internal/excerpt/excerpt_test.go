package excerpt_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/terraweft/weft/worker/internal/excerpt"
)

func TestCutsFallBetweenLinesOrElseCharacters(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{excerpt.Start("short", 5), "short"},
		{excerpt.Start("one\ntwo\nthree", 10), "one\ntwo"},
		{excerpt.Start("a\n日本語", 7), "a\n日"},
		{excerpt.End("three\ntwo\none", 9), "two\none"},
		{excerpt.End("日本語\na", 7), "語\na"},
		{excerpt.Ends("first\n"+strings.Repeat("middle\n", 9)+"last", 21), "first\n[...]\nlast"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func TestTailCountsWhatItDrops(t *testing.T) {
	tail := excerpt.Tail{Limit: 8}
	for n := range 100 {
		fmt.Fprintf(&tail, "%02d\n", n)
	}
	if text, omitted := tail.Text(); text != "98\n99\n" || omitted != 294 {
		t.Errorf("got %q after %d bytes", text, omitted)
	}
}
