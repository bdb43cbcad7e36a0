package affinity

import (
	"context"
	"slices"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/node"
	"github.com/a2a-sidecar/a2a-sidecar/internal/task"
)

var (
	errOwnerAway = call.Errorf(call.ErrUnavailable, "the replica that owns this is out of reach; try again shortly")
	errNoPeers   = call.Errorf(call.ErrUnavailable, "this replica has not found its peers yet (A2A_PEERS); try again shortly")
)

// claim is a replica's answer to "do you hold this?".
type claim struct {
	task.Holding
	Node    string  `json:"node"`
	Fitness fitness `json:"fitness"`
	// Placed is where the replica last saw the conversation or message go.
	Placed placement `json:"placed,omitzero"`

	// from is nil for this replica.
	from *peer
	err  error
}

// unsettled reports whether the replica may be handing over, or may just have done so.
func (c claim) unsettled() bool {
	if c.err != nil {
		return c.from != nil && c.from.failure == nil
	}
	return c.Fitness == draining
}

func (r *Router) claim(ctx context.Context, subject task.Subject) (claim, error) {
	holding, err := r.engine.Holds(ctx, subject)
	placed, _ := r.placed.Get(placementKey(subject))
	return claim{Holding: holding, Node: r.engine.Node, Fitness: r.fitness(), Placed: placed}, err
}

// ask returns this replica's claim and then, unless it has the task, those of the peers.
func (r *Router) ask(ctx context.Context, subject task.Subject, peers []peer) []claim {
	own, err := r.claim(ctx, subject)
	if own.err = err; own.Task {
		return []claim{own}
	}
	peers = slices.DeleteFunc(slices.Clone(peers), peer.hasLeft)
	return append([]claim{own}, each(peers, func(p peer) claim {
		if p.stalled() {
			return claim{from: &p, err: p.failure}
		}
		answer, err := inquire[claim](ctx, r.client, p.address, "/claim", subject)
		answer.from, answer.err = &p, err
		return answer
	})...)
}

// survey asks every replica. They answer at slightly different times, so what a
// draining one is handing over can slip between them, but not twice in a row.
func (r *Router) survey(ctx context.Context, subject task.Subject, seen *view) []claim {
	claims := r.ask(ctx, subject, seen.others)
	if holderAmong(claims) == nil && slices.ContainsFunc(claims, claim.unsettled) {
		claims = r.ask(ctx, subject, r.current().others)
	}
	return claims
}

// holderAmong prefers the task's holder, and then the one with the conversation's last turn.
func holderAmong(claims []claim) *claim {
	var best *claim
	for i, c := range claims {
		if c.Task {
			return &claims[i]
		}
		if !c.LastTurn.IsZero() && (best == nil || c.LastTurn.After(best.LastTurn)) {
			best = &claims[i]
		}
	}
	return best
}

// locateTask returns the task's holder. In a shared store, a task may have none; the
// result then is all the claims.
func (r *Router) locateTask(ctx context.Context, subject task.Subject) (*claim, []claim, error) {
	named := node.Of(subject.Task)
	if named == "" {
		return &claim{}, nil, nil // No replica made this id, and the engine says so.
	}
	seen := r.current()
	likely := slices.DeleteFunc(slices.Clone(seen.others), func(p peer) bool { return !p.holds(named, call.From(ctx).Hint) })
	if holder := holderAmong(r.ask(ctx, subject, likely)); holder != nil {
		return holder, nil, nil
	}
	if r.Local != nil {
		seen = r.refresh() // Before saying "not found", look for a replica that has only just appeared.
	}
	claims := r.survey(ctx, subject, seen)
	if holder := holderAmong(claims); holder != nil || r.Local == nil {
		return holder, claims, nil
	}
	if seen.blind {
		return nil, nil, errNoPeers
	}
	return &claims[0], nil, r.ownerAway(claims, named)
}

// ownerAway returns an error if a replica that did not answer is known to hold one of
// the nodes. With a shared store nothing is out of reach: anyone may take over.
func (r *Router) ownerAway(claims []claim, nodes ...string) error {
	if err := claims[0].err; err != nil || r.Local == nil {
		return err
	}
	if slices.ContainsFunc(claims[1:], func(c claim) bool { return c.err != nil && c.from.holds(nodes...) }) {
		return errOwnerAway
	}
	return nil
}
