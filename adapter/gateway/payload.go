package gateway

import (
	"encoding/json"
	"iter"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

const (
	textKey = "message"
	anyKey  = "*"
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
			members, isObject := wire.Members(content.Value)
			if !isObject {
				return nil, call.Errorf(a2a.ErrInvalidParams, "the data in part %d must be a JSON object", i)
			}
			if err := copyMembers(payload, members, turn.Pinned, a.dataKeys); err != nil {
				return nil, err
			}
		default:
			return nil, call.Errorf(a2a.ErrUnsupportedContentType, "part %d is a file, and this agent takes only text and JSON data", i)
		}
	}

	for field, value := range turn.Pinned {
		payload[field] = value
	}
	payload[textKey] = turn.Text()
	payload["session_id"] = turn.Session
	payload["message_id"] = turn.ID
	return payload, nil
}

// copyMembers leaves out the keys that we own. It decodes only identity objects, since
// a value can take far more memory than its JSON.
func copyMembers(into map[string]any, members iter.Seq2[string, json.RawMessage], pinned map[string]string, allowed []string) error {
	allowsAll := slices.Contains(allowed, anyKey)
	for key, value := range members {
		switch _, isPinned := pinned[key]; {
		case isPinned || slices.Contains(routingKeys, key):
		case !allowsAll && key != textKey && !slices.Contains(allowed, key):
			return call.Errorf(a2a.ErrInvalidParams, "the data key %q is not allowed; the operator can list it in A2A_DATA_KEYS", key)
		case slices.Contains(identityObjects, key) && string(value) != "null":
			inner, isObject := wire.Members(value)
			if !isObject { // Python's dict() would read a list of pairs as an object, unfiltered.
				return call.Errorf(a2a.ErrInvalidParams, "the data key %q must hold an object", key)
			}
			kept := map[string]any{}
			if err := copyMembers(kept, inner, pinned, []string{anyKey}); err != nil {
				return err
			}
			into[key] = kept
		default:
			into[key] = value
		}
	}
	return nil
}
