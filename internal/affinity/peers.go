package affinity

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/internal/node"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

const (
	refreshInterval = time.Second
	probeTimeout    = 2 * time.Second
)

// status is what a replica says about itself.
type status struct {
	Node string `json:"node"`
	// Instance differs for each process, and so lets a replica find itself in discovery.
	Instance string `json:"instance"`
	// Port is that of the replica's A2A listener.
	Port string `json:"port"`
	// Holds lists the node ids that the replica answers for: its own, and those whose
	// tasks it has adopted. It is empty once the replica has handed everything over.
	Holds     []string `json:"holds"`
	Knows     []string `json:"knows"`
	Accepting bool     `json:"accepting"`
	Draining  bool     `json:"draining"`
}

// peer is an address in discovery. Its status is the last that it gave, if it ever did.
type peer struct {
	status
	address string
	// failure is why the last probe failed.
	failure error
}

func (p peer) holds(nodes ...string) bool {
	return slices.ContainsFunc(nodes, func(id string) bool { return slices.Contains(p.Holds, id) })
}

// stalled peers are not waited for again until a probe finds them well.
func (p peer) stalled() bool { return timedOut(p.failure) }

func timedOut(err error) bool {
	timeout, ok := errors.AsType[net.Error](err)
	return ok && timeout.Timeout()
}

// view is one look at discovery. It is never changed.
type view struct {
	began    time.Time
	resolved map[string][]string
	others   []peer
	self     *peer
}

func (r *Router) watchPeers() {
	for wasAccepting, hasAnnounced := false, false; ; {
		if accepting := r.accepting(); accepting != wasAccepting || !hasAnnounced {
			wasAccepting, hasAnnounced = accepting, true
			r.announce(r.alive)
		}
		r.refresh()
		select {
		case <-time.After(refreshInterval):
		case <-r.alive.Done():
			return
		}
	}
}

// announce has the other replicas look at discovery now, rather than within a second.
func (r *Router) announce(ctx context.Context) {
	each(r.current().others, func(p peer) error {
		if p.failure != nil {
			return nil
		}
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		_, err := only(exchange[status](ctx, r.client, p.address, "/refresh", struct{}{}))
		return err
	})
}

// current waits for the first look at discovery, and for no later one.
func (r *Router) current() *view {
	if seen := r.view.Load(); seen != nil {
		return seen
	}
	return r.refresh()
}

// refresh returns a view that is no older than the call.
func (r *Router) refresh() *view {
	asked := time.Now()
	r.refreshing.Lock()
	defer r.refreshing.Unlock()
	old := r.view.Load()
	if old == nil {
		old = &view{}
	} else if old.began.After(asked) {
		return old
	}

	next := &view{began: time.Now(), resolved: r.resolve(old.resolved)}
	var addresses []string
	for _, found := range next.resolved {
		addresses = append(addresses, found...)
	}
	slices.Sort(addresses)
	for _, p := range each(slices.Compact(addresses), func(address string) peer { return r.probe(address, old) }) {
		sameProcess := func(other peer) bool { return p.Instance != "" && other.Instance == p.Instance }
		if p.Instance == r.instance {
			next.self = &p
		} else if !slices.ContainsFunc(next.others, sameProcess) {
			next.others = append(next.others, p)
		}
	}
	r.view.Store(next)
	r.takeStock(next)
	return next
}

// resolve keeps a name's last addresses while DNS fails: an outage is not a departure.
func (r *Router) resolve(last map[string][]string) map[string][]string {
	resolved := map[string][]string{}
	for _, entry := range r.Peers {
		host, port, _ := net.SplitHostPort(entry)
		ctx, cancel := context.WithTimeout(r.alive, probeTimeout)
		hosts, err := r.LookupHost(ctx, host)
		cancel()
		if dns, ok := errors.AsType[*net.DNSError](err); err != nil && (!ok || !dns.IsNotFound) {
			resolved[entry] = last[entry]
		}
		for _, found := range hosts {
			resolved[entry] = append(resolved[entry], net.JoinHostPort(found, port))
		}
	}
	return resolved
}

func (r *Router) probe(address string, old *view) peer {
	p := peer{address: address}
	if place := slices.IndexFunc(old.others, func(known peer) bool { return known.address == address }); place >= 0 {
		p = old.others[place]
	}
	limit := probeTimeout
	if p.stalled() {
		limit /= 4 // Calls that miss wait for a refresh, so one dead peer must not make it slow.
	}
	ctx, cancel := context.WithTimeout(r.alive, limit)
	defer cancel()
	found, err := only(exchange[status](ctx, r.client, address, "/status", struct{}{}))
	switch {
	case err != nil && r.alive.Err() == nil && (p.failure == nil || neverLeft(p.failure) != neverLeft(err)):
		slog.Warn("a peer is out of reach", "address", address, "node", p.Node, "error", err)
	case err == nil && found.Instance != p.Instance && found.Instance != r.instance && found.Node == r.engine.Node:
		slog.Error("a peer has this replica's node id; give each its own A2A_NODE_ID and store file", "address", address, "node", found.Node)
	}
	if p.failure = err; err == nil {
		p.status = found
	}
	return p
}

// takeStock lets this replica take conversations once all the others can find them here.
func (r *Router) takeStock(seen *view) {
	reachable, known := 0, seen.self != nil || len(seen.others) > 0
	for _, p := range seen.others {
		if p.failure == nil {
			reachable++
			known = known && slices.Contains(p.Knows, r.engine.Node)
		}
	}
	if known {
		r.joined.Store(true)
	}
	telemetry.Peers.WithLabelValues("reachable").Set(float64(reachable))
	telemetry.Peers.WithLabelValues("unreachable").Set(float64(len(seen.others) - reachable))
}

func (r *Router) accepting() bool { return r.joined.Load() && r.AgentReady() && !r.engine.Draining() }

func (r *Router) status() (status, error) {
	own := status{Node: r.engine.Node, Instance: r.instance, Port: r.Port, Accepting: r.accepting(), Draining: r.engine.Draining()}
	if seen := r.view.Load(); seen != nil {
		for _, p := range seen.others {
			own.Knows = append(own.Knows, p.Node)
		}
	}
	var err error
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

// each runs do on all items at once.
func each[Item, Result any](items []Item, do func(Item) Result) []Result {
	results := make([]Result, len(items))
	var running sync.WaitGroup
	for i, item := range items {
		running.Go(func() { results[i] = do(item) })
	}
	running.Wait()
	return results
}
