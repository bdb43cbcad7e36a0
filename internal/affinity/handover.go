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

const parcelTimeout = 10 * time.Second

// Leave gives everything in a local store to a peer. The engine must have shut down.
func (r *Router) Leave(ctx context.Context) {
	if r.Local != nil {
		if err := r.handOver(ctx, r.refresh(), r.Local.NextParcel); err != nil {
			slog.Warn("tasks stay in this replica's store", "reason", err)
			return
		}
	}
	r.emptied.Store(true)
	r.announce(ctx)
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

// handOver moves parcels until none is left. Each is deleted only once a peer has stored it.
func (r *Router) handOver(ctx context.Context, seen *view, next func() (local.Parcel, error)) error {
	heirs := r.heirs(seen)
	refusal := errors.New("no peer can take them")
	for {
		r.handingOver.Lock()
		parcel, err := next()
		if err == nil && !parcel.Empty() && len(heirs) > 0 {
			if err = r.send(ctx, heirs[0], parcel); err != nil {
				refusal, heirs, err = errors.Join(refusal, err), heirs[1:], nil
			}
		} else if err == nil && !parcel.Empty() {
			err = refusal
		}
		r.handingOver.Unlock()
		if err != nil || parcel.Empty() {
			return err
		}
	}
}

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
	heirs := slices.DeleteFunc(slices.Clone(seen.others), func(p peer) bool { return p.failure != nil || p.Draining })
	slices.SortFunc(heirs, func(a, b peer) int {
		if a.Accepting && !b.Accepting || a.Accepting == b.Accepting && outranks(r.engine.Node, a.Node, b.Node) {
			return -1
		}
		return 1
	})
	return heirs
}

func (r *Router) adopt(_ context.Context, parcel local.Parcel) (struct{}, error) {
	if r.Local == nil {
		return struct{}{}, errors.New("a peer with a local store is handing over to one with PostgreSQL")
	}
	// The first look keeps two replicas that hand over to each other from waiting on each other.
	if !r.engine.Draining() {
		r.handingOver.Lock()
		defer r.handingOver.Unlock()
		if !r.engine.Draining() {
			return struct{}{}, r.Local.Adopt(parcel)
		}
	}
	return struct{}{}, task.ErrDraining
}
