package gateway

import (
	"maps"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

var (
	// routingKeys choose the session, tenant, agent or message id. They are always ours.
	routingKeys = []string{
		"session_id", "session_key", "conversation_key", "original_session_id",
		"tenant_id", "agent_id", "backend_id", "message_id",
	}
	// identityObjects are where the agent looks for routing and identity keys, at any depth.
	identityObjects = []string{"context", "session", "business_context", "identity", "tool_arguments"}
)

// payload merges the message's data parts, later ones winning, under the fields that we own.
func (a *Adapter) payload(turn *adapter.Turn) (map[string]any, error) {
	payload := map[string]any{}
	for i, part := range turn.Message.Parts {
		switch content := part.Content.(type) {
		case a2a.Text:
		case a2a.Data:
			object, ok := wire.Plain(content.Value).(map[string]any)
			if !ok {
				return nil, call.Errorf(a2a.ErrInvalidParams, "the data in part %d must be a JSON object", i)
			}
			maps.Copy(payload, object)
		default:
			return nil, call.Errorf(a2a.ErrUnsupportedContentType, "part %d is a file, and this agent takes only text and JSON data", i)
		}
	}

	payload, err := withoutOwnedKeys(payload, turn.Pinned)
	if err != nil {
		return nil, err
	}
	delete(payload, "message")
	if !slices.Contains(a.dataKeys, "*") {
		for _, key := range slices.Sorted(maps.Keys(payload)) {
			if !slices.Contains(a.dataKeys, key) {
				return nil, call.Errorf(a2a.ErrInvalidParams, "the data key %q is not allowed; the operator can list it in A2A_DATA_KEYS", key)
			}
		}
	}

	for field, value := range turn.Pinned {
		payload[field] = value
	}
	payload["message"] = turn.Text()
	payload["session_id"] = turn.Session
	payload["message_id"] = turn.ID
	return payload, nil
}

func withoutOwnedKeys(object map[string]any, pinned map[string]string) (kept map[string]any, err error) {
	kept = make(map[string]any, len(object))
	for key, value := range object {
		if _, isPinned := pinned[key]; isPinned || slices.Contains(routingKeys, key) {
			continue
		}
		if slices.Contains(identityObjects, key) && value != nil {
			inner, isObject := value.(map[string]any)
			if !isObject { // Python's dict() would read a list of pairs as an object, unfiltered.
				return nil, call.Errorf(a2a.ErrInvalidParams, "the data key %q must hold an object", key)
			}
			if value, err = withoutOwnedKeys(inner, pinned); err != nil {
				return nil, err
			}
		}
		kept[key] = value
	}
	return kept, nil
}
