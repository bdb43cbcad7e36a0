package peers

import (
	"cmp"
	"context"
	"errors"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/cluster/mesh"
	"github.com/a2a-sidecar/a2a-sidecar/internal/conversation"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store/local"
	"github.com/a2a-sidecar/a2a-sidecar/internal/task"
)

// maxMovedTasks bounds the paused tasks of a conversation that moves ahead of the rest of the store.
const maxMovedTasks = 100

// localService is the engine, kept in step with handover: no task changes while it is on its way.
type localService struct {
	*engine.Engine
	handover *handover
}

// Submit spares a caller the wait for the rest of a drain. A message that the drain refuses
// sends its conversation to a successor, where the next attempt finds it.
func (s localService) Submit(ctx context.Context, caller call.Caller, submission *call.Submission) call.Events {
	return func(yield func(*call.Event, error) bool) {
		s.Engine.Submit(ctx, caller, submission)(func(event *call.Event, err error) bool {
			if errors.Is(err, engine.ErrDraining) {
				// A caller's hanging up must not leave two copies.
				s.handover.moveConversation(context.WithoutCancel(ctx), caller.Principal, submission)
			}
			return yield(event, err)
		})
	}
}

func (s localService) Cancel(ctx context.Context, caller call.Caller, id a2a.TaskID) (call.Reply[*a2a.Task], error) {
	s.handover.moving.RLock()
	defer s.handover.moving.RUnlock()
	return s.Engine.Cancel(ctx, caller, id)
}

func (s localService) Webhooks(ctx context.Context, caller call.Caller, change call.WebhookChange) (call.Reply[[]*a2a.PushConfig], error) {
	s.handover.moving.RLock()
	defer s.handover.moving.RUnlock()
	return s.Engine.Webhooks(ctx, caller, change)
}

func (h *handover) moveConversation(ctx context.Context, principal string, s *call.Submission) {
	c, contextID := mesh.SubjectOf(principal, s).Conversation(), s.Message.ContextID
	var err error
	if id := s.Message.TaskID; id != "" {
		header, unread := h.store.Task(ctx, id, 0)
		c, err = h.mesh.Engine.ConversationOf(ctx, principal, id)
		contextID, err = header.ContextID, cmp.Or(unread, err)
	}
	if err == nil && c.Session != "" {
		err = h.move(ctx, h.mesh.Roster.Current(), func() (local.Parcel, error) { return h.parcelOf(ctx, c, contextID) })
	}
	if err != nil {
		h.mesh.Log.Debug("a conversation stays on this draining replica", "reason", err)
	}
}

// parcelOf returns what another replica needs to go on with a conversation: its paused
// tasks and its notes. While it has a turn here, that is nothing.
func (h *handover) parcelOf(ctx context.Context, c conversation.Conversation, contextID string) (parcel local.Parcel, err error) {
	if h.mesh.Engine.Busy(c) {
		return parcel, nil
	}
	for _, state := range store.PausedStates {
		query := store.Query{Principal: c.Principal, ContextID: contextID, State: state, Limit: maxMovedTasks, MaxBytes: store.AnySize}
		page, err := h.store.List(ctx, query)
		if err != nil || page.More { // What is too much for one parcel goes with the rest of the store.
			return local.Parcel{}, err
		}
		for _, stored := range page.Tasks {
			paused, err := task.Decode(stored.Body, stored.Principal)
			if err == nil && conversation.Of(c.Principal, paused.Target.Tenant, contextID) == c {
				parcel.Tasks = append(parcel.Tasks, stored)
			}
		}
	}
	for _, key := range c.NoteKeys() {
		note, err := h.store.Note(ctx, key, store.AnySize)
		if err == nil {
			parcel.Notes = append(parcel.Notes, note)
		} else if !errors.Is(err, store.ErrNotFound) {
			return local.Parcel{}, err
		}
	}
	return parcel, nil
}
