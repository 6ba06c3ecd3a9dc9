package leader

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/terraweft/weft/dispatcher/internal/runs"
	"github.com/terraweft/weft/observability"
	"github.com/terraweft/weft/protocol"
)

const (
	publishBatch   = 256
	publishTimeout = 10 * time.Second
)

// queue puts jobs on the work queue. If that fails the term ends, and the next
// one queues them again.
type queue struct {
	js    jetstream.JetStream
	pools map[protocol.Pool]bool // those whose consumers exist
}

func newQueue(js jetstream.JetStream) *queue { return &queue{js: js, pools: map[protocol.Pool]bool{}} }

func (q *queue) publish(ctx context.Context, changes runs.Changes) error {
	for batch := range slices.Chunk(changes.Queue, publishBatch) {
		if err := q.publishBatch(ctx, batch); err != nil {
			return fmt.Errorf("queue jobs on stream %s: %w", protocol.JobStream, err)
		}
	}
	nudges := map[protocol.Pool]protocol.Nudge{}
	for pool, attempts := range changes.Revoked {
		nudges[pool] = protocol.Nudge{Revoked: attempts}
	}
	for _, job := range changes.Queue {
		nudges[job.Pool] = protocol.Nudge{Queued: true, Revoked: changes.Revoked[job.Pool]}
	}
	for pool, nudge := range nudges {
		data, err := protocol.Encode(nudge)
		if err != nil {
			return err
		}
		_ = q.js.Conn().Publish(protocol.NudgeSubject(pool), data) // workers poll too
	}
	return nil
}

func (q *queue) publishBatch(ctx context.Context, jobs []runs.Queued) error {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	acks := make([]jetstream.PubAckFuture, len(jobs))
	for i, job := range jobs {
		if !q.pools[job.Pool] {
			if err := protocol.ProvisionPool(ctx, q.js, job.Pool); err != nil {
				return err
			}
			q.pools[job.Pool] = true
		}
		data, err := protocol.Encode(job.Message)
		if err != nil {
			return err
		}
		msg := &nats.Msg{Subject: protocol.JobSubject(job.Pool, job.Lane), Data: data, Header: nats.Header{}}
		observability.Inject(observability.WithParent(ctx, job.Trace), msg.Header)
		if acks[i], err = q.js.PublishMsgAsync(msg); err != nil {
			return err
		}
	}
	for _, ack := range acks {
		select {
		case <-ack.Ok():
		case err := <-ack.Err():
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
