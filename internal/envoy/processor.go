// Package envoy lets Envoy send each call straight to the replica that owns it.
//
// Nothing depends on it for correctness: a call that lands elsewhere is forwarded.
package envoy

import (
	"encoding/base64"
	"errors"
	"io"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	filter "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_proc/v3"
	extproc "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"
)

// The owner's address is given in three forms, since each way to run Envoy reads another.
const (
	// MetadataNamespace and MetadataKey are for the printed configuration. No caller can write them.
	MetadataNamespace = "a2a_sidecar"
	MetadataKey       = "endpoint"
	// EndpointHeader is for Envoy Gateway, and SessionHeader, in base64, for Istio.
	EndpointHeader = "a2a-endpoint"
	SessionHeader  = "a2a-endpoint-base64"
)

// envelopeBytes is room for what comes with a body of the largest size.
const envelopeBytes = 64 << 10

// NewServer returns the ext_proc service. Endpoint gives the IP:port that answers for
// a node id, or "" if it knows of none.
func NewServer(endpoint func(node string) string, maxBodyBytes int) *grpc.Server {
	server := grpc.NewServer(grpc.MaxRecvMsgSize(maxBodyBytes + envelopeBytes))
	extproc.RegisterExternalProcessorServer(server, processor{endpoint: endpoint})
	return server
}

type processor struct {
	extproc.UnimplementedExternalProcessorServer
	endpoint func(node string) string
}

// Process answers each message about one HTTP request. It ends the stream with that
// request, so that a long response holds nothing here.
func (p processor) Process(stream extproc.ExternalProcessor_ProcessServer) error {
	var call request
	for {
		message, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		// In the duplex modes, a body that the processor does not send back is lost.
		if mode := message.GetProtocolConfig().GetRequestBodyMode(); mode == filter.ProcessingMode_FULL_DUPLEX_STREAMED || mode == filter.ProcessingMode_GRPC {
			return status.Errorf(codes.FailedPrecondition, "request_body_mode is %s; it must be BUFFERED", mode)
		}
		reply, isLast := p.answer(&call, message)
		if err := stream.Send(reply); err != nil || isLast {
			return err
		}
	}
}

func (p processor) answer(call *request, message *extproc.ProcessingRequest) (reply *extproc.ProcessingResponse, isLast bool) {
	reply = &extproc.ProcessingResponse{}
	switch part := message.GetRequest().(type) {
	case *extproc.ProcessingRequest_RequestHeaders:
		call.readHeaders(part.RequestHeaders.GetHeaders())
		reply.Response = &extproc.ProcessingResponse_RequestHeaders{RequestHeaders: &extproc.HeadersResponse{Response: p.direct(call, reply)}}
		return reply, part.RequestHeaders.GetEndOfStream()
	case *extproc.ProcessingRequest_RequestBody:
		call.readBody(part.RequestBody.GetBody())
		reply.Response = &extproc.ProcessingResponse_RequestBody{RequestBody: &extproc.BodyResponse{Response: p.direct(call, reply)}}
		return reply, part.RequestBody.GetEndOfStream()
	case *extproc.ProcessingRequest_RequestTrailers:
		reply.Response = &extproc.ProcessingResponse_RequestTrailers{RequestTrailers: &extproc.TrailersResponse{}}
	case *extproc.ProcessingRequest_ResponseHeaders:
		reply.Response = &extproc.ProcessingResponse_ResponseHeaders{ResponseHeaders: &extproc.HeadersResponse{}}
	case *extproc.ProcessingRequest_ResponseBody:
		reply.Response = &extproc.ProcessingResponse_ResponseBody{ResponseBody: &extproc.BodyResponse{}}
	case *extproc.ProcessingRequest_ResponseTrailers:
		reply.Response = &extproc.ProcessingResponse_ResponseTrailers{ResponseTrailers: &extproc.TrailersResponse{}}
	}
	return reply, true
}

// direct names the first replica that the call points to, in the reply's metadata and
// in the headers that it returns. If there is none, it removes a caller's own copies.
func (p processor) direct(call *request, reply *extproc.ProcessingResponse) *extproc.CommonResponse {
	for _, node := range call.nodes() {
		address := p.endpoint(node)
		if address == "" {
			continue
		}
		reply.DynamicMetadata = field(MetadataNamespace, structpb.NewStructValue(field(MetadataKey, structpb.NewStringValue(address))))
		return &extproc.CommonResponse{HeaderMutation: &extproc.HeaderMutation{SetHeaders: []*core.HeaderValueOption{
			overwrite(EndpointHeader, address), overwrite(SessionHeader, base64.StdEncoding.EncodeToString([]byte(address))),
		}}}
	}
	return &extproc.CommonResponse{HeaderMutation: &extproc.HeaderMutation{RemoveHeaders: []string{EndpointHeader, SessionHeader}}}
}

func field(name string, value *structpb.Value) *structpb.Struct {
	return &structpb.Struct{Fields: map[string]*structpb.Value{name: value}}
}

func overwrite(name, value string) *core.HeaderValueOption {
	return &core.HeaderValueOption{
		Header:       &core.HeaderValue{Key: name, RawValue: []byte(value)},
		AppendAction: core.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD,
	}
}
