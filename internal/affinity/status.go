package affinity

import (
	"context"
	"net"
	"slices"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/internal/node"
)

// visitor is who asks for a status.
type visitor struct {
	Instance string  `json:"instance"`
	Fitness  fitness `json:"fitness"`
}

// status is what a replica says about itself.
type status struct {
	Node string `json:"node"`
	// Instance differs for each process, and so lets a replica find itself in discovery.
	Instance string `json:"instance"`
	// Port is that of the replica's A2A listener.
	Port    string  `json:"port"`
	Fitness fitness `json:"fitness"`
	// Holds lists the node ids that the replica answers for: its own, and those whose
	// tasks it has adopted. It is empty once the replica has handed everything over.
	Holds []string `json:"holds"`
	// Knows lists the instances in its view, and HeldAt what each address there holds.
	Knows  []string            `json:"knows"`
	HeldAt map[string][]string `json:"heldAt,omitempty"`
}

func (s status) holds(nodes ...string) bool {
	return slices.ContainsFunc(nodes, func(id string) bool { return slices.Contains(s.Holds, id) })
}

// hasLeft replicas are asked nothing more: DNS lists a Pod for a while after its address has gone dead.
func (s status) hasLeft() bool { return s.Instance != "" && len(s.Holds) == 0 }

func (r *Router) status(_ context.Context, asker visitor) (own status, err error) {
	if asker.Instance != r.instance && asker.Fitness != draining {
		r.visited.Store(new(time.Now()))
	}
	own = status{Node: r.engine.Node, Instance: r.instance, Port: r.Port, Fitness: r.fitness(), HeldAt: map[string][]string{}}
	if seen := r.view.Load(); seen != nil {
		for _, p := range seen.others {
			own.Knows = append(own.Knows, p.Instance)
			own.HeldAt[p.address] = p.Holds
		}
	}
	if r.Local != nil {
		own.Holds, err = r.Local.Prefixes(node.Length)
	}
	if !r.emptied.Load() {
		own.Holds = append(own.Holds, own.Node)
	}
	return own, err
}

// Endpoint returns the IP address and A2A port of the reachable replica that answers
// for a node id, or "" if discovery has none.
func (r *Router) Endpoint(nodeID string) string {
	seen := r.current()
	replicas := slices.Clone(seen.others)
	if seen.self != nil {
		replicas = append(replicas, *seen.self)
	}
	endpoint := ""
	for _, p := range replicas {
		if p.failure == nil && p.holds(nodeID) && (endpoint == "" || p.Node == nodeID) {
			host, _, _ := net.SplitHostPort(p.address)
			endpoint = net.JoinHostPort(host, p.Port)
		}
	}
	return endpoint
}
