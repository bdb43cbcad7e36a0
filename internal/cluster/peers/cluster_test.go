package peers

import (
	"context"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/uuid"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/cluster"
	"github.com/a2a-sidecar/a2a-sidecar/internal/cluster/mesh"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine/enginetest"
	"github.com/a2a-sidecar/a2a-sidecar/internal/node"
	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

// These tests are about DNS, which the suites in test/replicas cannot steer. As in a
// headless Service, the replicas share one name and one port, and differ in address.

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
	enginetest.Client
	cluster cluster.Cluster
	mesh    *mesh.Mesh
	server  *http.Server
}

func (s service) start(host string, dns *resolver) replica {
	options, stored := enginetest.Options(enginetest.Echo), enginetest.Store(1<<20)
	options.Store, options.NoteHolder = stored, true
	m, err := mesh.New(mesh.Options{
		Telemetry: options.Telemetry, Node: options.Node, Engine: engine.New(options),
		Peers: []string{"peers.test:" + s.port}, LookupHost: dns.lookupHost, Secret: "a secret for the tests alone",
		Port: "8420", AgentReady: func() bool { return true },
		Admission: call.NewAdmission(100, options.Budget, options.Metrics), WriteLimit: time.Minute,
	})
	if err != nil {
		s.Fatal(err)
	}
	r := replica{cluster: Join(m, stored, options.RetryWindow), mesh: m, server: m.HTTP()}
	r.Client = enginetest.Client{T: s.T, Service: r.cluster, Budget: options.Budget}
	listener := s.listen(host)
	go func() { _ = r.server.ServeTLS(listener, "", "") }()
	m.Start()
	s.Cleanup(r.crash)
	return r
}

func (r replica) crash() {
	_ = r.server.Close()
	r.cluster.Close()
	r.mesh.Engine.Close()
}

func (r replica) leave() {
	r.mesh.Engine.Shutdown(r.T.Context())
	r.cluster.Leave(r.T.Context())
	r.crash()
}

func (r replica) send(contextID string) (*a2a.Task, error) {
	return r.TrySend(enginetest.MessageIn(contextID, "hi"))
}

func (r replica) get(id a2a.TaskID) error {
	_, err := r.TryGet(id)
	return err
}

// ownTask starts conversations until one lands on this replica.
func (r replica) ownTask() (own *a2a.Task) {
	harness.Eventually(r.T, "a conversation lands here", func() bool {
		own, _ = r.send("chat-" + uuid.NewString())
		return r.mesh.Roster.Self().Readiness == mesh.Ready && own != nil && node.Of(own.ID) == r.mesh.Node
	})
	return own
}
