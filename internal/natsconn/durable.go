package natsconn

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const (
	safeReplicas    = 3
	monitorWait     = 2 * time.Second
	maxMonitorBytes = 1 << 20
)

// Risk is a way in which NATS can lose writes that it has acknowledged.
type Risk struct {
	Setting string // the flag that it concerns
	Text    string
}

// Risks looks at a set-up. JetStream's API does not show whether writes are
// synced, so that is read from monitors, the servers' monitoring endpoints.
func Risks(ctx context.Context, conn *nats.Conn, replicas int, monitors []string) []Risk {
	var risks []Risk
	if replicas < safeReplicas {
		risks = append(risks, Risk{"--nats-replicas", fmt.Sprintf("is %d, so the failure of one NATS server can lose acknowledged writes or stop Weft; "+
			"use %d replicas, on a cluster", replicas, safeReplicas)})
	}
	for _, text := range syncRisks(ctx, conn, monitors) {
		risks = append(risks, Risk{"--nats-monitor-url", text})
	}
	return risks
}

func syncRisks(ctx context.Context, conn *nats.Conn, monitors []string) (risks []string) {
	const unchecked = "whether NATS syncs each write could not be checked"
	if len(monitors) == 0 {
		return []string{"is not set, so " + unchecked + "; without sync_interval: always, a power cut can lose acknowledged writes"}
	}
	seen, servers := map[string]bool{}, 1
	for _, monitor := range monitors {
		info, err := readMonitor(ctx, monitor)
		if err != nil {
			risks = append(risks, fmt.Sprintf("%s at %s: %v", unchecked, monitor, err))
			continue
		}
		if !info.Config.SyncAlways {
			risks = append(risks, fmt.Sprintf("the NATS server at %s syncs to disk only every %s, so a power cut can lose acknowledged writes; "+
				"set sync_interval: always in its jetstream block", monitor, info.Config.SyncInterval))
		}
		if seen[info.ID] = true; info.Meta != nil {
			servers = max(servers, info.Meta.Size)
		}
	}
	switch {
	case len(seen) == 0:
	case len(seen) < servers:
		risks = append(risks, fmt.Sprintf("reaches %d of %d NATS servers, so for the others %s", len(seen), servers, unchecked))
	case !seen[conn.ConnectedServerId()]:
		risks = append(risks, "does not reach the server that --nats-url does, so "+unchecked)
	}
	return risks
}

func readMonitor(ctx context.Context, monitor string) (info server.JSInfo, err error) {
	ctx, cancel := context.WithTimeout(ctx, monitorWait)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, monitor+server.JszPath, nil)
	if err != nil {
		return info, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return info, err
	}
	defer func() { _ = response.Body.Close() }()
	switch err := json.NewDecoder(io.LimitReader(response.Body, maxMonitorBytes)).Decode(&info); {
	case err != nil, info.ID == "":
		return info, fmt.Errorf("the answer (%s) is not that of a NATS monitoring port, which is usually 8222", response.Status)
	case info.Disabled:
		return info, errors.New("that server has JetStream off")
	}
	return info, nil
}
