package dialect

import (
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"
	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/a2aproject/a2a-go/v2/a2apb/v1/pbconv"
	"google.golang.org/protobuf/proto"

	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

// GRPC is A2A 1.0 in protobuf, as the service lf.a2a.v1.A2AService takes it.
type GRPC struct{}

func (GRPC) Version() a2a.ProtocolVersion { return a2a.Version }

func (GRPC) Decode(data []byte, request any) error {
	switch request := request.(type) {
	case *a2a.SendMessageRequest:
		return decodeSend(data, request, sendWithExactData)
	case *a2a.SubscribeToTaskRequest:
		return decodeProto(data, request, pbconv.FromProtoSubscribeToTaskRequest)
	case *a2a.GetTaskRequest:
		return decodeProto(data, request, pbconv.FromProtoGetTaskRequest)
	case *a2a.ListTasksRequest:
		return decodeProto(data, request, pbconv.FromProtoListTasksRequest)
	case *a2a.CancelTaskRequest:
		return decodeProto(data, request, pbconv.FromProtoCancelTaskRequest)
	case *a2a.PushConfig:
		return decodeProto(data, request, pbconv.FromProtoTaskPushConfig)
	case *a2a.GetTaskPushConfigRequest:
		return decodeProto(data, request, pbconv.FromProtoGetTaskPushConfigRequest)
	case *a2a.ListTaskPushConfigRequest:
		return decodeProto(data, request, pbconv.FromProtoListTaskPushConfigRequest)
	case *a2a.DeleteTaskPushConfigRequest:
		return decodeProto(data, request, pbconv.FromProtoDeleteTaskPushConfigRequest)
	case *a2a.GetExtendedAgentCardRequest:
		return decodeProto(data, request, pbconv.FromProtoGetExtendedAgentCardRequest)
	default:
		return fmt.Errorf("%T is not a request", request)
	}
}

func (GRPC) Encode(result any) ([]byte, error) {
	switch result := result.(type) {
	case a2a.StreamResponse:
		return marshalProto(pbconv.ToProtoStreamResponse(wire.Expand(result.Event)))
	case Sent:
		sent, _ := wire.Expand(result.Event).(a2a.SendMessageResult)
		return marshalProto(pbconv.ToProtoSendMessageResponse(sent))
	case *a2a.Task:
		return marshalProto(pbconv.ToProtoTask(wire.Expand(result)))
	case *a2a.ListTasksResponse:
		return marshalProto(pbconv.ToProtoListTasksResponse(wire.ExpandPage(result)))
	case *a2a.PushConfig:
		return marshalProto(pbconv.ToProtoTaskPushConfig(result))
	case *a2a.ListTaskPushConfigResponse:
		return marshalProto(pbconv.ToProtoListTaskPushConfigResponse(result))
	case *a2a.AgentCard:
		return marshalProto(pbconv.ToProtoAgentCard(result))
	case struct{}:
		return []byte{}, nil
	default:
		return nil, fmt.Errorf("%T is not a result", result)
	}
}

func sendWithExactData(sent *a2apb.SendMessageRequest) (*a2a.SendMessageRequest, error) {
	request, err := pbconv.FromProtoSendMessageRequest(sent)
	if err != nil {
		return nil, err
	}
	for i, part := range sent.GetMessage().GetParts() {
		if data := part.GetData(); data != nil {
			request.Message.Parts[i].Content = a2a.Data{Value: data.AsInterface()}
		}
	}
	return request, nil
}

func decodeSend[M proto.Message](data []byte, request *a2a.SendMessageRequest, convert func(M) (*a2a.SendMessageRequest, error)) error {
	if err := decodeProto(data, request, convert); err != nil {
		return err
	}
	content, err := wire.Marshal(request.Message)
	if err != nil {
		return err
	}
	if err := wire.CheckJSON(content); err != nil {
		return fmt.Errorf("the message %w", err)
	}
	return nil
}

func decodeProto[M proto.Message, Request any](data []byte, request *Request, convert func(M) (*Request, error)) error {
	var message M
	message, _ = message.ProtoReflect().New().Interface().(M)
	if err := proto.Unmarshal(data, message); err != nil {
		return err
	}
	converted, err := convert(message)
	return assign(request, converted, err)
}

func marshalProto(message proto.Message, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return proto.Marshal(message)
}
