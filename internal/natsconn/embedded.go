package natsconn

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const (
	readyWait = 30 * time.Second
	// Each stream has its own limit and reserves it. NATS's default for their
	// sum follows the free disk space, and would refuse to start on a small disk.
	maxStoreBytes  = 1 << 40
	maxMemoryBytes = 256 << 20
)

// EmbeddedConfig sets up the server inside this process.
type EmbeddedConfig struct {
	Dir    string
	Listen netip.AddrPort // the zero value opens no port; port 0 takes a free one
	Token  string         // if set, every client must give it
}

// Check refuses to offer every lock and job to the network.
func (c EmbeddedConfig) Check() error {
	if c.Listen.IsValid() && !c.Listen.Addr().IsLoopback() && c.Token == "" {
		return errors.New("whoever reaches this address could change locks and jobs; use 127.0.0.1, or set --nats-token")
	}
	return nil
}

// Embedded is a NATS server with JetStream inside this process.
type Embedded struct {
	server *server.Server
	token  string
	log    *slog.Logger
}

// Embed starts the server, and returns when its streams have been recovered.
func Embed(cfg EmbeddedConfig, log *slog.Logger) (*Embedded, error) {
	if err := cfg.Check(); err != nil {
		return nil, err
	}
	srv, err := server.NewServer(cfg.options())
	if err != nil {
		return nil, fmt.Errorf("start the embedded NATS server: %w", err)
	}
	embedded := &Embedded{server: srv, token: cfg.Token, log: log}
	fatal := make(chan error, 1)
	srv.SetLogger(serverLog{log.With("part", "nats"), fatal}, false, false)
	srv.Start()
	select {
	case err = <-fatal:
	default:
		if srv.ReadyForConnections(readyWait) {
			return embedded, nil
		}
		err = fmt.Errorf("not ready within %s", readyWait)
	}
	embedded.Close()
	return nil, fmt.Errorf("start the embedded NATS server in %s: %w", cfg.Dir, err)
}

func (c EmbeddedConfig) options() *server.Options {
	options := &server.Options{
		ServerName: "weft", Authorization: c.Token,
		NoSigs:    true, // SIGTERM must leave it up until the worker has drained
		JetStream: true, StoreDir: c.Dir, JetStreamMaxStore: maxStoreBytes, JetStreamMaxMemory: maxMemoryBytes,
		SyncAlways: true, // otherwise a power cut loses two minutes of acknowledged writes
		DontListen: !c.Listen.IsValid(),
	}
	if c.Listen.IsValid() {
		options.Host, options.Port = c.Listen.Addr().String(), int(c.Listen.Port())
		if options.Port == 0 {
			options.Port = server.RANDOM_PORT
		}
	}
	return options
}

// Connect makes a connection that uses no socket.
func (e *Embedded) Connect(client Client) (*nats.Conn, error) {
	conn, err := nats.Connect("", append(client.options(e.log), nats.InProcessServer(e.server), nats.Token(e.token))...)
	if err != nil {
		return nil, fmt.Errorf("connect to the embedded NATS server: %w", err)
	}
	return conn, nil
}

// URL is where other programs reach the server. It is empty if no port is open.
func (e *Embedded) URL() string {
	if e.server.Addr() == nil {
		return ""
	}
	return e.server.ClientURL()
}

// Close stops the server. Close its connections first.
func (e *Embedded) Close() {
	e.server.Shutdown()
	e.server.WaitForShutdown()
}

// serverLog passes the server's log on. NATS's own logger would exit on a fatal error.
type serverLog struct {
	log   *slog.Logger
	fatal chan<- error
}

func (l serverLog) Tracef(string, ...any)              {}
func (l serverLog) Debugf(string, ...any)              {}
func (l serverLog) Noticef(format string, args ...any) { l.log.Debug(fmt.Sprintf(format, args...)) }
func (l serverLog) Warnf(format string, args ...any)   { l.log.Warn(fmt.Sprintf(format, args...)) }
func (l serverLog) Errorf(format string, args ...any)  { l.log.Error(fmt.Sprintf(format, args...)) }

func (l serverLog) Fatalf(format string, args ...any) {
	l.Errorf(format, args...)
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
	}
}
