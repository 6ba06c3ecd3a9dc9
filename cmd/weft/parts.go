package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/terraweft/weft/dispatcher"
	"github.com/terraweft/weft/internal/natsconn"
	"github.com/terraweft/weft/protocol"
	"github.com/terraweft/weft/worker"
)

func (p *process) addDispatcher(ctx context.Context) error {
	s := p.settings
	conn, err := p.connect(ctx, natsconn.Client{Name: "weft dispatcher"})
	if err != nil {
		return err
	}
	store, err := p.openStore(ctx)
	if err != nil {
		return err
	}
	d, err := dispatcher.New(ctx, dispatcher.Config{
		Name: dispatcherName(s.DataDir), URL: s.URL, Replicas: s.Replicas, Allowlist: s.Allowlist,
		GitLab:     dispatcher.GitLab{URL: s.GitLab.URL, User: s.GitLab.User, Token: s.GitLab.Token, WebhookSecret: s.GitLab.WebhookSecret},
		StatusName: s.StatusName, ExecutableName: s.ExecutableName, Strategy: s.Strategy,
		AllowForks: s.AllowForks, AllowDrafts: s.AllowDrafts, DisableAutoplan: s.DisableAutoplan,
	}, conn, store, p.log.With("part", "dispatcher"))
	if err != nil {
		return err
	}
	d.Routes(p.mux)
	p.dispatcher = d
	return nil
}

// dispatcherName is unique among running dispatchers, since only one process can use a data folder.
func dispatcherName(dataDir string) string {
	host, _ := os.Hostname() // without it, two dispatchers may cost each other one term
	return host + ":" + dataDir
}

func (p *process) addWorker(ctx context.Context) error {
	s := p.settings
	caller := protocol.Caller{Pool: s.Pool, Worker: s.WorkerName}
	conn, err := p.connect(ctx, natsconn.Client{Name: "weft worker " + string(s.WorkerName), InboxPrefix: caller.InboxPrefix()})
	if err != nil {
		return err
	}
	w, err := worker.New(ctx, worker.Config{
		Name: s.WorkerName, Pool: s.Pool, Slots: s.Slots,
		DataDir: filepath.Join(s.DataDir, workerDir), WorkRoot: s.WorkRoot,
		GitUser: s.GitUser, GitToken: s.GitToken, ProviderMirror: s.ProviderMirror,
		TFDownload: s.TFDownload, TFDownloadURL: s.TFDownloadURL, DefaultTFVersion: s.DefaultTFVersion,
	}, conn, p.log.With("part", "worker"))
	if err != nil {
		return err
	}
	p.worker = w
	return nil
}
