package main

import (
	"context"
	"errors"
	"net"
	"net/http"
	"testing"

	"github.com/terraweft/weft/internal/testkit"
)

// busyPart runs its function, and always has one job.
type busyPart func(context.Context) error

func (p busyPart) Run(ctx context.Context) error { return p(ctx) }
func (busyPart) Ready() error                    { return nil }
func (busyPart) InProgress() int                 { return 1 }

func TestDispatcherAndHTTPOutliveTheDrainingWorker(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	url := "http://" + listener.Addr().String()
	ctx, ask := context.WithCancel(t.Context())
	dispatching := make(chan context.Context, 1)
	p := &process{log: testkit.Logger(t), mux: http.NewServeMux(), ask: ask}
	p.dispatcher = busyPart(func(ctx context.Context) error {
		dispatching <- ctx
		<-ctx.Done()
		return ctx.Err()
	})
	p.worker = busyPart(func(ctx context.Context) error {
		<-ctx.Done()
		contains(t, get(http.DefaultClient, url+"/status"), `"shutting_down":true,"in_progress_operations":1`)
		contains(t, get(http.DefaultClient, url+"/readyz"), "503")
		if (<-dispatching).Err() != nil {
			return errors.New("the dispatcher was stopped before the worker had drained")
		}
		return nil
	})
	p.launch(ctx, listener)
	ask()
	check(t, p.stop())
}

func TestFailingPartStopsTheProcess(t *testing.T) {
	ctx, ask := context.WithCancel(t.Context())
	p, broken := &process{log: testkit.Logger(t), ask: ask}, errors.New("broken")
	p.run(ctx, busyPart(func(context.Context) error { return broken }))
	testkit.Eventually(t, "the process is asked to stop", func() bool { return ctx.Err() != nil })
	if err := p.stop(); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}
