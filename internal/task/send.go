package task

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/node"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

var (
	errNoTasks = call.Errorf(a2a.ErrUnsupportedOperation, "this agent has no tasks and no streaming (A2A_TASK_MODE=false)")
	errUnsent  = call.Errorf(call.ErrUnavailable, "the answer did not reach the agent, and the task still waits for it; send it again shortly")
)

// ticket is what the sender of an accepted message holds.
type ticket struct {
	// streams is true if the sender wants every event, not only the outcome.
	streams bool
	record  *record
	// first is the task as the sender is first shown it.
	first *a2a.Task
	// watcher is nil if a retried message's turn is over already.
	watcher *watcher
}

func (e *Engine) SendMessage(ctx context.Context, request *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	s, err := e.submission(ctx, request)
	if err != nil {
		return nil, err
	}
	sender := &ticket{}
	err = e.accept(ctx, s, sender)
	if sender.watcher != nil {
		defer e.unwatch(sender.watcher)
	}
	if err != nil {
		return nil, err
	}
	if s.config.ReturnImmediately && e.TaskMode {
		return sender.first, nil
	}

	outcome := sender.record
	if sender.watcher != nil {
		if err := e.follow(ctx, sender.watcher, func(last update) bool { outcome = last.outcome; return false }); err != nil {
			return nil, err
		}
	}
	if outcome.unsent {
		return nil, errUnsent
	}
	if !e.TaskMode || outcome.Direct {
		return asMessage(&outcome.Task)
	}
	return withHistory(outcome.Task, s.config.HistoryLength), nil
}

// asMessage never lets a failure pass for an answer.
func asMessage(task *a2a.Task) (a2a.SendMessageResult, error) {
	if len(task.Artifacts) == 0 {
		reason := errFailed.Error()
		if task.Status.Message != nil {
			reason = task.Status.Message.Parts[0].Text()
		}
		return nil, call.Errorf(a2a.ErrInternalError, "%s", reason)
	}
	return &a2a.Message{ID: string(task.ID), ContextID: task.ContextID, Role: a2a.MessageRoleAgent, Parts: task.Artifacts[0].Parts}, nil
}

func (e *Engine) SendStreamingMessage(ctx context.Context, request *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return e.stream(ctx, func(*record) bool { return true }, func(sender *ticket) error {
		s, err := e.submission(ctx, request)
		if err != nil {
			return err
		}
		return e.accept(ctx, s, sender)
	})
}

// SubscribeToTask stays open through pauses, until the task is finished.
func (e *Engine) SubscribeToTask(ctx context.Context, request *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return e.stream(ctx, func(outcome *record) bool { return !outcome.paused() }, func(subscriber *ticket) error {
		return e.owned(ctx, request.ID, func(t *live) (err error) {
			if state := t.record.state(); state.Terminal() {
				return call.Errorf(a2a.ErrUnsupportedOperation, "the task is finished (%s); get it instead of subscribing", stateName(state))
			}
			subscriber.first = t.snapshot(nil)
			subscriber.watcher, err = e.watch(t, true)
			return err
		})
	})
}

// stream yields a snapshot, and then events until an outcome that is the last.
func (e *Engine) stream(ctx context.Context, isLast func(outcome *record) bool, open func(*ticket) error) iter.Seq2[a2a.Event, error] {
	if !e.TaskMode {
		return call.Failed[a2a.Event](errNoTasks)
	}
	return func(yield func(a2a.Event, error) bool) {
		reader := &ticket{streams: true}
		err := open(reader)
		if reader.watcher != nil {
			defer e.unwatch(reader.watcher)
		}
		switch {
		case err != nil || !yield(reader.first, nil):
		case reader.watcher != nil:
			err = e.follow(ctx, reader.watcher, func(next update) bool {
				return yield(next.event, nil) && (next.outcome == nil || !isLast(next.outcome))
			})
		case call.From(ctx).Version != a2a.Version: // In 0.3 even the retry of an ended turn needs a final event.
			yield(statusEvent(reader.first), nil)
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// accept gives the message a stored task and a turn, unless it is a retry that has both.
// Even on failure, a watcher in the ticket is the caller's to release.
func (e *Engine) accept(ctx context.Context, s *submission, sender *ticket) error {
	if s.key == "" {
		return e.acceptNew(ctx, s, sender)
	}
	defer e.messages.lock(s.key)()
	if isRetry, err := e.rejoin(s, sender); isRetry || err != nil {
		return forCaller(err)
	}
	refusal := e.acceptNew(ctx, s, sender)
	if refusal == nil || !e.SharedStore || errors.Is(refusal, errStoreAway) {
		return refusal
	}
	// Another replica may have taken the same message meanwhile.
	if sender.watcher != nil {
		e.unwatch(sender.watcher)
		sender.watcher = nil
	}
	if isRetry, err := e.rejoin(s, sender); isRetry {
		return forCaller(err)
	}
	return refusal
}

func (e *Engine) acceptNew(ctx context.Context, s *submission, sender *ticket) error {
	if s.message.TaskID != "" {
		return e.owned(ctx, s.message.TaskID, func(t *live) error {
			if err := s.checkContinuation(t.record); err != nil {
				return err
			}
			return e.begin(ctx, t, t.record, s, sender)
		})
	}

	t := e.acquire(a2a.TaskID(node.NewID(e.Node)))
	defer e.release(t)
	t.mu.Lock()
	defer t.mu.Unlock()
	blank := &record{Task: a2a.Task{ID: t.id, ContextID: s.message.ContextID}, Target: s.target, owner: s.caller.Owner}
	if blank.Task.ContextID == "" {
		blank.Task.ContextID = node.NewID(e.Node)
	}
	blank.Target.Tenant = cmp.Or(blank.Target.Tenant, defaultTenant)
	return forCaller(e.begin(ctx, t, blank, s, sender))
}

// rejoin fills the ticket from the task that first took this message, if it did so lately.
func (e *Engine) rejoin(s *submission, sender *ticket) (isRetry bool, err error) {
	ctx, cancel := storeContext()
	defer cancel()
	stored, err := e.Store.TaskByMessage(ctx, s.key)
	if err = storeFailure(err); err == nil {
		err = e.locked(stored.ID, func(t *live) (err error) {
			if !e.repeats(t.record, s.key) {
				next := *t.record // The old task lets go of the key, which the new one needs.
				next.Receipts = slices.DeleteFunc(slices.Clone(next.Receipts), func(r receipt) bool { return r.Key == s.key })
				return e.commit(t, &next, store.Change{})
			}
			isRetry, sender.record, sender.first = true, t.record, t.snapshot(s.config.HistoryLength)
			if t.record.running() {
				sender.watcher, err = e.watch(t, sender.streams)
			}
			return err
		})
	}
	return isRetry, ignoreMissing(err)
}

// repeats reports whether a message with the key is, at this time, a retry of one of the task's.
func (e *Engine) repeats(r *record, key string) bool {
	return slices.ContainsFunc(r.Receipts, func(taken receipt) bool {
		return taken.Key == key && (r.running() || time.Since(taken.Ended) < e.Dedupe)
	})
}

// begin starts a turn of a blank or paused task, which the caller has locked.
func (e *Engine) begin(ctx context.Context, t *live, before *record, s *submission, sender *ticket) error {
	message := *s.message
	message.TaskID, message.ContextID = t.id, before.Task.ContextID
	if err := applyHumanAnswer(&message, before); err != nil {
		return err
	}
	turn := newTurn(before, s, &message)
	if err := e.Adapter.Check(ctx, &turn.Turn); err != nil {
		return err
	}
	var err error
	if sender.watcher, err = e.watch(t, sender.streams); err != nil {
		return err
	}
	isFirst, err := e.lanes.join(turn)
	if err != nil {
		return err
	}

	next, err := accepted(before, s, &turn.Turn, isFirst)
	if err == nil {
		change := store.Change{NewWork: true}
		if e.HasPeers {
			change.Notes = []store.Note{{Key: holderNote(turn.Session), Updated: now(), Value: []byte(e.Node)}}
		}
		err = e.commit(t, next, change)
	}
	if errors.Is(err, errStoreAway) {
		e.refused.Add(turn.ID, before)
	}
	if err != nil {
		e.lanes.leave(turn)
		return err
	}

	sender.record, sender.first = next, withHistory(next.Task, s.config.HistoryLength)
	if !turn.Resumes {
		sender.first.Status.State = a2a.TaskStateSubmitted // As consumers expect a new task to open.
	}
	if isFirst || turn.Resumes {
		t.announce("")
		e.notify(t, t.record.Hooks)
	}
	e.launch(ctx, t, turn)
	return nil
}

// accepted is the record of a task that has taken a message. A turn with none ahead of
// it is stored as working at once, which saves a commit.
func accepted(before *record, s *submission, turn *adapter.Turn, isFirst bool) (next *record, err error) {
	state := a2a.TaskStateSubmitted
	if isFirst {
		state = a2a.TaskStateWorking
	}
	next = before.moved(state, "")
	next.Target, next.Turn = turn.Target, turn.ID
	next.Task.History = appendBounded(next.Task.History, turn.Message)
	if s.key != "" {
		next.Receipts = appendBounded(next.Receipts, receipt{Key: s.key})
	}
	if s.config.PushConfig != nil {
		_, err = next.addHook(*s.config.PushConfig, s.caller.Version)
	}
	return next, err
}
