// Package listeners starts and stops a server's listeners together.
package listeners

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/internal/config"
)

// IdleTimeout is longer than balancers' own, so that they are the ones to close.
const IdleTimeout = 5 * time.Minute

// Group is not safe for concurrent use.
type Group struct {
	listeners []net.Listener
	running   []*http.Server
	serving   sync.WaitGroup
	failed    chan error
}

// NewGroup returns a group that must be closed.
func NewGroup() *Group { return &Group{failed: make(chan error, 1)} }

// Failed gets the error of the first server that stops by itself.
func (g *Group) Failed() <-chan error { return g.failed }

// Add has the group close a listener that was opened elsewhere.
func (g *Group) Add(listener net.Listener) { g.listeners = append(g.listeners, listener) }

// Listen names the setting in its error.
func (g *Group) Listen(variable string, address config.HostPort) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", string(address))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", variable, err)
	}
	g.Add(listener)
	return listener, nil
}

// Serve runs the server in the background, with TLS if it has a TLSConfig.
func (g *Group) Serve(listener net.Listener, server *http.Server) {
	g.running = append(g.running, server)
	g.serving.Go(func() {
		var err error
		if server.TLSConfig != nil {
			err = server.ServeTLS(listener, "", "")
		} else {
			err = server.Serve(listener)
		}
		if !errors.Is(err, http.ErrServerClosed) {
			select {
			case g.failed <- err:
			default:
			}
		}
	})
}

// ShutDown stops listening, and waits for requests in flight until the deadline.
func (g *Group) ShutDown(deadline time.Time) {
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	var stopping sync.WaitGroup
	for _, server := range g.running {
		stopping.Go(func() { _ = server.Shutdown(ctx) }) // What is left is cut off by Close.
	}
	stopping.Wait()
}

// Close cuts off every connection.
func (g *Group) Close() {
	for _, server := range g.running {
		_ = server.Close()
	}
	for _, listener := range g.listeners {
		_ = listener.Close()
	}
	g.serving.Wait()
}
