package affinity

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store/local"
	"github.com/a2a-sidecar/a2a-sidecar/internal/task"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

// parcelTimeout is for a peer that is starved. The link's pings find a dead one sooner.
const parcelTimeout = 30 * time.Second

// Leave gives everything in a local store to a peer. The engine must have shut down.
// Patience limits only the search for that peer: a handover that makes progress goes on.
func (r *Router) Leave(patience context.Context) {
	ctx := context.WithoutCancel(patience)
	for r.Local != nil {
		err := r.handOver(ctx, r.refresh(), r.Local.NextParcel)
		if err == nil {
			break
		}
		if !r.awaitHeir(patience) {
			slog.Warn("tasks stay in this replica's store", "reason", err)
			return
		}
	}
	r.emptied.Store(true)
	r.announce(ctx)
}

// awaitHeir waits a moment if another try is worth it. A new replica finds the old ones
// before their DNS caches show it, so one that keeps asking for our status is on its way.
func (r *Router) awaitHeir(ctx context.Context) bool {
	if visited := r.visited.Load(); visited == nil || time.Since(*visited) > 2*refreshInterval {
		return false
	}
	select {
	case <-time.After(refreshInterval / 4):
		return true
	case <-ctx.Done():
		return false
	}
}

// handOverConversation spares a caller the wait for the rest of a drain.
func (r *Router) handOverConversation(ctx context.Context, request *a2a.SendMessageRequest) {
	if r.Local == nil {
		return
	}
	ctx = context.WithoutCancel(ctx) // A caller's hanging up must not leave two copies.
	err := r.handOver(ctx, r.current(), func() (parcel local.Parcel, err error) {
		parcel.Tasks, parcel.Notes, err = r.engine.Belongings(ctx, request)
		return parcel, err
	})
	if err != nil {
		slog.Debug("a conversation stays on this draining replica", "reason", err)
	}
}

// handOver moves parcels until none is left, to the first heir that takes them.
func (r *Router) handOver(ctx context.Context, seen *view, next func() (local.Parcel, error)) error {
	heirs := r.heirs(seen)
	for {
		done, err := r.moveParcel(ctx, heirs, next)
		if done || err != nil && len(heirs) <= 1 {
			return err
		} else if err != nil {
			slog.Warn("a peer did not take over; trying the next", "node", heirs[0].Node, "error", err)
			heirs = heirs[1:]
		}
	}
}

func (r *Router) moveParcel(ctx context.Context, heirs []peer, next func() (local.Parcel, error)) (done bool, err error) {
	r.handingOver.Lock()
	defer r.handingOver.Unlock()
	parcel, err := next()
	switch {
	case err != nil || parcel.Empty():
		return true, err
	case len(heirs) == 0:
		return true, errors.New("no peer can take them")
	default:
		return false, r.send(ctx, heirs[0], parcel)
	}
}

// send deletes a parcel only once the heir has stored it.
func (r *Router) send(ctx context.Context, heir peer, parcel local.Parcel) error {
	ctx, cancel := context.WithTimeout(ctx, parcelTimeout)
	defer cancel()
	if _, err := only(exchange[struct{}](ctx, r.client, heir.address, "/adopt", parcel)); err != nil {
		return err
	}
	telemetry.HandedOver.Add(float64(len(parcel.Tasks)))
	slog.Info("handed over", "tasks", len(parcel.Tasks), "node", heir.Node)
	return r.Local.Forget(parcel)
}

// heirs orders the peers that could take over: ready ones first, and always the same
// one first, so that a conversation's tasks and notes end up together.
func (r *Router) heirs(seen *view) []peer {
	heirs := slices.DeleteFunc(slices.Clone(seen.others), func(p peer) bool { return p.failure != nil || p.Fitness == draining })
	slices.SortFunc(heirs, func(a, b peer) int { return preference(r.engine.Node, a.Node, a.Fitness, b.Node, b.Fitness) })
	return heirs
}

func (r *Router) adopt(_ context.Context, parcel local.Parcel) (struct{}, error) {
	if r.Local == nil {
		return struct{}{}, errors.New("a peer with a local store is handing over to one with PostgreSQL")
	}
	// The first look keeps two replicas that hand over to each other from waiting on each other.
	if !r.engine.Draining() {
		r.handingOver.RLock()
		defer r.handingOver.RUnlock()
		if !r.engine.Draining() {
			return struct{}{}, r.Local.Adopt(parcel)
		}
	}
	return struct{}{}, task.ErrDraining
}
