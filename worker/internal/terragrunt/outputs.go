package terragrunt

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terraweft/weft/protocol"
	"github.com/terraweft/weft/worker/internal/excerpt"
	"github.com/terraweft/weft/worker/internal/isolation"
	"github.com/terraweft/weft/worker/internal/launcher"
)

// maxJSON limits a dependency's outputs and a unit's rendered configuration, in bytes.
const maxJSON = 16 << 20

// values are outputs or mocks, by name.
type values map[string]json.RawMessage

// reading is one answer to `output -json`.
type reading struct {
	values values
	digest protocol.Digest
	failed string // why there is no answer
}

// readings holds the distinct answers of each dependency, by its folder.
type readings map[string][]reading

func (r readings) add(owner string, read reading) {
	if !slices.ContainsFunc(r[owner], func(other reading) bool { return other.digest == read.digest }) {
		r[owner] = append(r[owner], read)
	}
}

// explain says what to do about a failure that follows from a parent's lack of outputs.
func (r readings) explain(err error) error {
	var empty []string
	for _, owner := range slices.Sorted(maps.Keys(r)) {
		if slices.ContainsFunc(r[owner], func(read reading) bool { return read.failed == "" && len(read.values) == 0 }) {
			empty = append(empty, owner)
		}
	}
	if text := err.Error(); len(empty) == 0 || !strings.Contains(text, "detected no outputs") && !strings.Contains(text, ".outputs") {
		return err
	}
	return fmt.Errorf("the dependency %s has no outputs yet, and no mock_outputs stand in for them. "+
		"Apply it first: this unit is planned again after its parent's apply.\n\n%w", strings.Join(empty, ", "), err)
}

// callKey is the same for two calls that reach the same state in the same way.
type callKey [sha256.Size]byte

func (s *Session) keyOf(owner string, temporary bool, command string, call Call) callKey {
	sum := sha256.New()
	if !temporary {
		owner = call.Dir
	}
	env := maps.Clone(call.Env)
	for _, name := range []string{"PWD", "OLDPWD", "SHLVL", "_"} {
		delete(env, name)
	}
	fmt.Fprintf(sum, "%q %q %q %q %q", call.Tool.Path, owner, command, call.Flags, env)
	// Two configurations in one folder differ in the backend that they generate.
	dir := filepath.Join(s.realRoot, call.Dir)
	entries, _ := os.ReadDir(dir) // Terraform reports a folder that cannot be read
	for _, entry := range entries {
		if name := entry.Name(); entry.Type().IsRegular() && name[0] != '.' && (temporary || path.Ext(name) == ".tf") {
			text, _ := isolation.ReadFile(filepath.Join(dir, name), maxJSON) // likewise
			sum.Write(text)
		}
	}
	return callKey(sum.Sum(nil))
}

// once repeats a call's first good answer. Terragrunt asks again in each of its runs.
func (s *Session) once(key callKey, work func() reply) (answer reply) {
	var known bool
	if s.locked(func() { answer, known = s.answers[key] }); known {
		return answer
	}
	if answer = work(); !answer.Failed {
		s.locked(func() { s.answers[key] = answer })
	}
	return answer
}

// readOutputs answers `output -json`, and notes what Terragrunt was told.
func (s *Session) readOutputs(ctx context.Context, owner string, temporary bool, call Call) reply {
	answer := s.once(s.keyOf(owner, temporary, "output", call), func() reply {
		var why string
		if temporary {
			why = s.initBackend(ctx, call).Stderr
		}
		answer := s.capture(ctx, call, "output", "-json")
		if answer.Failed {
			answer.Stderr += why
		}
		return answer
	})
	read := reading{failed: answer.Stderr}
	if !answer.Failed {
		var err error
		if read, err = parseOutputs(answer.Stdout); err != nil {
			answer = outcome(fmt.Errorf("read the outputs of %s: %w", owner, err))
			read.failed = answer.Stderr
		}
	}
	s.locked(func() { s.readings.add(owner, read) })
	return answer
}

// initBackend prepares a temporary folder. Outputs need no providers, so it gets
// none, and init may fail after it has set up the backend.
func (s *Session) initBackend(ctx context.Context, call Call) reply {
	if root, err := os.OpenRoot(filepath.Join(s.realRoot, call.Dir)); err == nil {
		_ = root.Remove(lockFile) // if it stays, output says so
		root.Close()
	}
	return s.capture(ctx, call, "init", "-get=false", "-input=false", "-no-color", "-plugin-dir="+s.noProviders())
}

func (s *Session) capture(ctx context.Context, call Call, args ...string) reply {
	stdout, stderr := &limited{}, excerpt.Tail{Limit: maxErrors}
	order := launcher.Order{Program: call.Tool.Path, Env: call.Env}
	err := order.Run(ctx, filepath.Join(s.config.Root, call.Dir), stdout, &stderr, args...)
	if err = errors.Join(stdout.check(), err); err != nil {
		text, _ := stderr.Text()
		return outcome(fmt.Errorf("%s %s failed (%w):\n%s", call.Tool.Name, args[0], err, text))
	}
	return reply{Stdout: stdout.data}
}

func parseOutputs(text []byte) (reading, error) {
	var outputs map[string]struct {
		Type  json.RawMessage `json:"type"`
		Value json.RawMessage `json:"value"`
	}
	// Like Terragrunt, pass over the warnings that Terraform may print first.
	if json.NewDecoder(bytes.NewReader(text[max(0, bytes.IndexByte(text, '{')):])).Decode(&outputs) != nil {
		return reading{}, errors.New("output -json printed something else than JSON")
	}
	canonical, err := json.Marshal(outputs)
	sum := sha256.Sum256(canonical)
	read := reading{values: values{}, digest: protocol.Digest(hex.EncodeToString(sum[:]))}
	for name, output := range outputs {
		read.values[name] = output.Value
	}
	return read, err
}

// limited keeps a program's output, up to maxJSON.
type limited struct {
	data []byte
	over bool
}

func (l *limited) Write(p []byte) (int, error) {
	if l.over = l.over || len(l.data)+len(p) > maxJSON; !l.over {
		l.data = append(l.data, p...)
	}
	return len(p), nil
}

func (l *limited) check() error {
	if l.over {
		return fmt.Errorf("the output passes the limit of %d MiB", maxJSON>>20)
	}
	return nil
}
