// Package replicas runs several sidecars as one agent, for the suites that test them together.
package replicas

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/uuid"

	"github.com/a2a-sidecar/a2a-sidecar/internal/node"
	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
	"github.com/a2a-sidecar/a2a-sidecar/test/scripted"
)

// The headers of a cluster's two callers.
var (
	Alice = harness.Header{"x-api-key": "alice-key"}
	Bob   = harness.Header{"x-api-key": "bob-key"}
)

// Replica is a sidecar, called as Alice, with an agent of its own.
type Replica struct {
	*harness.Sidecar
	Agent *harness.Agent
}

// Cluster is a fixed list of slots, which are its discovery. A slot may be empty.
type Cluster struct {
	// Slots holds the settings of each.
	Slots []harness.Env

	t       testing.TB
	mu      sync.Mutex
	current []*Replica
	started []*Replica
}

// New returns a cluster with empty slots. Env adds to the settings of all of them.
func New(t testing.TB, slots int, env harness.Env) *Cluster {
	t.Helper()
	c := &Cluster{t: t, current: make([]*Replica, slots)}
	peers := make([]string, slots)
	for i := range peers {
		peers[i] = harness.FreeAddress(t)
	}
	for _, peer := range peers {
		c.Slots = append(c.Slots, harness.With(harness.Env{
			"A2A_LISTEN": harness.FreeAddress(t), "A2A_ADMIN_LISTEN": harness.FreeAddress(t), "A2A_PEER_LISTEN": peer,
			"A2A_PEERS": strings.Join(peers, ","), "A2A_PEER_SECRET": "a secret for the tests alone",
			"A2A_AUTH_MODE": "api_key", "A2A_AUTH_API_KEYS": "alice=alice-key,bob=bob-key", "A2A_SHUTDOWN_SECONDS": "5",
		}, env))
	}
	return c
}

// Start returns a cluster whose slots are all filled.
func Start(t testing.TB, size int, env harness.Env) (*Cluster, []*Replica) {
	t.Helper()
	c := New(t, size, env)
	for slot := range size {
		c.Fill(slot)
	}
	return c, c.Running()
}

// Fill starts a new replica, with a new agent and unless told otherwise a new store, and
// waits until it takes conversations.
func (c *Cluster) Fill(slot int) *Replica {
	c.t.Helper()
	agent := harness.StartAgent(c.t, &scripted.Agent{})
	replica := &Replica{harness.Start(c.t, agent.URL, c.Slots[slot]), agent}
	replica.Header = Alice
	c.t.Cleanup(replica.Kill) // A graceful end would only hand everything round once more.
	if c.Slots[slot]["A2A_PEERS"] != "" {
		harness.Eventually(c.t, "the replica has joined", func() bool { return strings.Contains(replica.Output(), "joined the replicas") })
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current[slot], c.started = replica, append(c.started, replica)
	return replica
}

// Running returns the replicas that have not ended, in the order of their slots.
func (c *Cluster) Running() []*Replica {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.current), func(r *Replica) bool { return r == nil || r.Exited() })
}

// Calls returns the calls that each agent has had, including agents of replicas that have ended.
func (c *Cluster) Calls() map[*Replica][]scripted.Call {
	c.mu.Lock()
	defer c.mu.Unlock()
	calls := map[*Replica][]scripted.Call{}
	for _, replica := range c.started {
		calls[replica] = replica.Agent.Calls()
	}
	return calls
}

// Ran returns a replica for each time that its agent was sent the text.
func (c *Cluster) Ran(text string) (runners []*Replica) {
	for replica, calls := range c.Calls() {
		for _, call := range calls {
			if call.Text() == text {
				runners = append(runners, replica)
			}
		}
	}
	return runners
}

// Owns reports whether the replica made the task.
func (r *Replica) Owns(task *a2a.Task) bool { return node.Of(task.ID) == r.Node }

// Conversation starts conversations until one lands on this replica, and returns the
// option that puts a message in it. The context id is the caller's own, and names no node.
func (r *Replica) Conversation() (in func(*a2a.Message)) {
	r.T.Helper()
	harness.Eventually(r.T, "a conversation lands on the replica", func() bool {
		in = harness.In("chat-" + uuid.NewString())
		return r.Owns(r.Send("hello", in))
	})
	return in
}

// Forwarded counts the calls that the replicas have sent on to their peers.
func Forwarded(replicas []*Replica) (calls float64) {
	for _, replica := range replicas {
		calls += replica.Metric("a2a_forwarded_calls_total")
	}
	return calls
}
