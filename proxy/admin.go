package proxy

import (
	"crypto/subtle"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/internal/task"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

// drainSlack is added to a turn's limit to give the longest drain that no restart follows.
const drainSlack = 2 * time.Minute

type admin struct {
	config  *Config
	engine  *task.Engine
	monitor *monitor
}

func newAdminServer(c *Config, engine *task.Engine, monitor *monitor) *http.Server {
	a := admin{c, engine, monitor}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /livez", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", a.readyz)
	mux.Handle("GET /metrics", telemetry.MetricsHandler())
	mux.HandleFunc("GET /drain", a.drain) // The kubelet's hooks can only GET.
	mux.HandleFunc("POST /drain", a.drain)
	return &http.Server{Handler: mux, ReadHeaderTimeout: c.ClientTimeout.Duration(), IdleTimeout: idleTimeout}
}

// readyz leaves out the store and the peers: an unready pod takes the agent out of service too.
func (a admin) readyz(w http.ResponseWriter, _ *http.Request) {
	if a.engine.Draining() {
		http.Error(w, "not ready: draining", http.StatusServiceUnavailable)
	} else if problem := a.monitor.whyNotReady(); problem != nil {
		http.Error(w, fmt.Sprintf("not ready: the agent at %s: %v", a.config.AgentURL, problem), http.StatusServiceUnavailable)
	} else {
		fmt.Fprintln(w, "ready")
	}
}

// drain stops new turns, and answers when the running ones have ended. A preStop hook
// also fires when only the agent restarts, so the drain ends when the agent comes back.
func (a admin) drain(w http.ResponseWriter, r *http.Request) {
	if !a.mayDrain(r) {
		http.Error(w, "send Authorization: Bearer with the value of A2A_DRAIN_TOKEN", http.StatusForbidden)
		return
	}
	slog.Info("draining")
	a.engine.SetDraining(true)
	_ = a.engine.AwaitIdle(r.Context()) // If the caller gives up, the agent is about to be stopped anyway.
	a.monitor.awaitReturn(a.config.TaskTimeout.Duration()+drainSlack, func() {
		slog.Info("the drain has ended; taking turns again")
		a.engine.SetDraining(false)
	})
	fmt.Fprintln(w, "drained")
}

func (a admin) mayDrain(r *http.Request) bool {
	if a.config.DrainToken != "" {
		return subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+a.config.DrainToken)) == 1
	}
	fromPage := r.Header.Get("Sec-Fetch-Site") != "" || r.Header.Get("Origin") != "" || !isLocalHost(r.Host)
	return a.config.AdminListen.Loopback() && !fromPage
}
