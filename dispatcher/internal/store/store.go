// Package store keeps the state machine's records in NATS KV, in transactions.
//
// KV writes one key at a time, so a transaction is first written whole to one
// key, by compare-and-set, and then copied to its records. A new leader copies
// the last transaction again. That write also fences off the old leader, whose
// next compare-and-set fails.
package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/terraweft/weft/dispatcher/internal/runs"
	"github.com/terraweft/weft/protocol"
)

const (
	// inFlight is how many writes may wait for their acknowledgement.
	inFlight     = 256
	writeTimeout = 5 * time.Second // a write that NATS has dropped is never answered
	// A read may land on a node that has just failed, so its first waits are short.
	readTries = 5

	operationHeader = "KV-Operation"
	operationDelete = "DEL"
)

// Store is one leader's handle on the buckets. It is not safe for concurrent
// use. After any error a write may or may not have landed: Open a new one.
type Store struct {
	js         jetstream.JetStream
	revisions  map[location]uint64 // of every key, deleted ones too
	latest     map[string]uint64   // by bucket
	tombstones []tombstone         // oldest first
}

type location struct{ bucket, key string }

func (l location) isAudit() bool { return l.bucket == protocol.AuditStream }

func (l location) subject() string {
	if l.isAudit() {
		return l.key
	}
	return "$KV." + l.bucket + "." + l.key
}

func streamOf(bucket string) string { return "KV_" + bucket }

// Open takes the buckets over from any earlier leader, and returns their records.
func Open(ctx context.Context, js jetstream.JetStream) (*Store, []runs.Entry, error) {
	s := &Store{js: js, revisions: map[location]uint64{}, latest: map[string]uint64{}}
	// The transaction is read first: the records can then be no older than it.
	values := map[location][]byte{}
	for _, bucket := range []string{protocol.LeaderBucket, protocol.StateBucket, protocol.LockBucket} {
		err := s.read(ctx, bucket, values, time.Second)
		for try := 2; try <= readTries && (errors.Is(err, nats.ErrTimeout) || errors.Is(err, context.DeadlineExceeded)); try++ {
			err = s.read(ctx, bucket, values, time.Duration(try)*time.Second)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("read bucket %s: %w", bucket, err)
		}
	}
	last, err := s.fence(ctx, values)
	if err != nil {
		return nil, nil, err
	}
	if err := s.write(ctx, last); err != nil {
		return nil, nil, err
	}
	for _, entry := range last {
		values[location{entry.Bucket, entry.Key}] = entry.Value
	}
	var entries []runs.Entry
	for at, value := range values {
		if at.bucket != protocol.LeaderBucket && !at.isAudit() && value != nil {
			entries = append(entries, runs.Entry{Bucket: at.bucket, Key: at.key, Value: value})
		}
	}
	return s, entries, nil
}

// Commit stores all of the entries, or none.
func (s *Store) Commit(ctx context.Context, entries []runs.Entry) error {
	if len(entries) == 0 {
		return nil
	}
	if err := s.journal(ctx, entries); err != nil {
		return err
	}
	return s.write(ctx, entries)
}

// read reads up to the message that the stream's leader calls the last. A KV
// watch or Get could stop short of it, on a replica that lags. After an error it goes on where it stopped.
func (s *Store) read(ctx context.Context, bucket string, values map[location][]byte, patience time.Duration) error {
	setUp, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	stream, err := s.js.Stream(setUp, streamOf(bucket))
	if err != nil {
		return err
	}
	state := stream.CachedInfo().State
	if state.Msgs == 0 {
		return nil
	}
	consumer, err := stream.CreateConsumer(setUp, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: s.latest[bucket] + 1,
		AckPolicy: jetstream.AckNonePolicy, Replicas: 1, MemoryStorage: true, InactiveThreshold: time.Minute,
	})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages()
	if err != nil {
		return err
	}
	defer messages.Stop()
	for count := uint64(1); s.latest[bucket] < state.LastSeq; count++ {
		msg, err := messages.Next(jetstream.NextMaxWait(patience))
		if err != nil {
			return err
		}
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		if meta.Sequence.Consumer != count {
			return fmt.Errorf("a record went missing on the way: %w", nats.ErrTimeout)
		}
		at := location{bucket, strings.TrimPrefix(msg.Subject(), location{bucket: bucket}.subject())}
		deleted := msg.Headers().Get(operationHeader) != ""
		s.stored(at, meta.Sequence.Stream, deleted, meta.Timestamp)
		if values[at] = msg.Data(); deleted {
			delete(values, at)
		}
	}
	return ctx.Err()
}

// write sets each key if it is as this store last saw it.
func (s *Store) write(ctx context.Context, entries []runs.Entry) error {
	for batch := range slices.Chunk(entries, inFlight) {
		if err := s.writeBatch(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) writeBatch(ctx context.Context, entries []runs.Entry) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	acks := make([]jetstream.PubAckFuture, len(entries))
	for i, entry := range entries {
		at := location{entry.Bucket, entry.Key}
		msg := &nats.Msg{Subject: at.subject(), Data: entry.Value, Header: nats.Header{}}
		if entry.Value == nil {
			msg.Header.Set(operationHeader, operationDelete)
		}
		var err error
		if acks[i], err = s.js.PublishMsgAsync(msg, jetstream.WithExpectLastSequencePerSubject(s.revisions[at])); err != nil {
			return fmt.Errorf("write %s: %w", at.subject(), err)
		}
	}
	for i, entry := range entries {
		at := location{entry.Bucket, entry.Key}
		select {
		case ack := <-acks[i].Ok():
			if !at.isAudit() {
				s.stored(at, ack.Sequence, entry.Value == nil, time.Now())
			}
		case err := <-acks[i].Err():
			// An audit entry has a subject of its own, so one that is there already is this one.
			if !at.isAudit() || !isConflict(err) {
				return fmt.Errorf("write %s: %w", at.subject(), err)
			}
		case <-ctx.Done():
			return fmt.Errorf("write %s: %w", at.subject(), ctx.Err())
		}
	}
	return nil
}

func isConflict(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequenceConstant)
}

func (s *Store) stored(at location, revision uint64, deleted bool, when time.Time) {
	s.revisions[at] = revision
	s.latest[at.bucket] = max(s.latest[at.bucket], revision)
	if deleted {
		s.tombstones = append(s.tombstones, tombstone{at, revision, when})
	}
}
