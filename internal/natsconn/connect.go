// Package natsconn connects to NATS, and runs the NATS server inside `weft server`.
package natsconn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"
)

const (
	// StartWait suits a NATS server that is started together with Weft.
	StartWait  = 10 * time.Second
	retryEvery = 250 * time.Millisecond

	// A silent server is given up after about 9 s, well before a claim runs out.
	pingEvery   = 3 * time.Second
	missedPings = 2
)

// Remote says how to reach a NATS server or cluster. Only URL is required.
type Remote struct {
	URL       string // several are separated by commas; it may hold a password
	Token     string
	CredsFile string
	CAFile    string
	CertFile  string
	KeyFile   string
}

// Client says who connects.
type Client struct {
	Name        string // shown by `nats server report connections`
	InboxPrefix string // empty is NATS's own
}

// Connect tries for as long as wait. Once made, the connection comes back by itself after any outage.
func Connect(ctx context.Context, remote Remote, client Client, wait time.Duration, log *slog.Logger) (*nats.Conn, error) {
	options := append(client.options(log), remote.options()...)
	conn, err := backoff.Retry(ctx, func() (*nats.Conn, error) {
		conn, err := nats.Connect(remote.URL, options...)
		if errors.Is(err, nats.ErrAuthorization) {
			return nil, backoff.Permanent(err)
		}
		return conn, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(retryEvery)), backoff.WithMaxElapsedTime(wait))
	switch {
	case errors.Is(err, nats.ErrAuthorization):
		return nil, fmt.Errorf("NATS refused the login: %w; check --nats-creds, --nats-token or the user in --nats-url", err)
	case err != nil:
		return nil, fmt.Errorf("no connection to NATS within %s: %w; check --nats-url, and that the server runs", wait, err)
	}
	return conn, nil
}

func (r Remote) options() []nats.Option {
	var options []nats.Option
	if r.Token != "" {
		options = append(options, nats.Token(r.Token))
	}
	if r.CredsFile != "" {
		options = append(options, nats.UserCredentials(r.CredsFile))
	}
	if r.CAFile != "" {
		options = append(options, nats.RootCAs(r.CAFile))
	}
	if r.CertFile != "" {
		options = append(options, nats.ClientCert(r.CertFile, r.KeyFile))
	}
	return options
}

func (c Client) options(log *slog.Logger) []nats.Option {
	options := []nats.Option{
		nats.Name(c.Name),
		// By default a client gives up for good after two minutes, or on a repeated login error.
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(retryEvery),
		nats.PingInterval(pingEvery),
		nats.MaxPingsOutstanding(missedPings),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn("lost NATS; reconnecting", "error", err) }),
		nats.ReconnectHandler(func(conn *nats.Conn) { log.Info("reconnected to NATS", "server", conn.ConnectedAddr()) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Error("NATS reported an error", "error", err) }),
	}
	if c.InboxPrefix != "" {
		options = append(options, nats.CustomInboxPrefix(c.InboxPrefix))
	}
	return options
}
