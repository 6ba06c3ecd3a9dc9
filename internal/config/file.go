package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxFileBytes limits the --config file and a file of certificates.
const maxFileBytes = 4 << 20

const quoteHint = "put a value that starts with * or ! in quotes"

func readFile(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(content) > limit {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, limit>>20)
	}
	return content, err
}

// readConfigFile returns the entries of the --config file, and false if there is one that cannot be read.
func (l *loader) readConfigFile() (source, bool) {
	found := source{}
	if !l.has(configFlag) {
		return found, true
	}
	path, err := filePath(l.given[configFlag].text)
	if err != nil {
		return found, false // reported with the other values
	}
	pairs, err := readMapping(path)
	if err != nil {
		l.refuse(l.where(configFlag), "%v", err)
		return found, false
	}
	for i := 0; i < len(pairs); i += 2 {
		key, node := pairs[i], pairs[i+1]
		// In {key:value} without a space, the key holds the value.
		written, _, _ := strings.Cut(key.Value, ":")
		where := fmt.Sprintf("%s:%d: %s", path, key.Line, written)
		s, known := l.find(spelling(key.Value))
		text, err := textOf(node, s.value.kind == listKind)
		switch {
		case spelling(key.Value) == webhooksKey:
			l.readWebhooks(path, where, node)
		case !known:
			l.refuse(where, "is not a setting%s", l.hint(spelling(written), func(near string) string { return near }))
		case s.name == configFlag:
			l.refuse(where, "one file cannot name another")
		case err != nil:
			l.refuse(where, "%v", err)
		default:
			l.add(found, s, entry{text, where})
		}
	}
	return found, true
}

// readMapping returns a YAML file's keys and values, in turn.
func readMapping(path string) ([]*yaml.Node, error) {
	content, err := readFile(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	var pairs []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return pairs, nil
		} else if err != nil {
			// An anchor's name is the one value that the parser's errors repeat.
			fault, _, _ := strings.Cut(strings.Replace(err.Error(), "unknown anchor '", "unknown anchor\n", 1), "\n")
			return nil, fmt.Errorf("%s: %s; check the indentation, and %s", path, fault, quoteHint)
		}
		top := document.Content[0]
		if top.Kind != yaml.MappingNode && top.Tag != "!!null" {
			return nil, fmt.Errorf("%s:%d: expected lines such as \"port: 4141\"", path, top.Line)
		}
		pairs = append(pairs, top.Content...)
	}
}

// textOf returns a value as it is written, so that 007 or 1.10 is not taken for a number.
func textOf(node *yaml.Node, mayBeList bool) (string, error) {
	switch {
	case node.Kind == yaml.AliasNode:
		return textOf(node.Alias, mayBeList)
	case !strings.HasPrefix(node.Tag, "!!"):
		return "", errors.New("YAML takes this for a tag; " + quoteHint)
	case node.Tag == "!!null":
		return "", nil
	case node.Kind == yaml.ScalarNode:
		return node.Value, nil
	case node.Kind != yaml.SequenceNode || !mayBeList:
		return "", errors.New("must be a single value")
	}
	items := make([]string, len(node.Content))
	size := 0
	for i, item := range node.Content {
		var err error
		if items[i], err = textOf(item, false); err != nil {
			return "", err
		}
		if size += len(items[i]); size > maxFileBytes {
			return "", fmt.Errorf("is larger than %d MiB with its aliases filled in", maxFileBytes>>20)
		}
	}
	return strings.Join(items, ","), nil
}
