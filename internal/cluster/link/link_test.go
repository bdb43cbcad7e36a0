package link

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/budget"
	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine/enginetest"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

const secret = "a secret for the tests alone"

func configFor(t *testing.T, secret string) *tls.Config {
	config, err := TLS(secret)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

// serve runs the link of an engine, and returns its address.
func serve(t *testing.T, options engine.Options, config *tls.Config) (*Server, string) {
	e := engine.New(options)
	t.Cleanup(func() { enginetest.Stop(e) })
	s := &Server{Telemetry: options.Telemetry, Admission: call.NewAdmission(100, options.Budget, options.Metrics), WriteLimit: time.Minute}
	s.Serve(e)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := s.HTTP(config)
	go func() { _ = server.ServeTLS(listener, "", "") }()
	t.Cleanup(func() { _ = server.Close() })
	return s, listener.Addr().String()
}

func TestBothEndsOfTheLinkMustHoldTheSecret(t *testing.T) {
	const question Question[int, int] = "/echo"
	member, stranger := configFor(t, secret), configFor(t, "another secret, just as long")
	server, address := serve(t, enginetest.Options(enginetest.Echo), member)
	question.Answer(server, func(_ context.Context, n int) (int, error) { return n, nil })
	for name, change := range map[string]func(*tls.Config){
		"the secret":           func(*tls.Config) {},
		"no certificate":       func(c *tls.Config) { c.Certificates = nil },
		"another certificate":  func(c *tls.Config) { c.Certificates = stranger.Certificates },
		"trust in another one": func(c *tls.Config) { c.RootCAs = stranger.RootCAs },
	} {
		config := member.Clone()
		change(config)
		_, err := question.Ask(t.Context(), NewClient(config), address, harness.Patience, 1)
		if (err == nil) != (name == "the secret") {
			t.Errorf("a client with %s got the error %v", name, err)
		}
	}
}

func TestLargeCallsFromPeersShareOneBound(t *testing.T) {
	const limit = 256 << 10
	options, config := enginetest.Options(enginetest.Echo), configFor(t, secret)
	options.Budget = budget.New(limit, options.Metrics)
	_, address := serve(t, options, config)
	report := telemetry.Discard()
	peer := enginetest.Client{T: t, Service: Remote{Telemetry: report, Client: NewClient(config), Address: address}, Budget: budget.New(64<<20, report.Metrics)}
	sized := func(size int) *a2a.Message { return enginetest.Message(strings.Repeat("x", size)) }

	options.Budget.Open("").Force(limit / 2) // As another peer's call would.
	if _, err := peer.TrySend(sized(limit * 3 / 4)); !errors.Is(err, call.ErrOverloaded) {
		t.Errorf("a call with no room gives %v", err)
	}
	for _, size := range []int{100, limit / 3, limit / 3} {
		peer.Send(sized(size))
		harness.Eventually(t, "the call gives its share back", func() bool { return enginetest.Read(options.Metrics.BytesInFlight) == limit/2 })
	}
}

// Each of a task's subscribers would cost the forwarding replica this much.
func TestLittleOfAnUnreadStreamCrossesTheLink(t *testing.T) {
	t.Parallel()
	config := configFor(t, secret)
	written := make(chan int)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(2 * time.Second))
		total := 0
		for n, err := 0, error(nil); err == nil; total += n {
			n, err = w.Write(make([]byte, 16<<10))
		}
		written <- total
	}))
	server.TLS, server.EnableHTTP2 = config, true
	server.StartTLS()
	defer server.Close()
	unread, err := NewClient(config).post(t.Context(), request{address: server.Listener.Addr().String(), body: struct{}{}})
	if err != nil {
		t.Fatal(err)
	}
	defer unread.Close()
	if total := <-written; total > 512<<10 {
		t.Errorf("%d bytes wait for the reader", total)
	}
}
