package peers

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/cluster/link"
	"github.com/a2a-sidecar/a2a-sidecar/internal/cluster/mesh"
	"github.com/a2a-sidecar/a2a-sidecar/internal/node"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
	"github.com/a2a-sidecar/a2a-sidecar/internal/task"
)

// locator says "try again" where a silent replica is known to hold what a call is about.
type locator struct {
	mesh        *mesh.Mesh
	store       store.Store
	retryWindow time.Duration
	survey      *mesh.Survey
	witness     *witness
}

func newLocator(m *mesh.Mesh, own store.Store, retryWindow time.Duration) *locator {
	l := &locator{mesh: m, store: own, retryWindow: retryWindow, witness: newWitness(m)}
	l.survey = mesh.NewSurvey(m, l.holds)
	return l
}

func (l *locator) Task(ctx context.Context, caller call.Caller, id a2a.TaskID) (*mesh.Claim, error) {
	subject := mesh.Subject{Principal: caller.Principal, Task: id}
	if holder := l.survey.AskLikely(ctx, subject, caller.Hint); holder != nil {
		return holder, nil
	}
	seen := l.mesh.Roster.Refresh() // Before saying "not found", look for a replica that has only just appeared.
	claims := l.survey.AskAll(ctx, subject, seen)
	if holder := claims.Holder(); holder != nil {
		return holder, nil
	}
	if seen.Blind {
		return nil, mesh.ErrNoPeers
	}
	return claims.Own(), checkHeardFrom(claims, node.Of(id))
}

func (l *locator) Turn(ctx context.Context, caller call.Caller, s *call.Submission) (*mesh.Claim, error) {
	subject := mesh.SubjectOf(caller.Principal, s)
	if subject.Task != "" {
		return l.Task(ctx, caller, subject.Task)
	}
	key, seen := subject.PlacementKey(), l.mesh.Roster.Current()
	if key == "" && l.mesh.Roster.Self().Readiness == mesh.Ready {
		return mesh.Local(), nil // Nobody will ask for it but by the ids that it gets here.
	}

	claims := l.survey.AskAll(ctx, subject, seen)
	holder := claims.Holder()
	var err error
	switch {
	case holder == nil && seen.Blind && subject.Session != "":
		err = mesh.ErrNoPeers
	case holder == nil:
		suspects := placedSince(time.Time{}, claims)
		if contextID := s.Message.ContextID; contextID != "" {
			suspects = append(suspects, node.Of(contextID), caller.Hint)
		}
		holder = claims.Place(key)
		err = cmp.Or(claims.CheckNoneIsSlow(), checkHeardFrom(claims, suspects...))
	case !holder.HasTask: // The conversation may have moved on from there, to a replica that is now silent.
		err = checkHeardFrom(claims, placedSince(holder.LastTurn, claims)...)
	}
	if err == nil && key != "" {
		l.witness.record(ctx, mesh.Placement{Key: key, Node: holder.Node, At: time.Now()}, claims)
	}
	return holder, err
}

// checkHeardFrom returns an error if a replica that did not answer is known to hold one of the nodes.
func checkHeardFrom(claims mesh.Claims, nodes ...string) error {
	if slices.ContainsFunc(claims.Others(), func(c mesh.Claim) bool { return c.Err != nil && c.From.AnswersFor(nodes...) }) {
		return link.ErrHolderAway
	}
	return claims.Own().Err
}

func (l *locator) holds(ctx context.Context, subject mesh.Subject) (holding mesh.Holding, err error) {
	holding.Placed = l.witness.lastPlacement(subject.PlacementKey())
	switch {
	case subject.Message != "":
		holding.HasTask, err = l.hasReceipt(ctx, subject.Message)
	case subject.Task != "":
		holding.HasTask, err = l.hasTask(ctx, subject.Principal, subject.Task)
	}
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	if err != nil || subject.Session == "" {
		return holding, err
	}
	holder, err := subject.Conversation().Holder(ctx, l.store)
	holding.LastTurn = holder.LastTurn
	return holding, err
}

func (l *locator) hasTask(ctx context.Context, principal string, id a2a.TaskID) (bool, error) {
	if l.mesh.Engine.Running(principal, id) {
		return true, nil
	}
	header, err := l.store.Task(ctx, id, 0)
	return err == nil && header.Principal == principal, err
}

// hasReceipt is also true if the message's task is gone, since only this replica can say so.
func (l *locator) hasReceipt(ctx context.Context, key string) (bool, error) {
	id, err := l.store.Receipt(ctx, key)
	if err != nil {
		return false, err
	}
	header, err := l.store.Task(ctx, id, 0)
	if errors.Is(err, store.ErrNotFound) {
		return true, nil
	}
	return err == nil && (task.IsRunning(header.State) || time.Since(header.Updated) <= l.retryWindow+time.Millisecond), err
}
