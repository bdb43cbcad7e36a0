package dialect

import (
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2apb/v0/pbconv"

	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

// LegacyGRPC is A2A 0.3 in protobuf, as the service a2a.v1.A2AService takes it.
type LegacyGRPC struct{}

func (LegacyGRPC) Version() a2a.ProtocolVersion { return a2av0.Version }

func (LegacyGRPC) Decode(data []byte, request any) error {
	switch request := request.(type) {
	case *a2a.SendMessageRequest:
		return decodeSend(data, request, pbconv.FromProtoSendMessageRequest)
	case *a2a.SubscribeToTaskRequest:
		return decodeProto(data, request, pbconv.FromProtoTaskSubscriptionRequest)
	case *a2a.GetTaskRequest:
		return decodeProto(data, request, pbconv.FromProtoGetTaskRequest)
	case *a2a.ListTasksRequest:
		return decodeProto(data, request, pbconv.FromProtoListTasksRequest)
	case *a2a.CancelTaskRequest:
		return decodeProto(data, request, pbconv.FromProtoCancelTaskRequest)
	case *a2a.PushConfig:
		return decodeProto(data, request, pbconv.FromProtoCreateTaskPushConfigRequest)
	case *a2a.GetTaskPushConfigRequest:
		return decodeProto(data, request, pbconv.FromProtoGetTaskPushConfigRequest)
	case *a2a.ListTaskPushConfigRequest:
		return decodeProto(data, request, pbconv.FromProtoListTaskPushConfigRequest)
	case *a2a.DeleteTaskPushConfigRequest:
		return decodeProto(data, request, pbconv.FromProtoDeleteTaskPushConfigRequest)
	case *a2a.GetExtendedAgentCardRequest:
		return nil // It has no fields.
	default:
		return fmt.Errorf("%T is not a request", request)
	}
}

func (LegacyGRPC) Encode(result any) ([]byte, error) {
	switch result := result.(type) {
	case a2a.StreamResponse:
		response, err := pbconv.ToProtoStreamResponse(wire.Expand(result.Event))
		if Final(result.Event) && err == nil {
			response.GetStatusUpdate().Final = true
		}
		return marshalProto(response, err)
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
