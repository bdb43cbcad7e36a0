package task

import (
	"context"
	"iter"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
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
