package claims

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/terraweft/weft/internal/objectstore"
	"github.com/terraweft/weft/protocol"
)

const (
	// A transfer rides out an outage of about a minute. Time without a dispatcher does not count.
	transferTries    = 16
	maxTransferPause = 5 * time.Second
	// transferTimeout ends a try that hangs.
	transferTimeout = 15 * time.Minute
)

// Upload stores a file as one of the attempt's artifacts.
func (c *Claim) Upload(ctx context.Context, artifact protocol.Artifact, file string) error {
	err := c.transfer(ctx, func(ctx context.Context) error {
		url, ok := c.urls.Put[artifact]
		if !ok {
			return errNoURL
		}
		return objectstore.Upload(ctx, url, file)
	})
	if err != nil {
		return fmt.Errorf("upload %s to the object store: %w", artifact, err)
	}
	return nil
}

// Download fetches an artifact of an earlier job.
func (c *Claim) Download(ctx context.Context, artifact protocol.Artifact, file string, maxBytes int64) error {
	err := c.transfer(ctx, func(ctx context.Context) error {
		url, ok := c.urls.Get[artifact]
		if !ok {
			return errNoURL
		}
		return objectstore.Download(ctx, url, file, maxBytes)
	})
	if err != nil {
		return fmt.Errorf("download %s from the object store: %w", artifact, err)
	}
	return nil
}

var errNoURL = errors.New("the dispatcher gave no URL for it")

func (c *Claim) transfer(ctx context.Context, move func(context.Context) error) error {
	failed := false
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		// After any failure too: the credentials that signed a URL may end before it does.
		if failed || age(c.signed) > c.urls.ValidFor/2 {
			c.renewURLs(ctx)
		}
		ctx, cancel := context.WithTimeout(ctx, transferTimeout)
		defer cancel()
		err := move(ctx)
		failed = err != nil
		if errors.Is(err, errNoURL) || errors.Is(err, objectstore.ErrNotFound) || errors.Is(err, objectstore.ErrTooLarge) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, pauses(maxTransferPause), backoff.WithMaxTries(transferTries), backoff.WithMaxElapsedTime(0))
	return err
}

// renewURLs keeps the old URLs if it gets no new ones: they may still work.
func (c *Claim) renewURLs(ctx context.Context) {
	var asked time.Time
	reply, err := insist(ctx, c.log, func() (protocol.Reply, error) {
		asked = time.Now()
		return call(ctx, c.client, protocol.CallRenew, protocol.Renew{Claim: c.id, WantURLs: true})
	})
	if err == nil && reply.URLs != nil {
		c.urls, c.signed = *reply.URLs, asked
	}
}
