// Package proxy serves an adapter as a complete A2A agent.
//
// It is all of the a2a-sidecar command but the choice of adapter, so a Go program can
// serve its own with the same settings, listeners, tasks and replicas.
package proxy

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/spf13/pflag"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/affinity"
	"github.com/a2a-sidecar/a2a-sidecar/internal/config"
	"github.com/a2a-sidecar/a2a-sidecar/internal/console"
	"github.com/a2a-sidecar/a2a-sidecar/internal/push"
	"github.com/a2a-sidecar/a2a-sidecar/internal/task"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
	"github.com/a2a-sidecar/a2a-sidecar/internal/version"
)

const (
	// heirLimit is how long a replica that leaves waits for a peer to hand over to. It outlasts
	// cluster DNS, whose cache can hide a successor for 30 seconds.
	heirLimit = 35 * time.Second
	// lastWritesLimit is the least that connections get to take their final events.
	lastWritesLimit = 2 * time.Second
)

// Config holds the settings of docs/configuration.md. Get one from [LoadConfig].
type Config = config.Config

// LoadConfig reads the settings from flags, such as os.Args[1:], and from the environment.
func LoadConfig(args []string) (*Config, error) {
	return config.Load(pflag.NewFlagSet("a2a-sidecar", pflag.ContinueOnError), args, os.Getenv)
}

// Run serves the agent until the context ends, and then shuts down gracefully.
// It sets the process's default logger and tracer, as the settings say.
func Run(ctx context.Context, c *Config, agent adapter.Adapter) error {
	telemetry.SetUpLogs(c.LogLevel.Level, c.LogFormat)
	if names := config.Unknown(os.Environ()); len(names) > 0 {
		slog.Warn("these variables are not settings; see a2a-sidecar --help", "variables", names)
	}
	flushTraces, err := telemetry.SetUpTraces(ctx, version.String())
	if err != nil {
		return err
	}
	defer flushTraces()

	servers := newServers()
	defer servers.close()
	public, err := servers.listen("A2A_LISTEN", c.Listen)
	if err != nil {
		return err
	}
	admin, err := servers.listen("A2A_ADMIN_LISTEN", c.AdminListen)
	if err != nil {
		return err
	}
	_, port, _ := net.SplitHostPort(public.Addr().String())
	stored, err := openStore(c, port)
	if err != nil {
		return err
	}
	defer stored.Close()

	delegating, err := withDelegates(c, servers, agent, stored)
	if err != nil {
		return err
	}

	r := &replica{config: c, engine: newEngine(c, delegating, stored), monitor: startMonitor(agent)}
	defer r.close()
	handler, err := r.joinPeers(servers, stored, port)
	if err != nil {
		return err
	}
	if err := r.serveExtProc(servers); err != nil {
		return err
	}
	server, err := newEdgeServer(c, handler, r.monitor, stored.node)
	if err != nil {
		return err
	}
	servers.serve(public, server)
	servers.serve(admin, newAdminServer(c, r.engine, r.monitor))
	announce(c, public, admin, stored)

	select {
	case <-ctx.Done():
	case err = <-servers.failed:
	}
	servers.shutDown(r.shutDown())
	return err
}

// replica is what runs behind the listeners.
type replica struct {
	config  *Config
	engine  *task.Engine
	monitor *monitor
	router  *affinity.Router // Nil without peers.
}

func newEngine(c *Config, agent adapter.Adapter, stored *openedStore) *task.Engine {
	options := task.Options{
		Node: stored.node, Adapter: agent, Store: stored.Store, SharedStore: stored.local == nil, HasPeers: len(c.Peers) > 0,
		TaskMode: c.TaskMode, NativeDetails: c.NativeDetails,
		Timeout: c.TaskTimeout.Duration(), Dedupe: c.Dedupe.Duration(),
		Retention: c.Retention.Duration(), PausedRetention: c.PausedRetention.Duration(),
		MaxTurnBytes: int(c.MaxBytesInFlight),
		MaxTurns:     c.MaxTurns, MaxTurnsPerOwner: c.MaxTurnsPerOwner, MaxQueuedTurns: c.MaxQueuedTurns, MaxSubscribers: c.MaxSubscribers,
	}
	if c.TaskMode && len(c.PushHosts) > 0 {
		allowed, _ := push.ParseAllowed(c.PushHosts) // Loading the settings checked it.
		options.Push = push.NewSender(allowed)
	}
	return task.New(options)
}

// joinPeers returns what the edge should call: the router, or with no peers the engine.
func (r *replica) joinPeers(servers *servers, stored *openedStore, port string) (a2asrv.RequestHandler, error) {
	c := r.config
	if len(c.Peers) == 0 {
		return r.engine, nil
	}
	listener, err := servers.listen("A2A_PEER_LISTEN", c.PeerListen)
	if err != nil {
		return nil, err
	}
	r.router, err = affinity.New(r.engine, affinity.Options{
		Peers: c.Peers, LookupHost: net.DefaultResolver.LookupHost, Secret: c.PeerSecret,
		Port: port, AgentReady: r.monitor.ready, Local: stored.local,
	})
	if err != nil {
		return nil, err
	}
	servers.serve(listener, r.router.Server())
	r.router.Start()
	return r.router, nil
}

// shutDown ends the turns and hands over while the listeners still answer. It returns
// the time until which calls that were forwarded to peers may go on.
func (r *replica) shutDown() time.Time {
	slog.Info("shutting down", "limit_seconds", r.config.Shutdown)
	deadline := time.Now().Add(r.config.Shutdown.Duration())
	turns, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	r.monitor.close() // First, so that the agent's return cannot end this drain.
	r.engine.Shutdown(turns)
	if r.router != nil {
		handover, cancel := context.WithTimeout(context.Background(), heirLimit)
		defer cancel()
		r.router.Leave(handover)
	}
	r.close()
	if least := time.Now().Add(lastWritesLimit); r.router == nil || deadline.Before(least) {
		return least
	}
	return deadline
}

func (r *replica) close() {
	r.monitor.close()
	r.engine.Close()
	if r.router != nil {
		r.router.Close()
	}
}

// announce prints the URLs to try.
func announce(c *Config, public, admin net.Listener, stored *openedStore) {
	local := func(listener net.Listener) string {
		host, port, _ := net.SplitHostPort(listener.Addr().String())
		if net.ParseIP(host).IsUnspecified() {
			host = "127.0.0.1"
		}
		return net.JoinHostPort(host, port)
	}
	base := "http://" + local(public)
	if c.TLSCertFile != "" {
		base = "https://" + local(public)
	}
	base = cmp.Or(c.PublicURL.Base(), base)
	fields := []any{"a2a", base + "/a2a", "card", base + cardPath}
	if c.Console {
		fields = append(fields, "console", base+console.Path)
	}
	slog.Info("listening", append(fields,
		"readyz", "http://"+local(admin)+"/readyz", "agent", c.AgentURL, "adapter", c.Adapter, "auth", cmp.Or(c.Auth.Mode, "none"),
		"store", stored.name, "node", stored.node, "version", version.String())...)
}
