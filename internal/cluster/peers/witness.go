package peers

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2"

	"github.com/a2a-sidecar/a2a-sidecar/internal/cluster/link"
	"github.com/a2a-sidecar/a2a-sidecar/internal/cluster/mesh"
)

const (
	maxPlacements = 16384

	witnessQuestion link.Question[mesh.Placement, struct{}] = "/witness"
)

// witness remembers where recent conversations and messages went. Should their holder
// crash, that keeps them from passing for new.
type witness struct {
	mesh       *mesh.Mesh
	placements *lru.Cache[string, mesh.Placement]
}

func newWitness(m *mesh.Mesh) *witness {
	w := &witness{mesh: m}
	w.placements, _ = lru.New[string, mesh.Placement](maxPlacements)
	witnessQuestion.Answer(m.Server, func(_ context.Context, made mesh.Placement) (struct{}, error) {
		w.placements.Add(made.Key, made)
		return struct{}{}, nil
	})
	return w
}

func (w *witness) lastPlacement(key string) mesh.Placement {
	placed, _ := w.placements.Get(key)
	return placed
}

// record sees to it that a replica other than the holder knows of a placement.
func (w *witness) record(ctx context.Context, made mesh.Placement, claims mesh.Claims) {
	w.placements.Add(made.Key, made)
	peers := slices.DeleteFunc(slices.Clone(claims.Others()), func(c mesh.Claim) bool { return c.Err != nil || c.Readiness == mesh.Draining })
	if made.Node != w.mesh.Node || len(peers) == 0 {
		return
	}
	var lastElsewhere time.Time
	if former := peers.Holder(); former != nil {
		lastElsewhere = former.LastTurn
	}
	if slices.Contains(placedSince(lastElsewhere, peers), made.Node) {
		return
	}
	chosen := slices.MinFunc(peers, func(a, b mesh.Claim) int { return mesh.Rank(made.Key, a.Candidate, b.Candidate) })
	_, _ = witnessQuestion.Ask(ctx, w.mesh.Client, chosen.From.Address, link.ProbeTimeout, made) // The next turn tries again.
}

// placedSince returns the nodes that replicas have seen a subject go to after a time.
func placedSince(since time.Time, claims mesh.Claims) (nodes []string) {
	for _, c := range claims {
		if c.Placed.At.After(since) {
			nodes = append(nodes, c.Placed.Node)
		}
	}
	return nodes
}
