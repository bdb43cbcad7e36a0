package peers

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/internal/cluster/link"
	"github.com/a2a-sidecar/a2a-sidecar/internal/cluster/mesh"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store/local"
)

const (
	// parcelTimeout is for a peer that is starved. The link's pings find a dead one sooner.
	parcelTimeout = 30 * time.Second

	adoptQuestion link.Question[local.Parcel, struct{}] = "/adopt"
)

// handover moves what a draining replica holds to a successor, and takes in what others move here.
type handover struct {
	mesh  *mesh.Mesh
	store *local.Store
	// moving is held while a parcel is on its way out, and read-held by whatever changes
	// tasks without a turn: such a change would be left behind.
	moving sync.RWMutex
}

func newHandover(m *mesh.Mesh, own *local.Store) *handover {
	h := &handover{mesh: m, store: own}
	adoptQuestion.Answer(m.Server, h.adopt)
	return h
}

// leave moves the whole store. Patience limits only the search for a successor: a
// handover that makes progress goes on.
func (h *handover) leave(patience context.Context) {
	ctx, roster := context.WithoutCancel(patience), h.mesh.Roster
	for {
		err := h.move(ctx, roster.Refresh(), h.store.NextParcel)
		if err == nil {
			roster.Leave(ctx)
			return
		}
		if patience.Err() != nil || !roster.IsBeingAsked() {
			h.mesh.Log.Warn("tasks stay in this replica's store", "reason", err)
			return
		}
		time.Sleep(mesh.RefreshInterval / 4)
	}
}

// move sends parcels until none is left, to the first successor that takes them.
func (h *handover) move(ctx context.Context, seen *mesh.View, next func() (local.Parcel, error)) error {
	successors := h.successors(seen)
	for {
		done, err := h.moveParcel(ctx, successors, next)
		if done || err != nil && len(successors) <= 1 {
			return err
		}
		if err != nil {
			h.mesh.Log.Warn("a peer did not take over; trying the next", "node", successors[0].Node, "error", err)
			successors = successors[1:]
		}
	}
}

// moveParcel deletes a parcel only once the successor has stored it.
func (h *handover) moveParcel(ctx context.Context, successors []mesh.Peer, next func() (local.Parcel, error)) (done bool, err error) {
	h.moving.Lock()
	defer h.moving.Unlock()
	parcel, err := next()
	if err != nil || parcel.Empty() {
		return true, err
	}
	if len(successors) == 0 {
		return true, errors.New("no peer can take them")
	}
	if _, err := adoptQuestion.Ask(ctx, h.mesh.Client, successors[0].Address, parcelTimeout, parcel); err != nil {
		return false, err
	}
	h.mesh.Metrics.HandedOver.Add(float64(len(parcel.Tasks)))
	h.mesh.Log.Info("handed over", "tasks", len(parcel.Tasks), "node", successors[0].Node)
	return false, h.store.Forget(parcel)
}

// successors orders the peers that could take over: ready ones first, and always the same
// one first, so that a conversation's tasks and notes end up together.
func (h *handover) successors(seen *mesh.View) []mesh.Peer {
	able := slices.DeleteFunc(slices.Clone(seen.Others), func(p mesh.Peer) bool { return p.Failure != nil || p.Readiness == mesh.Draining })
	slices.SortFunc(able, func(a, b mesh.Peer) int { return mesh.Rank(h.mesh.Node, a.Candidate, b.Candidate) })
	return able
}

func (h *handover) adopt(_ context.Context, parcel local.Parcel) (struct{}, error) {
	// The first look keeps two replicas that hand over to each other from waiting on each other.
	if h.mesh.Engine.Draining() {
		return struct{}{}, engine.ErrDraining
	}
	h.moving.RLock()
	defer h.moving.RUnlock()
	if h.mesh.Engine.Draining() {
		return struct{}{}, engine.ErrDraining
	}
	return struct{}{}, h.store.Adopt(parcel)
}
