package affinity

import (
	"context"
	"errors"
	"iter"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/task"
)

// here serves a call on this replica, and never forwards it. It is the engine, kept in
// step with handover: a message that a drain refuses sends its conversation to a peer,
// where the next attempt finds it, and no task changes while it is on its way.
type here struct {
	*task.Engine
	router *Router
}

func (r *Router) here() here { return here{r.engine, r} }

func (h here) SendMessage(ctx context.Context, request *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	result, err := h.Engine.SendMessage(ctx, request)
	if errors.Is(err, task.ErrDraining) {
		h.router.handOverConversation(ctx, request)
	}
	return result, err
}

func (h here) SendStreamingMessage(ctx context.Context, request *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		h.Engine.SendStreamingMessage(ctx, request)(func(event a2a.Event, err error) bool {
			if errors.Is(err, task.ErrDraining) {
				h.router.handOverConversation(ctx, request)
			}
			return yield(event, err)
		})
	}
}

func (h here) CancelTask(ctx context.Context, request *a2a.CancelTaskRequest) (*a2a.Task, error) {
	h.router.handingOver.RLock()
	defer h.router.handingOver.RUnlock()
	return h.Engine.CancelTask(ctx, request)
}

func (h here) CreateTaskPushConfig(ctx context.Context, request *a2a.PushConfig) (*a2a.PushConfig, error) {
	h.router.handingOver.RLock()
	defer h.router.handingOver.RUnlock()
	return h.Engine.CreateTaskPushConfig(ctx, request)
}

func (h here) DeleteTaskPushConfig(ctx context.Context, request *a2a.DeleteTaskPushConfigRequest) error {
	h.router.handingOver.RLock()
	defer h.router.handingOver.RUnlock()
	return h.Engine.DeleteTaskPushConfig(ctx, request)
}
