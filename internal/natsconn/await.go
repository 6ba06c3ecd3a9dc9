package natsconn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// LeaderWait covers several rounds of a fresh cluster's election.
	LeaderWait = time.Minute
	// With no leader a request may get no answer at all, so the probe is brief.
	probeWait = time.Second
)

// Await calls start once JetStream has a leader, and again if the cluster turns
// out not to be ready for it. It tries for as long as wait.
func Await(ctx context.Context, conn *nats.Conn, wait time.Duration, log *slog.Logger, start func() error) error {
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	var told sync.Once
	_, err = backoff.Retry(ctx, func() (struct{}, error) {
		err := probe(ctx, js)
		// Any other fault is for start to meet, and to explain.
		if !unsettled(err) {
			err = start()
		}
		if !unsettled(err) {
			return struct{}{}, backoff.Permanent(err)
		}
		told.Do(func() { log.Info("waiting for JetStream to be ready", "error", err) })
		return struct{}{}, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(retryEvery)), backoff.WithMaxElapsedTime(wait))
	if unsettled(err) {
		return fmt.Errorf("JetStream was not ready within %s: %w; check that the cluster's servers run and reach each other", wait, err)
	}
	return err
}

func probe(ctx context.Context, js jetstream.JetStream) error {
	ctx, cancel := context.WithTimeout(ctx, probeWait)
	defer cancel()
	_, err := js.AccountInfo(ctx)
	return err
}

// unsettled reports whether the error is one that a cluster gives while it forms.
func unsettled(err error) bool {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return slices.Contains([]server.ErrorIdentifier{
			server.JSClusterNotAvailErr, server.JSClusterNoPeersErrF, server.JSClusterNotLeaderErr, server.JSStreamOfflineErr, server.JSConsumerOfflineErr,
		}, server.ErrorIdentifier(refusal.ErrorCode))
	}
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrTimeout)
}
