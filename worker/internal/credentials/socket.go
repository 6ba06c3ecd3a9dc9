package credentials

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"
)

const (
	// helperCommand, as the binary's first argument, makes it a job's credential_process.
	helperCommand = "aws-credential-process"

	// These bound what a job can make the worker do.
	maxRequest  = 1 << 10
	maxCallers  = 32
	requestWait = 5 * time.Second
)

// The helper writes a profile's name as a JSON string, and reads a reply. After an upgrade a
// running job's helper is the new binary, so neither may change but by new fields.
type reply struct {
	Keys  *processOutput `json:"keys,omitempty"`
	Error string         `json:"error,omitempty"`
}

// processOutput is what AWS's SDKs read from a credential_process.
type processOutput struct {
	Version         int
	AccessKeyID     string `json:"AccessKeyId"`
	SecretAccessKey string
	SessionToken    string `json:",omitempty"`
	Expiration      string
}

func (s *Session) socket() string { return filepath.Join(s.job.Temp, "aws.sock") }

func (s *Session) listen(ctx context.Context) (err error) {
	listener, err := net.Listen("unix", s.socket())
	if err != nil {
		return err
	}
	// The job may have a uid of its own. Its folder keeps all others out.
	if err := os.Chmod(s.socket(), 0o666); err != nil {
		return errors.Join(err, listener.Close())
	}
	s.listener = listener
	ctx, s.stop = context.WithCancel(ctx)
	s.serving.Go(func() { s.serve(ctx) })
	return nil
}

func (s *Session) serve(ctx context.Context) {
	for busy := make(chan struct{}, maxCallers); ctx.Err() == nil; {
		conn, err := s.listener.Accept()
		if err != nil {
			select { // the worker may be out of file descriptors for a moment
			case <-ctx.Done():
			case <-time.After(time.Second):
			}
			continue
		}
		busy <- struct{}{}
		s.serving.Go(func() {
			s.answer(ctx, conn)
			<-busy
		})
	}
}

func (s *Session) answer(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var name string
	_ = conn.SetReadDeadline(time.Now().Add(requestWait))
	if json.NewDecoder(io.LimitReader(conn, maxRequest)).Decode(&name) == nil {
		_ = json.NewEncoder(conn).Encode(s.reply(ctx, name))
	}
}

func (s *Session) reply(ctx context.Context, name string) reply {
	p := s.profiles[name]
	if p == nil {
		return reply{Error: lacksProfile(name, s.job.Spec)}
	}
	k, err := s.keysOf(ctx, p)
	if err != nil {
		return reply{Error: err.Error()}
	}
	expiry := k.askAgainAt(time.Now()).UTC().Format(time.RFC3339)
	return reply{Keys: &processOutput{Version: 1, AccessKeyID: k.id, SecretAccessKey: k.secret, SessionToken: k.token, Expiration: expiry}}
}

// Main returns at once, unless this process was started as a job's credential_process: then it never does.
func Main() {
	if len(os.Args) != 4 || os.Args[1] != helperCommand {
		return
	}
	if err := printKeys(os.Args[2], os.Args[3]); err != nil {
		fmt.Fprintln(os.Stderr, "weft:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func printKeys(socket, name string) error {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return fmt.Errorf("the job has ended, or its worker has, so there are no more AWS credentials: %w", err)
	}
	defer conn.Close()
	var answer reply
	if err = json.NewEncoder(conn).Encode(name); err == nil {
		err = json.NewDecoder(conn).Decode(&answer)
	}
	if err != nil {
		return fmt.Errorf("ask the worker for AWS credentials: %w", err)
	} else if answer.Keys == nil {
		return errors.New(answer.Error)
	}
	return json.NewEncoder(os.Stdout).Encode(answer.Keys)
}
