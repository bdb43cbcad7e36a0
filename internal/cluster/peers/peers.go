// Package peers is the topology of replicas that each have a store of their own. A task
// or a conversation lives on one of them, which hands it to another when it leaves.
package peers

import (
	"context"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/cluster"
	"github.com/a2a-sidecar/a2a-sidecar/internal/cluster/mesh"
	"github.com/a2a-sidecar/a2a-sidecar/internal/node"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store/local"
)

type topology struct {
	*mesh.Router
	mesh     *mesh.Mesh
	lister   lister
	handover *handover
}

// Join builds the topology on a mesh that has not started yet. The window is how long a message's receipt lasts.
func Join(m *mesh.Mesh, own *local.Store, retryWindow time.Duration) cluster.Cluster {
	m.Roster.StoredNodes = func() ([]string, error) { return own.Prefixes(node.Length) }
	l, h := newLocator(m, own, retryWindow), newHandover(m, own)
	return topology{
		Router: mesh.NewRouter(m, l, localService{m.Engine, h}),
		mesh:   m, lister: lister{mesh: m, survey: l.survey}, handover: h,
	}
}

func (t topology) List(ctx context.Context, caller call.Caller, request *a2a.ListTasksRequest) (call.Reply[*a2a.ListTasksResponse], error) {
	page, err := t.lister.list(ctx, caller, request)
	return call.Reply[*a2a.ListTasksResponse]{Value: page, Node: t.mesh.Node}, err
}

func (t topology) Leave(patience context.Context) { t.handover.leave(patience) }

func (t topology) Close() { t.mesh.Close() }
