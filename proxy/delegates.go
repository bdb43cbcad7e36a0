package proxy

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/delegate"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

// withDelegates puts the agent under the rules of lineage and, if it has delegates, opens their doors.
func withDelegates(c *Config, servers *servers, agent adapter.Adapter, stored *openedStore) (adapter.Adapter, error) {
	// Two agents under one name would look like a cycle, and only the node id is sure to differ.
	lineage := delegate.Lineage{Name: cmp.Or(c.LineageName, fmt.Sprintf("%.60s@%s", cmp.Or(c.CardName, "agent"), stored.node)), MaxDepth: c.MaxDepth}
	if c.Delegates == "" {
		return lineage.Guard(agent), nil
	}
	delegates, err := delegate.Load(c.Delegates)
	if err != nil {
		return nil, fmt.Errorf("A2A_DELEGATES: %w", err)
	}
	listener, err := servers.listen("A2A_DELEGATE_LISTEN", c.DelegateListen)
	if err != nil {
		return nil, err
	}
	hub := delegate.NewHub(agent, delegate.Options{
		Delegates: delegates, Lineage: lineage, Store: stored.Store,
		MaxCalls: c.MaxDelegations, Timeout: c.TaskTimeout.Duration(), MaxBodyBytes: int64(c.MaxBodyBytes),
	})
	// The turns end before the listeners do. Calls that are left then cancel their children.
	open, closeDoors := context.WithCancel(context.Background())
	server := &http.Server{
		Handler: refusingPages(hub.Doors()), ReadHeaderTimeout: c.ClientTimeout.Duration(), IdleTimeout: idleTimeout,
		ErrorLog:    slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
		BaseContext: func(net.Listener) context.Context { return open },
	}
	server.RegisterOnShutdown(closeDoors)
	servers.serve(listener, server)
	slog.Info("delegates are reachable", "url", "http://"+listener.Addr().String(), "delegates", delegates.Names(), "lineage_name", lineage.Name)
	return lineage.Guard(hub), nil
}

// refusingPages keeps a browser on this machine from lending the credentials to a web page.
func refusingPages(doors http.Handler) http.Handler {
	pages := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if pages.Check(r) != nil || !isLocalHost(r.Host) {
			telemetry.Refusals.WithLabelValues("web_page").Inc()
			http.Error(w, "delegates are for the agent, at a loopback address, and not for web pages", http.StatusForbidden)
			return
		}
		doors.ServeHTTP(w, r)
	})
}
