package affinity

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"slices"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/node"
	"github.com/a2a-sidecar/a2a-sidecar/internal/task"
)

var errOwnerAway = call.Errorf(call.ErrUnavailable, "the replica that owns this is out of reach; try again shortly")

// claim is a replica's answer to "do you hold this?".
type claim struct {
	task.Holding
	Node      string `json:"node"`
	Accepting bool   `json:"accepting"`
	Draining  bool   `json:"draining"`

	// from is nil for this replica.
	from *peer
	err  error
}

func (r *Router) claim(ctx context.Context, subject task.Subject) (claim, error) {
	holding, err := r.engine.Holds(ctx, subject)
	return claim{Holding: holding, Node: r.engine.Node, Accepting: r.accepting(), Draining: r.engine.Draining()}, err
}

// ask returns this replica's claim, and then those of the peers.
func (r *Router) ask(ctx context.Context, subject task.Subject, peers []peer) []claim {
	own, err := r.claim(ctx, subject)
	if own.err = err; own.Task {
		return []claim{own}
	}
	return append([]claim{own}, each(peers, func(p peer) claim {
		if p.stalled() {
			return claim{from: &p, err: p.failure}
		}
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		answer, err := only(exchange[claim](ctx, r.client, p.address, "/claim", subject))
		answer.from, answer.err = &p, err
		return answer
	})...)
}

// survey asks every replica. Replicas are asked at slightly different times, so what a
// draining one is handing over can slip between them, but not twice in a row.
func (r *Router) survey(ctx context.Context, subject task.Subject, seen *view) []claim {
	claims := r.ask(ctx, subject, seen.others)
	mayHaveMoved := func(c claim) bool { return c.Draining || c.err != nil && c.from != nil && c.from.failure == nil }
	if holderAmong(claims) == nil && slices.ContainsFunc(claims, mayHaveMoved) {
		claims = r.ask(ctx, subject, seen.others)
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

// locateTask returns the task's holder. If there is none, it returns all the claims.
func (r *Router) locateTask(ctx context.Context, subject task.Subject) (*claim, []claim, error) {
	named := node.Of(subject.Task)
	if named == "" {
		return &claim{}, nil, nil // No replica made this id, and the engine says so.
	}
	likely := slices.DeleteFunc(slices.Clone(r.current().others), func(p peer) bool { return !p.holds(named, call.From(ctx).Hint) })
	if holder := holderAmong(r.ask(ctx, subject, likely)); holder != nil {
		return holder, nil, nil
	}
	claims := r.survey(ctx, subject, r.current())
	if holder := holderAmong(claims); holder != nil || r.Local == nil {
		return holder, claims, nil
	}
	// Before saying "not found", look for a replica that has only just appeared.
	claims = r.survey(ctx, subject, r.refresh())
	if holder := holderAmong(claims); holder != nil {
		return holder, nil, nil
	}
	return &claims[0], nil, r.ownerAway(claims, named)
}

// ownerAway returns an error if a replica that did not answer is known to hold one of
// the nodes. With a shared store nothing is out of reach: anyone may take over.
func (r *Router) ownerAway(claims []claim, nodes ...string) error {
	for _, c := range claims {
		if c.from == nil && c.err != nil {
			return c.err
		}
		if c.from != nil && c.err != nil && r.Local != nil && c.from.holds(nodes...) {
			return errOwnerAway
		}
	}
	return nil
}

// locateTurn returns the replica that should take a message.
func (r *Router) locateTurn(ctx context.Context, subject task.Subject, contextID string) (*claim, error) {
	if subject.Task != "" {
		holder, claims, err := r.locateTask(ctx, subject)
		if holder == nil {
			holder = place(claims, string(subject.Task))
		}
		return holder, err
	}

	claims := r.survey(ctx, subject, r.current())
	holder := holderAmong(claims)
	if holder == nil {
		lastSeen, _ := r.lastHolder.Get(subject.Session)
		named := []string{node.Of(contextID), lastSeen}
		if subject.Session != "" {
			named = append(named, call.From(ctx).Hint)
		}
		if err := r.ownerAway(claims, named...); err != nil {
			return nil, err
		}
		// A peer that was well a moment ago and is slow now may hold the conversation.
		if slices.ContainsFunc(claims[1:], func(c claim) bool { return c.from.failure == nil && timedOut(c.err) }) {
			return nil, errOwnerAway
		}
		holder = place(claims, cmp.Or(subject.Session, subject.Message))
	}
	if subject.Session != "" {
		r.lastHolder.Add(subject.Session, holder.Node)
	}
	return holder, nil
}

// place picks a ready replica by rendezvous hashing, so that replicas which get the same
// new conversation or message at once agree. Work with no key may as well stay here.
func place(claims []claim, key string) *claim {
	best := &claims[0]
	if key == "" && best.Accepting {
		return best
	}
	for i, c := range claims {
		if c.err == nil && c.Accepting && (!best.Accepting || outranks(key, c.Node, best.Node)) {
			best = &claims[i]
		}
	}
	return best
}

func outranks(key, candidate, incumbent string) bool {
	a, b := sha256.Sum256([]byte(key+candidate)), sha256.Sum256([]byte(key+incumbent))
	return bytes.Compare(a[:], b[:]) > 0
}
