package proxy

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

// servers starts and stops the process's listeners together.
type servers struct {
	listeners []net.Listener
	running   []*http.Server
	serving   sync.WaitGroup
	// failed gets the error of the first server that stops by itself.
	failed chan error
}

func newServers() *servers { return &servers{failed: make(chan error, 1)} }

func (s *servers) listen(variable string, address config.HostPort) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", string(address))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", variable, err)
	}
	s.listeners = append(s.listeners, listener)
	return listener, nil
}

func (s *servers) serve(listener net.Listener, server *http.Server) {
	s.running = append(s.running, server)
	s.serving.Go(func() {
		var err error
		if server.TLSConfig != nil {
			err = server.ServeTLS(listener, "", "")
		} else {
			err = server.Serve(listener)
		}
		if !errors.Is(err, http.ErrServerClosed) {
			select {
			case s.failed <- err:
			default:
			}
		}
	})
}

// shutDown stops listening, and waits for requests in flight until the deadline.
func (s *servers) shutDown(deadline time.Time) {
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	var stopping sync.WaitGroup
	for _, server := range s.running {
		stopping.Go(func() { _ = server.Shutdown(ctx) }) // What is left is cut off by close.
	}
	stopping.Wait()
}

func (s *servers) close() {
	for _, server := range s.running {
		_ = server.Close()
	}
	for _, listener := range s.listeners {
		_ = listener.Close()
	}
	s.serving.Wait()
}
