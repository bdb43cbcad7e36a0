package proxy

import (
	"context"
	"fmt"
	"iter"
	"path"
	"runtime/debug"
	"strings"
	"time"

	legacypb "github.com/a2aproject/a2a-go/a2apb"
	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	legacygrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v0"
	currentgrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	_ "google.golang.org/grpc/encoding/gzip" // Callers may compress.
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/edge/dialect"
	"github.com/a2a-sidecar/a2a-sidecar/internal/node"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

// legacyGRPCNames are the methods that 0.3's service names differently.
var legacyGRPCNames = map[string]*call.Method{
	"TaskSubscription": call.SubscribeToTask, "GetAgentCard": call.GetExtendedCard, "ListTaskPushNotificationConfig": call.ListPushConfigs,
}

// newGRPCServer returns the SDK's two services, behind the admission that all bindings share.
func (e *edge) newGRPCServer() *grpc.Server {
	server := grpc.NewServer(
		grpc.MaxRecvMsgSize(int(e.config.MaxBodyBytes)),
		grpc.UnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, serve grpc.UnaryHandler) (response any, err error) {
			err = e.intercept(ctx, info.FullMethod, func(ctx context.Context) (err error) {
				response, err = serve(ctx, request)
				return err
			})
			return response, err
		}),
		grpc.StreamInterceptor(func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, serve grpc.StreamHandler) error {
			return e.intercept(stream.Context(), info.FullMethod, func(ctx context.Context) error { return serve(service, streamWith{stream, ctx}) })
		}),
	)
	currentgrpc.NewHandler(protoHandler{e}).RegisterWith(server)
	legacygrpc.NewHandler(protoHandler{e}).RegisterWith(server)
	return server
}

type streamWith struct {
	grpc.ServerStream
	ctx context.Context // gRPC has no other way to pass one on.
}

func (s streamWith) Context() context.Context { return s.ctx }

// SendMsg marks the end of a turn for 0.3, which the SDK leaves out.
func (s streamWith) SendMsg(message any) error {
	if response, ok := message.(*legacypb.StreamResponse); ok && response.GetStatusUpdate() != nil {
		update := response.GetStatusUpdate()
		state := update.GetStatus().GetState()
		update.Final = state != legacypb.TaskState_TASK_STATE_SUBMITTED && state != legacypb.TaskState_TASK_STATE_WORKING
	}
	return s.ServerStream.SendMsg(message)
}

func (e *edge) intercept(ctx context.Context, fullMethod string, serve func(context.Context) error) (err error) {
	r, name, version := requestOf(ctx), path.Base(fullMethod), a2av0.Version
	if strings.HasPrefix(fullMethod, "/lf.") {
		version = a2a.Version
	}
	if method := legacyGRPCNames[name]; method != nil {
		name = method.Name
	}
	ctx, span := telemetry.StartServerSpan(ctx, r.Header, name)
	defer func() {
		if cause := recover(); cause != nil { // Unlike net/http, gRPC would let it end the process.
			err = toStatus(fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
		}
		observe(span, "grpc", version, name, kindOfStatus(err))
	}()

	admitted, _ := ctx.Value(admissionKey{}).(admission)
	if err = admitted.err; err == nil {
		admitted.caller.Version, err = negotiate(r, version, true)
	}
	if err != nil {
		_ = grpc.SetHeader(ctx, metadata.Pairs(node.Header, e.node))
		return toStatus(err)
	}
	return serve(call.With(ctx, admitted.caller))
}

func toStatus(err error) error {
	if err == nil {
		return nil
	}
	kind, message := call.Classify(err)
	details := []protoadapt.MessageV1{&errdetails.ErrorInfo{Reason: kind.Reason, Domain: a2a.ProtocolDomain}}
	if kind.Retryable() {
		details = append(details, &errdetails.RetryInfo{RetryDelay: durationpb.New(time.Second)})
	}
	detailed, err := status.New(kind.GRPC, message).WithDetails(details...)
	if err != nil {
		return err
	}
	return detailed.Err()
}

func kindOfStatus(err error) call.Kind {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			return call.KindOf(info.GetReason())
		}
	}
	if err == nil {
		return call.Kind{}
	}
	// The SDK's own errors carry no reason.
	return call.KindOf(map[codes.Code]string{
		codes.InvalidArgument: "INVALID_PARAMS", codes.Aborted: "CANCELLED", codes.Canceled: "CANCELLED",
	}[status.Code(err)])
}

// protoHandler fits the edge's results and errors to the SDK's gRPC services.
type protoHandler struct{ edge a2asrv.RequestHandler }

func setHeaders(ctx context.Context) {
	headers := metadata.MD{}
	responseHeaders(call.From(ctx), func(name, value string) { headers.Set(name, value) })
	_ = grpc.SetHeader(ctx, headers) // It fails only once the caller has gone.
}

func unary[Request, Result any](ctx context.Context, request Request, serve func(context.Context, Request) (Result, error), expand func(Result) Result) (Result, error) {
	result, err := serve(ctx, request)
	if setHeaders(ctx); err == nil && expand != nil {
		result = expand(result)
	}
	return result, toStatus(err)
}

func streamed(ctx context.Context, events iter.Seq2[a2a.Event, error]) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		first := true
		for event, err := range events {
			if first {
				first = false
				setHeaders(ctx)
			}
			if err == nil {
				event = wire.Expand(event)
			}
			if !yield(event, toStatus(err)) || call.From(ctx).Version == a2av0.Version && dialect.Final(event) {
				return
			}
		}
	}
}

func (h protoHandler) SendMessage(ctx context.Context, request *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	return unary(ctx, withExactData(ctx, request), h.edge.SendMessage, wire.Expand)
}

func (h protoHandler) SendStreamingMessage(ctx context.Context, request *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return streamed(ctx, h.edge.SendStreamingMessage(ctx, withExactData(ctx, request)))
}

func (h protoHandler) SubscribeToTask(ctx context.Context, request *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return streamed(ctx, h.edge.SubscribeToTask(ctx, request))
}

func (h protoHandler) GetTask(ctx context.Context, request *a2a.GetTaskRequest) (*a2a.Task, error) {
	return unary(ctx, request, h.edge.GetTask, wire.Expand)
}

func (h protoHandler) CancelTask(ctx context.Context, request *a2a.CancelTaskRequest) (*a2a.Task, error) {
	return unary(ctx, request, h.edge.CancelTask, wire.Expand)
}

func (h protoHandler) ListTasks(ctx context.Context, request *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	return unary(ctx, request, h.edge.ListTasks, func(original *a2a.ListTasksResponse) *a2a.ListTasksResponse {
		page := *original
		page.Tasks = nil
		for _, task := range original.Tasks {
			page.Tasks = append(page.Tasks, wire.Expand(task))
		}
		return &page
	})
}

func (h protoHandler) CreateTaskPushConfig(ctx context.Context, request *a2a.PushConfig) (*a2a.PushConfig, error) {
	return unary(ctx, request, h.edge.CreateTaskPushConfig, nil)
}

func (h protoHandler) GetTaskPushConfig(ctx context.Context, request *a2a.GetTaskPushConfigRequest) (*a2a.PushConfig, error) {
	return unary(ctx, request, h.edge.GetTaskPushConfig, nil)
}

func (h protoHandler) ListTaskPushConfigs(ctx context.Context, request *a2a.ListTaskPushConfigRequest) (*a2a.ListTaskPushConfigResponse, error) {
	return unary(ctx, request, h.edge.ListTaskPushConfigs, nil)
}

func (h protoHandler) DeleteTaskPushConfig(ctx context.Context, request *a2a.DeleteTaskPushConfigRequest) error {
	defer setHeaders(ctx)
	return toStatus(h.edge.DeleteTaskPushConfig(ctx, request))
}

func (h protoHandler) GetExtendedAgentCard(ctx context.Context, request *a2a.GetExtendedAgentCardRequest) (*a2a.AgentCard, error) {
	return unary(ctx, request, h.edge.GetExtendedAgentCard, nil)
}
