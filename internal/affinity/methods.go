package affinity

import (
	"context"
	"iter"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/task"
)

var _ a2asrv.RequestHandler = (*Router)(nil)

var errClosing = call.Errorf(call.ErrUnavailable, "this replica is shutting down; subscribe again")

func (r *Router) SendMessage(ctx context.Context, request *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	response, err := only(route(ctx, r, call.SendMessage, request, r.turnLocator(ctx, request), func() iter.Seq2[a2a.StreamResponse, error] {
		result, err := r.here().SendMessage(ctx, request)
		return single(a2a.StreamResponse{Event: result}, err)
	}))
	result, _ := response.Event.(a2a.SendMessageResult)
	return result, err
}

func (r *Router) SendStreamingMessage(ctx context.Context, request *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return routeStream(ctx, r, call.SendStreamingMessage, request, r.turnLocator(ctx, request), r.here().SendStreamingMessage)
}

func (r *Router) SubscribeToTask(ctx context.Context, request *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		// A subscription to a paused task has no end that a shutdown could wait for.
		remote, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer context.AfterFunc(r.alive, func() { cancel(errClosing) })()
		local := func(context.Context, *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
			return r.engine.SubscribeToTask(ctx, request)
		}
		routeStream(remote, r, call.SubscribeToTask, request, r.taskLocator(ctx, request.ID), local)(yield)
	}
}

func (r *Router) GetTask(ctx context.Context, request *a2a.GetTaskRequest) (*a2a.Task, error) {
	return routeByTask(ctx, r, call.GetTask, request, request.ID, r.engine.GetTask)
}

func (r *Router) CancelTask(ctx context.Context, request *a2a.CancelTaskRequest) (*a2a.Task, error) {
	return routeByTask(ctx, r, call.CancelTask, request, request.ID, r.here().CancelTask)
}

func (r *Router) CreateTaskPushConfig(ctx context.Context, request *a2a.PushConfig) (*a2a.PushConfig, error) {
	return routeByTask(ctx, r, call.CreatePushConfig, request, request.TaskID, r.here().CreateTaskPushConfig)
}

func (r *Router) GetTaskPushConfig(ctx context.Context, request *a2a.GetTaskPushConfigRequest) (*a2a.PushConfig, error) {
	return routeByTask(ctx, r, call.GetPushConfig, request, request.TaskID, r.engine.GetTaskPushConfig)
}

func (r *Router) ListTaskPushConfigs(ctx context.Context, request *a2a.ListTaskPushConfigRequest) (*a2a.ListTaskPushConfigResponse, error) {
	return routeByTask(ctx, r, call.ListPushConfigs, request, request.TaskID, r.engine.ListTaskPushConfigs)
}

func (r *Router) DeleteTaskPushConfig(ctx context.Context, request *a2a.DeleteTaskPushConfigRequest) error {
	_, err := only(route(ctx, r, call.DeletePushConfig, request, r.taskLocator(ctx, request.TaskID), func() iter.Seq2[struct{}, error] {
		return single(struct{}{}, r.here().DeleteTaskPushConfig(ctx, request))
	}))
	return err
}

func (r *Router) GetExtendedAgentCard(ctx context.Context, request *a2a.GetExtendedAgentCardRequest) (*a2a.AgentCard, error) {
	return r.engine.GetExtendedAgentCard(ctx, request)
}

func (r *Router) taskLocator(ctx context.Context, id a2a.TaskID) func() (*claim, error) {
	return func() (*claim, error) {
		holder, _, err := r.locateTask(ctx, task.Subject{Owner: call.From(ctx).Owner, Task: id})
		return holder, err
	}
}

func (r *Router) turnLocator(ctx context.Context, request *a2a.SendMessageRequest) func() (*claim, error) {
	return func() (*claim, error) {
		subject, err := r.engine.SubjectOf(ctx, request)
		if err != nil {
			return nil, err
		}
		return r.locateTurn(ctx, subject, request.Message.ContextID)
	}
}

func routeByTask[Request, Result any](ctx context.Context, r *Router, method *call.Method, request *Request, id a2a.TaskID, serve func(context.Context, *Request) (Result, error)) (Result, error) {
	return only(route(ctx, r, method, request, r.taskLocator(ctx, id), func() iter.Seq2[Result, error] { return single(serve(ctx, request)) }))
}

func routeStream[Request any](ctx context.Context, r *Router, method *call.Method, request *Request, locate func() (*claim, error), serve func(context.Context, *Request) iter.Seq2[a2a.Event, error]) iter.Seq2[a2a.Event, error] {
	responses := route(ctx, r, method, request, locate, func() iter.Seq2[a2a.StreamResponse, error] {
		return func(yield func(a2a.StreamResponse, error) bool) {
			serve(ctx, request)(func(event a2a.Event, err error) bool { return yield(a2a.StreamResponse{Event: event}, err) })
		}
	})
	return func(yield func(a2a.Event, error) bool) {
		responses(func(response a2a.StreamResponse, err error) bool { return yield(response.Event, err) })
	}
}
