package task

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/node"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

// Subject is what decides where a call belongs. Empty fields do not apply.
type Subject struct {
	Owner   string     `json:"owner,omitempty"`
	Task    a2a.TaskID `json:"task,omitempty"`
	Message string     `json:"message,omitempty"`
	Session string     `json:"session,omitempty"`
}

// Holding is how much of a [Subject] one replica holds.
type Holding struct {
	// Task is true if the task, or the one that took the message, should be served here.
	Task bool `json:"task,omitempty"`
	// LastTurn is when the conversation last had a turn here.
	LastTurn time.Time `json:"lastTurn,omitzero"`
}

// SubjectOf validates a send request and says what it concerns.
func (e *Engine) SubjectOf(ctx context.Context, request *a2a.SendMessageRequest) (Subject, error) {
	s, err := e.submission(ctx, request)
	if err != nil {
		return Subject{}, err
	}
	subject := Subject{Owner: s.caller.Owner, Task: s.message.TaskID}
	if subject.Task == "" {
		subject.Message = s.key
	}
	if subject.Task == "" && s.message.ContextID != "" {
		subject.Session = sessionID(s.caller.Owner, cmp.Or(s.target.Tenant, defaultTenant), s.message.ContextID)
	}
	return subject, nil
}

// Holds says what this replica holds of a subject.
func (e *Engine) Holds(ctx context.Context, subject Subject) (holding Holding, err error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	id := subject.Task
	if subject.Message != "" {
		stored, err := e.Store.Receipt(ctx, subject.Message)
		if id = stored; ignoreMissing(err) != nil {
			return holding, storeFailure(err)
		}
	}
	if node.Of(id) != "" {
		err = e.locked(id, func(t *live) (err error) {
			if t.record.owner == subject.Owner && (subject.Message == "" || e.repeats(t.record, subject.Message)) {
				holding.Task, err = e.serves(ctx, t)
			}
			return err
		})
	}
	if err = ignoreMissing(err); err == nil && subject.Session != "" {
		holding.LastTurn, err = e.lastTurn(ctx, subject.Session)
	}
	return holding, err
}

// serves is always true of a store of one's own. In a shared one, anyone serves a
// finished task, and the others belong with their turn or their conversation.
func (e *Engine) serves(ctx context.Context, t *live) (bool, error) {
	if !e.SharedStore || !t.record.paused() {
		return !e.SharedStore || t.turn != nil || t.record.state().Terminal(), nil
	}
	last, err := e.lastTurn(ctx, t.record.session())
	return !last.IsZero(), err
}

func (e *Engine) lastTurn(ctx context.Context, session string) (time.Time, error) {
	note, err := e.Store.Note(ctx, holderNote(session), store.AnySize)
	if e.SharedStore && (string(note.Value) != e.Node || e.Draining() && !e.lanes.busy(session)) {
		note = store.Note{}
	}
	return note.Updated, storeFailure(ignoreMissing(err))
}

// Belongings returns what another replica needs to go on with the conversation of a
// send request: its paused tasks and its notes. While it has a turn here, that is nothing.
func (e *Engine) Belongings(ctx context.Context, request *a2a.SendMessageRequest) (tasks []store.Task, notes []store.Note, err error) {
	subject, err := e.SubjectOf(ctx, request)
	session, contextID := subject.Session, request.Message.ContextID
	if err == nil && subject.Task != "" {
		err = e.owned(ctx, subject.Task, func(t *live) error {
			session, contextID = t.record.session(), t.record.Task.ContextID
			return nil
		})
	}
	if errors.Is(err, a2a.ErrTaskNotFound) || session == "" || e.lanes.busy(session) {
		return nil, nil, nil
	}

	for _, state := range store.PausedStates {
		page, listErr := e.Store.List(ctx, store.Query{MaxBytes: store.AnySize, Principal: subject.Owner, ContextID: contextID, State: state, Limit: maxPageSize})
		if err = errors.Join(err, listErr); page.More {
			return nil, nil, err // Too much to move in one go; it goes with the rest of the store.
		}
		for _, stored := range page.Tasks {
			if r, err := decodeRecord(stored); err == nil && r.session() == session {
				tasks = append(tasks, stored)
			}
		}
	}
	for _, key := range []string{holderNote(session), memoryNote(session)} {
		note, noteErr := e.Store.Note(ctx, key, store.AnySize)
		if err = errors.Join(err, ignoreMissing(noteErr)); noteErr == nil {
			notes = append(notes, note)
		}
	}
	return tasks, notes, err
}

func ignoreMissing(err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}
