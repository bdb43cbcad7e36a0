// Package admin serves what the platform asks of a sidecar: probes, metrics and drains.
package admin

import (
	"crypto/subtle"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/a2a-sidecar/a2a-sidecar/internal/config"
	"github.com/a2a-sidecar/a2a-sidecar/internal/edge/pages"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine"
	"github.com/a2a-sidecar/a2a-sidecar/internal/listeners"
	"github.com/a2a-sidecar/a2a-sidecar/internal/monitor"
)

// drainSlack is added to a turn's limit to give the longest drain that no restart follows.
const drainSlack = 2 * time.Minute

// Admin is the listener at A2A_ADMIN_LISTEN.
type Admin struct {
	Config  *config.Config
	Engine  *engine.Engine
	Monitor *monitor.Monitor
	Log     *slog.Logger
	Metrics prometheus.Gatherer
}

// HTTP returns the listener's server.
func (a Admin) HTTP() *http.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /livez", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", a.readyz)
	mux.Handle("GET /metrics", promhttp.HandlerFor(a.Metrics, promhttp.HandlerOpts{DisableCompression: true}))
	mux.HandleFunc("GET /drain", a.drain) // The kubelet's hooks can only GET.
	mux.HandleFunc("POST /drain", a.drain)
	return &http.Server{
		Handler: mux, ReadHeaderTimeout: a.Config.ClientTimeout.Duration(), IdleTimeout: listeners.IdleTimeout,
		ErrorLog: slog.NewLogLogger(a.Log.Handler(), slog.LevelWarn),
	}
}

// readyz leaves out the store and the peers: an unready pod takes the agent out of service too.
func (a Admin) readyz(w http.ResponseWriter, _ *http.Request) {
	if a.Engine.Draining() {
		http.Error(w, "not ready: draining", http.StatusServiceUnavailable)
	} else if problem := a.Monitor.WhyNotReady(); problem != nil {
		http.Error(w, fmt.Sprintf("not ready: the agent at %s: %v", a.Config.AgentURL, problem), http.StatusServiceUnavailable)
	} else {
		fmt.Fprintln(w, "ready")
	}
}

// drain stops new turns, and answers when the running ones have ended. A preStop hook
// also fires when only the agent restarts, so the drain ends when the agent comes back.
func (a Admin) drain(w http.ResponseWriter, r *http.Request) {
	if !a.mayDrain(r) {
		http.Error(w, "send Authorization: Bearer with the value of A2A_DRAIN_TOKEN", http.StatusForbidden)
		return
	}
	a.Log.Info("draining")
	a.Engine.SetDraining(true)
	_ = a.Engine.AwaitIdle(r.Context()) // If the caller gives up, the agent is about to be stopped anyway.
	a.Monitor.AwaitReturn(a.Config.TaskTimeout.Duration()+drainSlack, func() {
		a.Log.Info("the drain has ended; taking turns again")
		a.Engine.SetDraining(false)
	})
	fmt.Fprintln(w, "drained")
}

func (a Admin) mayDrain(r *http.Request) bool {
	if a.Config.DrainToken != "" {
		return subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+a.Config.DrainToken)) == 1
	}
	return a.Config.AdminListen.Loopback() && !pages.MayBeFrom(r)
}
