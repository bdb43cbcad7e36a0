package affinity

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

const (
	refreshInterval = time.Second
	probeTimeout    = 2 * time.Second
)

// peer is an address in discovery. Its status is the last that it gave, if it ever did.
type peer struct {
	status
	address string
	// failure is why the last probe failed.
	failure error
}

// stalled peers are not waited for again until a probe finds them well.
func (p peer) stalled() bool { return timedOut(p.failure) }

func timedOut(err error) bool {
	timeout, ok := errors.AsType[net.Error](err)
	return ok && timeout.Timeout()
}

// view is one look at discovery. It is never changed.
type view struct {
	began time.Time
	// lookups has one element for each of the options' Peers.
	lookups []lookup
	// blind is true while DNS has never answered for some name, not even with "no such host".
	blind  bool
	others []peer
	self   *peer
}

// lookup is what an entry of discovery resolves to.
type lookup struct {
	addresses        []string
	answered, failed bool
}

func (r *Router) watchPeers() {
	for announced := fitness(-1); ; {
		if now := r.fitness(); now != announced {
			announced = now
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
	each(r.current().others, func(p peer) (err error) {
		if p.failure == nil && !p.hasLeft() {
			_, err = inquire[struct{}](ctx, r.client, p.address, "/refresh", struct{}{})
		}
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
		old = &view{lookups: make([]lookup, len(r.Peers))}
	} else if old.began.After(asked) || r.alive.Err() != nil {
		return old
	}

	next := &view{began: time.Now(), lookups: slices.Clone(old.lookups)}
	var resolving sync.WaitGroup
	for i, entry := range r.Peers {
		resolving.Go(func() { next.lookups[i] = r.resolve(entry, old.lookups[i]) })
	}
	resolving.Wait()
	var addresses []string
	for _, found := range next.lookups {
		addresses, next.blind = append(addresses, found.addresses...), next.blind || !found.answered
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
	learnOfStrangers(next.others)
	r.view.Store(next)
	r.takeStock(next)
	return next
}

// resolve keeps a name's last addresses while DNS fails: an outage is not a departure.
func (r *Router) resolve(entry string, last lookup) lookup {
	ctx, cancel := context.WithTimeout(r.alive, probeTimeout)
	defer cancel()
	host, port, _ := net.SplitHostPort(entry)
	hosts, err := r.LookupHost(ctx, host)
	if err != nil && !last.failed && r.alive.Err() == nil {
		slog.Warn("a name in A2A_PEERS does not resolve", "error", err)
	}
	if dns, ok := errors.AsType[*net.DNSError](err); err != nil && (!ok || !dns.IsNotFound) {
		return lookup{addresses: last.addresses, answered: last.answered, failed: true}
	}
	found := lookup{answered: true, failed: err != nil}
	for _, host := range hosts {
		found.addresses = append(found.addresses, net.JoinHostPort(host, port))
	}
	return found
}

func (r *Router) probe(address string, old *view) peer {
	p := peer{address: address}
	if place := slices.IndexFunc(old.others, func(known peer) bool { return known.address == address }); place >= 0 {
		p = old.others[place]
	} else if old.self != nil && old.self.address == address {
		p = *old.self
	}
	limit := probeTimeout
	if p.stalled() || p.hasLeft() {
		limit /= 4 // Calls that miss wait for a refresh, so one dead peer must not make it slow.
	}
	ctx, cancel := context.WithTimeout(r.alive, limit)
	defer cancel()
	found, err := only(exchange[status](ctx, r.client, address, "/status", visitor{r.instance, r.fitness()}))
	_, isStranger := errors.AsType[*tls.CertificateVerificationError](err)
	switch isNews := err != nil && r.alive.Err() == nil && (p.failure == nil || neverLeft(p.failure) != neverLeft(err)); {
	case isNews && isStranger:
		slog.Error("a peer has another A2A_PEER_SECRET, or is not a sidecar's peer listener", "address", address)
	case isNews && !p.hasLeft():
		slog.Warn("a peer is out of reach", "address", address, "node", p.Node, "error", err)
	case err == nil && found.Instance != p.Instance && found.Instance != r.instance && found.Node == r.engine.Node:
		slog.Error("a peer has this replica's node id; give each its own A2A_NODE_ID and store file", "address", address, "node", found.Node)
	}
	if p.failure = err; err == nil {
		p.status = found
	}
	return p
}

// learnOfStrangers fills in what a peer holds that went silent before this replica met it.
func learnOfStrangers(peers []peer) {
	for i, silent := range peers {
		for _, other := range peers {
			if held := other.HeldAt[silent.address]; silent.Instance == "" && other.failure == nil && len(held) > 0 {
				peers[i].Holds = held
			}
		}
	}
}

// takeStock lets this replica take conversations once all the others can find them here.
func (r *Router) takeStock(seen *view) {
	reachable, known := 0, true
	for _, p := range seen.others {
		if p.failure == nil {
			reachable++
			known = known && (p.hasLeft() || slices.Contains(p.Knows, r.instance))
		}
	}
	if known && (seen.self != nil || reachable > 0) && !r.joined.Swap(true) {
		slog.Info("joined the replicas", "peers", reachable)
	}
	telemetry.Peers.WithLabelValues("reachable").Set(float64(reachable))
	telemetry.Peers.WithLabelValues("unreachable").Set(float64(len(seen.others) - reachable))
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
