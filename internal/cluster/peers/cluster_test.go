package peers

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/uuid"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/node"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store/local"
	"github.com/a2a-sidecar/a2a-sidecar/internal/task"
	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

// These tests are about DNS, which the suites in test/replicas cannot steer. As in a
// headless Service, the replicas share one name and one port, and differ in address.

type silentAgent struct{ adapter.Adapter }

func (silentAgent) Check(context.Context, *adapter.Turn) error { return nil }

func (silentAgent) Run(context.Context, *adapter.Turn, func(adapter.Event)) (adapter.Answer, error) {
	return adapter.Answer{}, nil
}

// resolver is one replica's view of DNS.
type resolver struct {
	mu    sync.Mutex
	hosts []string
	err   error
}

func (d *resolver) set(err error, hosts ...string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hosts, d.err = hosts, err
}

func (d *resolver) lookupHost(context.Context, string) ([]string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.hosts, d.err
}

const first, second, third = "127.0.0.1", "127.0.0.2", "127.0.0.3"

const maxBytesInFlight = 256 << 10

type service struct {
	*testing.T
	port string
}

func newService(t *testing.T) service {
	t.Parallel()
	_, port, _ := net.SplitHostPort(harness.FreeAddress(t))
	return service{t, port}
}

func (s service) listen(host string) net.Listener {
	listener, err := new(net.ListenConfig).Listen(s.Context(), "tcp", net.JoinHostPort(host, s.port))
	if err != nil {
		s.Skipf("this system has only one loopback address: %v", err)
	}
	s.Cleanup(func() { _ = listener.Close() })
	return listener
}

type replica struct {
	*Router
	t      *testing.T
	server *http.Server
}

func (s service) start(host string, dns *resolver) replica {
	stored := local.Memory(1 << 20)
	engine := task.New(task.Options{
		Node: node.New(), Adapter: silentAgent{}, Store: stored, TaskMode: true, HasPeers: true,
		Timeout: time.Minute, Retention: time.Hour, PausedRetention: time.Hour, Dedupe: time.Hour, MaxTurns: 10, MaxTurnBytes: maxBytesInFlight,
	})
	router, err := New(engine, Options{
		Peers: []string{"peers.test:" + s.port}, LookupHost: dns.lookupHost, Secret: "a secret for the tests alone",
		Port: "8420", AgentReady: func() bool { return true }, Local: stored,
	})
	if err != nil {
		s.Fatal(err)
	}
	r, listener := replica{router, s.T, router.Server()}, s.listen(host)
	go func() { _ = r.server.ServeTLS(listener, "", "") }()
	r.Start()
	s.Cleanup(r.crash)
	return r
}

func (r replica) crash() {
	_ = r.server.Close()
	r.Close()
	r.engine.Close()
}

func (r replica) leave() {
	r.engine.Shutdown(r.t.Context())
	r.Leave(r.t.Context())
	r.crash()
}

func (r replica) send(contextID string) (*a2a.Task, error) {
	result, err := r.SendMessage(r.t.Context(), &a2a.SendMessageRequest{Message: harness.Message("hi", harness.In(contextID))})
	sent, _ := result.(*a2a.Task)
	return sent, err
}

func (r replica) get(id a2a.TaskID) error {
	_, err := r.GetTask(r.t.Context(), &a2a.GetTaskRequest{ID: id})
	return err
}

// ownTask starts conversations until one lands on this replica.
func (r replica) ownTask() (own *a2a.Task) {
	harness.Eventually(r.t, "a conversation lands here", func() bool {
		own, _ = r.send(fmt.Sprint("chat-", uuid.New()))
		return r.joined.Load() && own != nil && node.Of(own.ID) == r.engine.Node
	})
	return own
}
