package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/otel/attribute"

	"github.com/terraweft/weft/observability"
	"github.com/terraweft/weft/protocol"
	"github.com/terraweft/weft/worker/internal/claims"
	"github.com/terraweft/weft/worker/internal/excerpt"
	"github.com/terraweft/weft/worker/internal/isolation"
	"github.com/terraweft/weft/worker/internal/joblog"
	"github.com/terraweft/weft/worker/internal/jobs"
)

const (
	// How long a message that this worker gives up waits for its next delivery.
	takenDelay = 2 * time.Second
	newerDelay = 10 * time.Second
	// lastWords is how long a stopped job may take over its uploads, and again over its result.
	lastWords = 5 * time.Second
)

// handle sees a message through, from its delivery to its acknowledgement.
func (w *Worker) handle(ctx context.Context, msg jetstream.Msg, user *isolation.User) {
	message, err := protocol.Decode[protocol.JobMessage](msg.Data())
	if err != nil && !errors.Is(err, protocol.ErrNewer) {
		w.log.Error("dropping a message that is no job", "subject", msg.Subject(), "error", err)
		_ = msg.Term() // if this is lost, the message comes again
		return
	}
	log := w.log.With("job", message.Job)
	if err == nil {
		stop := markInProgress(msg)
		err = w.attempt(observability.Extract(ctx, msg.Headers()), message.Job, user, log)
		stop()
	}
	if err != nil {
		log.Info("leaving the job", "reason", err)
	}
	if err := settle(ctx, msg, err); err != nil {
		log.Warn("the job's message will come again", "error", err)
	}
}

// settle tells the queue what became of a message. Only the dispatcher's word removes it.
func settle(ctx context.Context, msg jetstream.Msg, left error) error {
	switch {
	case left == nil, errors.Is(left, claims.ErrGone):
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), natsTimeout)
		defer cancel()
		return msg.DoubleAck(ctx)
	case errors.Is(left, errDraining):
		return msg.Nak()
	case errors.Is(left, protocol.ErrNewer):
		return msg.NakWithDelay(newerDelay)
	}
	return msg.NakWithDelay(takenDelay)
}

// markInProgress keeps the queue from delivering the message to another worker.
func markInProgress(msg jetstream.Msg) (stop func()) {
	done := make(chan struct{})
	go func() {
		ticker := time.NewTicker(protocol.RenewEvery)
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
				_ = msg.InProgress() // a second delivery is harmless: its claim is refused
			}
		}
	}()
	return func() { done <- struct{}{} }
}

// attempt claims a job and runs it. It returns nil once the job's result is
// stored, and otherwise why the worker has left the job.
func (w *Worker) attempt(ctx context.Context, job protocol.JobID, user *isolation.User, log *slog.Logger) error {
	ctx, revoke := context.WithCancelCause(ctx)
	defer revoke(nil)
	claim, err := w.claims.Claim(ctx, job, revoke)
	if err != nil {
		return err
	}
	defer claim.Release()

	spec, began := claim.Spec, time.Now()
	log = log.With("kind", spec.Kind, "mr", spec.MR.String(), "dir", spec.Project.Dir)
	ctx, span := observability.Start(ctx, "job "+string(spec.Kind),
		attribute.String("weft.job", string(job)), attribute.String("weft.run", string(spec.Run)),
		attribute.String("weft.mr", spec.MR.String()), attribute.String("weft.worker", string(w.caller.Worker)),
		attribute.String("weft.dir", spec.Project.Dir), attribute.String("weft.workspace", spec.Project.Workspace))
	log.InfoContext(ctx, "job claimed")

	result, err := w.work(ctx, claim, user, log)
	defer observability.End(span, jobs.Redact(err))
	if claims.Refused(err) {
		return err
	}
	result, handedBack := conclude(result, err)

	ctx, cancel := outlast(ctx, claim)
	defer cancel()
	if err := claim.Finish(ctx, result); err != nil {
		return err
	}
	log.InfoContext(ctx, "job ended", "outcome", result.Outcome, "took", time.Since(began).Round(time.Millisecond))
	return handedBack
}

// conclude completes a result by the job's error. It returns that error if the job is to run elsewhere.
func conclude(result protocol.Result, err error) (protocol.Result, error) {
	switch {
	case errors.Is(err, errDraining):
		return protocol.Result{Outcome: protocol.HandedBack}, err
	case err != nil:
		result.Outcome, result.Changes, result.Bundle = protocol.Failed, false, nil
		result.Error = excerpt.Ends(strings.ToValidUTF8(err.Error(), "?"), protocol.MaxExcerpt)
	default:
		result.Outcome = protocol.Succeeded
	}
	result.Excerpt, result.Markdown = strings.ToValidUTF8(result.Excerpt, "?"), strings.ToValidUTF8(result.Markdown, "?")
	return result, nil
}

// work runs the job and uploads its artifacts. The error of a job that was stopped is ctx's cause.
func (w *Worker) work(ctx context.Context, claim *claims.Claim, user *isolation.User, log *slog.Logger) (protocol.Result, error) {
	scratch, err := w.runner.NewScratch(user)
	if err != nil {
		return protocol.Result{}, err
	}
	defer scratch.Remove()
	output, err := joblog.Create(scratch.File(protocol.ArtifactLog), w.liveLog(claim), w.runner.Secrets()...)
	if err != nil {
		return protocol.Result{}, err
	}
	fmt.Fprintf(output, "Running a %s job of %s on worker %s.\n", claim.Spec.Kind, claim.Spec.MR, w.caller.Worker)

	report, err := w.runner.Run(ctx, jobs.Job{Spec: claim.Spec, Scratch: scratch, Log: output, Mask: output.Mask(), Dispatcher: claim})

	sending, cancel := outlast(ctx, claim)
	defer cancel()
	sending, span := observability.Start(sending, "upload")
	for _, artifact := range report.Artifacts {
		if err == nil {
			err = claim.Upload(sending, artifact, scratch.File(artifact))
		}
	}
	if err != nil && ctx.Err() != nil && !claim.Started() && !claims.Refused(err) {
		err = context.Cause(ctx)
	}
	if err != nil {
		fmt.Fprintf(output, "\nThe job ends here: %v\n", err)
	}
	// The result counts for more than the log, so it is reported without one.
	logErr := errors.Join(output.Close(), claim.Upload(sending, protocol.ArtifactLog, scratch.File(protocol.ArtifactLog)))
	if logErr != nil {
		log.Warn("the job's log was not kept whole", "error", logErr)
	}
	observability.End(span, logErr)
	return report.Result, err
}

func (w *Worker) liveLog(claim *claims.Claim) joblog.Publish {
	subject, spec := w.caller.LogSubject(claim.Attempt()), claim.Spec
	return func(ctx context.Context, offset int64, text string) error {
		if !w.conn.IsConnected() {
			// Chunks would fill the buffer in which calls wait for the connection.
			return errors.New("not connected to NATS")
		}
		data, err := protocol.Encode(protocol.LogChunk{Job: spec.Job, Project: spec.Project, Offset: offset, Text: text})
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, natsTimeout)
		defer cancel()
		_, err = w.js.Publish(ctx, subject, data)
		return err
	}
}

// outlast returns a context for telling the dispatcher about a job. It ends
// lastWords after ctx or, for an apply that has started, never.
func outlast(ctx context.Context, claim *claims.Claim) (context.Context, context.CancelFunc) {
	lasting, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	if !claim.Started() {
		go func() {
			select {
			case <-ctx.Done():
				time.AfterFunc(lastWords, func() { cancel(context.Cause(ctx)) })
			case <-lasting.Done():
			}
		}()
	}
	return lasting, func() { cancel(nil) }
}
