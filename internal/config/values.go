package config

import (
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/go-version"

	"github.com/terraweft/weft/protocol"
)

// value stores a setting's text in its field. Errors do not repeat the text,
// which may be a secret in the wrong place; only paths and rules are shown.
type value struct {
	kind string // stands for the value in --help
	set  func(text string) error
}

const (
	maxLabelRunes = 100
	maxNameRunes  = 255
)

// Kinds that are read in their own way.
const (
	switchKind = "bool" // the bare flag means true
	listKind   = "list" // a repeated flag and a YAML list are joined with commas
)

func into[T any](field *T, kind string, parse func(string) (T, error)) value {
	return value{kind, func(text string) error {
		parsed, err := parse(text)
		if err == nil {
			*field = parsed
		}
		return err
	}}
}

func boolean(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "t", "yes", "on", "1":
		return true, nil
	case "false", "f", "no", "off", "0":
		return false, nil
	}
	return false, errors.New("must be true or false")
}

func between(least, most int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("must be a whole number from %d to %d", least, most)
		}
		return n, nil
	}
}

func logLevel(text string) (level slog.Level, err error) {
	if level.UnmarshalText([]byte(text)) != nil {
		return 0, errors.New("must be debug, info, warn or error")
	}
	return level, nil
}

func oneOf[T ~string](text string, choices ...T) (T, error) {
	if choice := T(strings.ToLower(text)); slices.Contains(choices, choice) {
		return choice, nil
	}
	return "", fmt.Errorf("must be one of %q", choices)
}

func strategy(text string) (protocol.Strategy, error) {
	return oneOf(text, protocol.StrategyMerge, protocol.StrategyBranch)
}

func discoverMode(text string) (protocol.DiscoverMode, error) {
	return oneOf(text, protocol.DiscoverAuto, protocol.DiscoverEnabled, protocol.DiscoverDisabled)
}

func distribution(text string) (protocol.Distribution, error) {
	return oneOf(text, protocol.Terraform, protocol.OpenTofu)
}

func anyText(text string) (string, error) { return text, nil }

func line(text string) (string, error) {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return "", errors.New("has a line break or an invisible character in it")
	}
	return text, nil
}

func word(text string) (string, error) {
	if strings.Contains(text, " ") {
		return "", errors.New("has a space in it")
	}
	return line(text)
}

func userName(text string) (string, error) { return commandName(strings.TrimPrefix(text, "@")) }

func label(text string) (string, error) {
	if utf8.RuneCountInString(text) > maxLabelRunes || strings.ContainsFunc(text, func(r rune) bool { return unicode.Is(unicode.C, r) }) {
		return "", fmt.Errorf("must be one line of at most %d characters", maxLabelRunes)
	}
	return text, nil
}

// madeOf reports whether text is a name of letters, digits and the given signs, in any script.
func madeOf(text, signs string) bool {
	stray := func(r rune) bool {
		return !unicode.In(r, unicode.L, unicode.M, unicode.N) && !strings.ContainsRune(signs, r)
	}
	return text != "" && utf8.RuneCountInString(text) <= maxNameRunes && !strings.ContainsFunc(text, stray)
}

func commandName(text string) (string, error) {
	if !madeOf(text, "_.-/@") {
		return "", errors.New("must be one word of letters, digits and _ . - / @")
	}
	return text, nil
}

func emojiName(text string) (string, error) {
	if text = strings.ToLower(strings.Trim(text, ":")); !madeOf(text, "_+-") {
		return "", errors.New("must be an emoji's name, such as eyes")
	}
	return text, nil
}

func bucketName(text string) (string, error) {
	if !madeOf(text, "_.-") || !isASCII(text) {
		return "", errors.New("must be only the bucket's name, without s3:// or a path")
	}
	return text, nil
}

func isASCII(text string) bool { return utf8.RuneCountInString(text) == len(text) }

func subjectName[T protocol.Pool | protocol.WorkerName](text string) (T, error) {
	if !protocol.ValidName(T(text)) {
		return "", errors.New("must be at most 64 ASCII letters, digits, _ and -, and start with a letter or digit")
	}
	return T(text), nil
}

func exactVersion(text string) (string, error) {
	v, err := version.NewSemver(text)
	if err != nil || strings.Count(text, ".") < 2 {
		return "", errors.New("must be an exact version, such as 1.15.5")
	}
	return v.String(), nil
}

func ipAddress(text string) (netip.Addr, error) {
	address, err := netip.ParseAddr(strings.Replace(strings.ToLower(text), "localhost", "127.0.0.1", 1))
	if err != nil {
		return address, errors.New("must be an IP address without a port, such as 127.0.0.1")
	}
	return address, nil
}

func listenAddress(text string) (netip.AddrPort, error) {
	address, err := netip.ParseAddrPort(strings.Replace(strings.ToLower(text), "localhost", "127.0.0.1", 1))
	if err != nil {
		return address, errors.New("must be an IP address and a port, such as 127.0.0.1:4222")
	}
	return address, nil
}

// baseURL returns a URL to which a path can be added.
func baseURL(text string) (string, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil, u.Scheme != "http" && u.Scheme != "https", u.Hostname() == "":
		return "", errors.New("must be a URL such as https://host.example.com")
	case u.User != nil, strings.ContainsAny(text, "?#"):
		return "", errors.New("must have no login, query or fragment")
	}
	u.Host = strings.ToLower(u.Host)
	return strings.TrimRight(u.String(), "/"), nil
}

func hostOrURL(text string) (string, error) {
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	return baseURL(text)
}

func hostName(text string) (string, error) {
	base, err := hostOrURL(text)
	_, host, _ := strings.Cut(base, "://")
	if err != nil || strings.Contains(host, "/") {
		return "", errors.New("must be a host, such as tfe.example.com")
	}
	return host, nil
}

func natsURLs(text string) (string, error) {
	var servers []string
	for server := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		if !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		u, err := url.Parse(server)
		if err != nil || u.Hostname() == "" || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme) {
			return "", errors.New("must be URLs such as nats://host:4222 or tls://host:4222, with commas between")
		}
		servers = append(servers, u.String())
	}
	if len(servers) == 0 {
		return "", errors.New("names no server")
	}
	return strings.Join(servers, ","), nil
}

// absolutePath expands ~ too, which no shell does after = or in a file.
func absolutePath(text string) (string, error) {
	if text == "~" || strings.HasPrefix(text, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("needs a full path, since %w", err)
		}
		text = home + text[1:]
	}
	return filepath.Abs(text)
}

func existingPath(text string, wantFolder bool) (string, error) {
	if strings.Contains(text, "-----BEGIN") || strings.Contains(text, "\n") {
		return "", errors.New("must be a path, not a file's content")
	}
	path, err := absolutePath(text)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", err
	case info.IsDir() && !wantFolder:
		return "", fmt.Errorf("%s is a folder, not a file", path)
	case !info.IsDir() && wantFolder:
		return "", fmt.Errorf("%s is a file, not a folder", path)
	}
	return path, nil
}

func filePath(text string) (string, error) { return existingPath(text, false) }

func folderPath(text string) (string, error) { return existingPath(text, true) }

func folderOrURL(text string) (string, error) {
	if strings.Contains(text, "://") {
		return baseURL(text)
	}
	return folderPath(text)
}

func authorityFile(text string) (string, error) {
	path, err := filePath(text)
	if err != nil {
		return "", err
	}
	content, err := readFile(path, maxFileBytes)
	if err == nil && !x509.NewCertPool().AppendCertsFromPEM(content) {
		err = fmt.Errorf("%s has no PEM certificate", path)
	}
	return path, err
}
