// Package protocol is what dispatchers and workers say to each other: the
// messages, their subjects, the streams and buckets that hold them, and their
// versions. Everything is JSON, so that the stock nats CLI can show it.
package protocol

import (
	"encoding/json"
	"errors"
	"fmt"
)

// Version is the "v" field of every message and stored record. Adding a field
// keeps it; raise it only when an older reader would misread the value.
const Version = 1

// ErrNewer means that a newer Weft wrote the value. Leave it for that one.
var ErrNewer = errors.New("written by a newer version of Weft")

// Encode returns a struct as a JSON object whose first field is the version.
func Encode[T any](value T) ([]byte, error) {
	body, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("encode %T: %w", value, err)
	}
	out := fmt.Appendf(make([]byte, 0, len(body)+8), `{"v":%d`, Version)
	if len(body) > len("{}") {
		out = append(out, ',')
	}
	return append(out, body[1:]...), nil
}

// Decode reads what Encode wrote. Unknown fields are ignored.
func Decode[T any](data []byte) (T, error) {
	var value T
	var head struct {
		V int `json:"v"`
	}
	err := json.Unmarshal(data, &head)
	switch {
	case err != nil:
	case head.V > Version:
		err = fmt.Errorf("format %d: %w", head.V, ErrNewer)
	case head.V < 1:
		err = errors.New(`no "v" field`)
	default:
		err = json.Unmarshal(data, &value)
	}
	if err != nil {
		return value, fmt.Errorf("decode %T: %w", value, err)
	}
	return value, nil
}
