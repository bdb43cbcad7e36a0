package affinity

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"slices"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/node"
	"github.com/a2a-sidecar/a2a-sidecar/internal/task"
)

// fitness is how suited a replica is to take on something new. The fittest get all of it.
type fitness int

const (
	draining fitness = iota
	agentAway
	// joining replicas are ready, but some peer would not find a conversation on them.
	joining
	accepting
)

func (r *Router) fitness() fitness {
	switch {
	case r.engine.Draining():
		return draining
	case !r.AgentReady():
		return agentAway
	case !r.joined.Load():
		return joining
	default:
		return accepting
	}
}

// placementKey is what two sends share if they must meet on one replica.
func placementKey(subject task.Subject) string { return cmp.Or(subject.Session, subject.Message) }

// locateTurn returns the replica that should take a message.
func (r *Router) locateTurn(ctx context.Context, subject task.Subject, contextID string) (*claim, error) {
	if subject.Task != "" {
		holder, claims, err := r.locateTask(ctx, subject)
		if holder == nil && err == nil {
			holder = place(claims, string(subject.Task))
		}
		return holder, err
	}

	key, seen := placementKey(subject), r.current()
	if key == "" && r.fitness() == accepting {
		return nil, nil // Nobody will ask for it but by the ids that it gets here.
	}
	claims := r.survey(ctx, subject, seen)
	holder := holderAmong(claims)
	if holder == nil {
		if seen.blind && subject.Session != "" {
			return nil, errNoPeers
		}
		if err := r.checkIsNew(ctx, claims, contextID); err != nil {
			return nil, err
		}
		holder = place(claims, key)
	} else if !holder.Task {
		// The conversation may have moved on from there, to a replica that is now silent.
		if err := r.ownerAway(claims, placedSince(holder.LastTurn, claims)...); err != nil {
			return nil, err
		}
	}
	if key != "" && r.Local != nil {
		r.notePlacement(ctx, placement{key, holder.Node, time.Now()}, claims)
	}
	return holder, nil
}

// checkIsNew refuses a message that nobody claims, if a silent replica may be why.
func (r *Router) checkIsNew(ctx context.Context, claims []claim, contextID string) error {
	suspects := placedSince(time.Time{}, claims)
	if contextID != "" {
		suspects = append(suspects, node.Of(contextID), call.From(ctx).Hint)
	}
	for _, c := range claims {
		if c.from != nil && c.from.failure == nil && timedOut(c.err) {
			return errOwnerAway // It was well a moment ago, and may only be slow.
		}
	}
	return r.ownerAway(claims, suspects...)
}

// place picks among the fittest replicas by rendezvous hashing, so that replicas which
// get the same new conversation or message at once agree.
func place(claims []claim, key string) *claim {
	best := &claims[0]
	for i, c := range claims {
		if c.err == nil && c.Fitness >= joining && preference(key, c.Node, c.Fitness, best.Node, best.Fitness) < 0 {
			best = &claims[i]
		}
	}
	return best
}

// preference is negative if, for the key, replica a comes before replica b.
func preference(key, a string, aFitness fitness, b string, bFitness fitness) int {
	aScore, bScore := sha256.Sum256([]byte(key+a)), sha256.Sum256([]byte(key+b))
	return cmp.Or(cmp.Compare(bFitness, aFitness), bytes.Compare(bScore[:], aScore[:]))
}

// placement says where a conversation or a message went.
type placement struct {
	Key  string    `json:"key"`
	Node string    `json:"node"`
	At   time.Time `json:"at"`
}

func placedSince(since time.Time, claims []claim) (nodes []string) {
	for _, c := range claims {
		if c.Placed.At.After(since) {
			nodes = append(nodes, c.Placed.Node)
		}
	}
	return nodes
}

// notePlacement sees to it that a replica other than the holder knows where something
// went. Should the holder crash, that witness keeps it from passing for new.
func (r *Router) notePlacement(ctx context.Context, made placement, claims []claim) {
	r.placed.Add(made.Key, made)
	peers := slices.DeleteFunc(slices.Clone(claims[1:]), func(c claim) bool { return c.err != nil || c.Fitness == draining })
	if made.Node != r.engine.Node || len(peers) == 0 {
		return
	}
	var lastElsewhere time.Time
	if former := holderAmong(peers); former != nil {
		lastElsewhere = former.LastTurn
	}
	if slices.Contains(placedSince(lastElsewhere, peers), made.Node) {
		return
	}
	witness := slices.MinFunc(peers, func(a, b claim) int { return preference(made.Key, a.Node, a.Fitness, b.Node, b.Fitness) })
	_, _ = inquire[struct{}](ctx, r.client, witness.from.address, "/witness", made) // The next turn tries again.
}

func (r *Router) witness(_ context.Context, made placement) (struct{}, error) {
	r.placed.Add(made.Key, made)
	return struct{}{}, nil
}
