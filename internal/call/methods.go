package call

import (
	"context"
	"iter"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

// Method is an A2A method as a JSON binding sees it.
type Method struct {
	Name string
	// LegacyName is the JSON-RPC name in 0.3, if the method exists there.
	LegacyName string
	Streams    bool
	// Invoke has decode fill the method's request, and calls the handler. It yields
	// one result unless the method streams, and nothing after an error.
	Invoke func(ctx context.Context, handler a2asrv.RequestHandler, decode func(request any) error) iter.Seq2[any, error]
}

// The methods of A2A.
var (
	SendMessage          = unary("SendMessage", "message/send", sendMessage)
	SendStreamingMessage = stream("SendStreamingMessage", "message/stream", a2asrv.RequestHandler.SendStreamingMessage)
	SubscribeToTask      = stream("SubscribeToTask", "tasks/resubscribe", a2asrv.RequestHandler.SubscribeToTask)
	GetTask              = unary("GetTask", "tasks/get", a2asrv.RequestHandler.GetTask)
	ListTasks            = unary("ListTasks", "", a2asrv.RequestHandler.ListTasks)
	CancelTask           = unary("CancelTask", "tasks/cancel", a2asrv.RequestHandler.CancelTask)
	CreatePushConfig     = unary("CreateTaskPushNotificationConfig", "tasks/pushNotificationConfig/set", a2asrv.RequestHandler.CreateTaskPushConfig)
	GetPushConfig        = unary("GetTaskPushNotificationConfig", "tasks/pushNotificationConfig/get", a2asrv.RequestHandler.GetTaskPushConfig)
	ListPushConfigs      = unary("ListTaskPushNotificationConfigs", "tasks/pushNotificationConfig/list", a2asrv.RequestHandler.ListTaskPushConfigs)
	DeletePushConfig     = unary("DeleteTaskPushNotificationConfig", "tasks/pushNotificationConfig/delete", deletePushConfig)
	GetExtendedCard      = unary("GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard", a2asrv.RequestHandler.GetExtendedAgentCard)
)

var methods = []*Method{
	SendMessage, SendStreamingMessage, SubscribeToTask, GetTask, ListTasks, CancelTask,
	CreatePushConfig, GetPushConfig, ListPushConfigs, DeletePushConfig, GetExtendedCard,
}

// Named returns the method that has the name in either version, or nil.
func Named(name string) *Method {
	for _, method := range methods {
		if name != "" && (name == method.Name || name == method.LegacyName) {
			return method
		}
	}
	return nil
}

// Failed is a stream that holds only an error.
func Failed[T any](err error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		yield(none, err)
	}
}

func unary[Request, Result any](name, legacyName string, serve func(a2asrv.RequestHandler, context.Context, *Request) (Result, error)) *Method {
	invoke := func(ctx context.Context, handler a2asrv.RequestHandler, decode func(any) error) iter.Seq2[any, error] {
		var request Request
		if err := decode(&request); err != nil {
			return Failed[any](err)
		}
		return func(yield func(any, error) bool) { yield(serve(handler, ctx, &request)) }
	}
	return &Method{Name: name, LegacyName: legacyName, Invoke: invoke}
}

func stream[Request any](name, legacyName string, serve func(a2asrv.RequestHandler, context.Context, *Request) iter.Seq2[a2a.Event, error]) *Method {
	invoke := func(ctx context.Context, handler a2asrv.RequestHandler, decode func(any) error) iter.Seq2[any, error] {
		var request Request
		if err := decode(&request); err != nil {
			return Failed[any](err)
		}
		return func(yield func(any, error) bool) {
			for event, err := range serve(handler, ctx, &request) {
				if !yield(a2a.StreamResponse{Event: event}, err) {
					return
				}
			}
		}
	}
	return &Method{Name: name, LegacyName: legacyName, Streams: true, Invoke: invoke}
}

func sendMessage(handler a2asrv.RequestHandler, ctx context.Context, request *a2a.SendMessageRequest) (a2a.StreamResponse, error) {
	result, err := handler.SendMessage(ctx, request)
	return a2a.StreamResponse{Event: result}, err
}

func deletePushConfig(handler a2asrv.RequestHandler, ctx context.Context, request *a2a.DeleteTaskPushConfigRequest) (struct{}, error) {
	return struct{}{}, handler.DeleteTaskPushConfig(ctx, request)
}
