package task

import (
	"context"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
)

const abandonTimeout = 5 * time.Second

// CancelTask may be repeated. It hangs up on the agent, which may well work on.
func (e *Engine) CancelTask(ctx context.Context, request *a2a.CancelTaskRequest) (task *a2a.Task, err error) {
	err = e.owned(ctx, request.ID, func(t *live) error {
		switch state := t.record.state(); {
		case state == a2a.TaskStateCanceled:
		case state.Terminal():
			return call.Errorf(a2a.ErrTaskNotCancelable, "the task is finished already (%s)", stateName(state))
		default:
			if err := e.terminate(t, a2a.TaskStateCanceled, ""); err != nil {
				return err
			}
		}
		task = t.snapshot(nil)
		return nil
	})
	return task, err
}

// terminate finishes a task without the agent's answer.
func (e *Engine) terminate(t *live, state a2a.TaskState, reason failure) error {
	before := t.record
	if err := e.transition(t, before.ended(state, string(reason), before.state() != a2a.TaskStateSubmitted)); err != nil {
		return err
	}
	if t.turn != nil {
		t.turn.cancel(context.Canceled)
		t.turn = nil
	}
	if abandoner, ok := e.Adapter.(adapter.Abandoner); ok && before.paused() {
		e.spawn(func() {
			ctx, cancel := context.WithTimeout(context.Background(), abandonTimeout)
			defer cancel()
			abandoner.Abandon(ctx, &adapter.Turn{Session: before.session(), Target: before.Target, Memory: before.Memory})
		})
	}
	return nil
}
