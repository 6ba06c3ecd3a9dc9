package config

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	day = 24 * time.Hour
	// maxDays is ten years.
	maxDays = 3650
)

// daysAndRest splits off the one unit that Go's durations lack.
var daysAndRest = regexp.MustCompile(`^(?:(\d+(?:\.\d+)?)d)?(.*)$`)

// duration reads a length of time of a second or more, such as 90s, 1h30m or 90d.
func duration(text string) (time.Duration, error) {
	d, ok := parseDuration(text)
	if !ok || d < time.Second {
		return 0, fmt.Errorf("must be a time from 1s to %dd, with a unit of s, m, h or d, as in 90m; it cannot be off", maxDays)
	}
	return d, nil
}

func durationOrOff(text string) (time.Duration, error) {
	d, ok := parseDuration(text)
	if !ok || d != 0 && d < time.Second {
		return 0, fmt.Errorf("must be 0 for off, or a time from 1s to %dd, with a unit of s, m, h or d, as in 90m", maxDays)
	}
	return d, nil
}

func parseDuration(text string) (time.Duration, bool) {
	parts := daysAndRest.FindStringSubmatch(strings.ToLower(strings.Join(strings.Fields(text), "")))
	days, _ := strconv.ParseFloat("0"+parts[1], 64) // too many digits give infinity
	rest, err := time.ParseDuration("0s" + parts[2])
	total := days*float64(day) + float64(rest)
	return time.Duration(days*float64(day)) + rest, parts[0] == "0" || err == nil && total <= float64(maxDays*day)
}

// byteSize wants a unit, since a bare 5 is more likely meant as gigabytes than as bytes.
func byteSize(text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	if err != nil || size > math.MaxInt64 || strings.Contains(text, ",") || size > 0 && strings.Trim(text, "0123456789. ") == "" {
		return 0, errors.New("must be 0 for off, or a size with a unit, such as 500MiB or 1.5GB")
	}
	return int64(size), nil
}
