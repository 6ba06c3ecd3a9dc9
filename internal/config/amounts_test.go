package config

import (
	"testing"
	"time"
)

func TestTimesAreReadAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"2s": 2 * time.Second, "1h30m": 90 * time.Minute, "90d": 90 * day, "90 D": 90 * day, "1.5d": 36 * time.Hour, "1d 12h": 36 * time.Hour,
	} {
		if got, err := duration(text); err != nil || got != want {
			t.Errorf("%q: got %s, %v", text, got, err)
		}
	}
	for _, text := range []string{"0", "0s", "0d"} {
		_, refusal := duration(text)
		if got, err := durationOrOff(text); got != 0 || err != nil || refusal == nil {
			t.Errorf("%q: got %s, %v; where it cannot be off, %v", text, got, err, refusal)
		}
	}
	for _, text := range []string{"60", "-1h", "1d-1h", "d", "5ms", "3651d", "99999999999999999999d", "1w", "soon"} {
		if got, err := durationOrOff(text); err == nil {
			t.Errorf("%q was read as %s", text, got)
		}
	}
}

func TestSizesNeedAUnit(t *testing.T) {
	for text, want := range map[string]int64{"0": 0, "1GiB": 1 << 30, "500 mib": 500 << 20, "1.5GB": 1_500_000_000} {
		if got, err := byteSize(text); err != nil || got != want {
			t.Errorf("%q: got %d, %v", text, got, err)
		}
	}
	for _, text := range []string{"5", "1,5GB", "-1GB", "10%", "9EiB"} {
		if got, err := byteSize(text); err == nil {
			t.Errorf("%q was read as %d", text, got)
		}
	}
}
