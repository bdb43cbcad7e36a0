package dialect

import (
	"bytes"
	"encoding/json"
	"testing"

	legacypb "github.com/a2aproject/a2a-go/a2apb"
	"github.com/a2aproject/a2a-go/v2/a2a"
	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/protobuf/proto"

	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

// Whatever a dialect accepts can be stored, read back unchanged, and shown in every dialect.
func FuzzMessages(f *testing.F) {
	f.Add(`{"message":{"messageId":"m","role":"ROLE_USER","parts":[{"text":""},{"data":{"n":9007199254740993,"a":[]}},{"raw":"aGk=","filename":"f"}],"metadata":{"x":1e400}}}`)
	f.Add(`{"message":{"message_id":"m","role":"user","parts":[{"kind":"file","file":{"uri":"u"}},{"data":[1],"metadata":{"k":null}}]},"configuration":{"blocking":false}}`)
	f.Add(`{"message":{"messageId":"m","role":"ROLE_USER","content":[{"text":"hi"},{"data":{"data":{"a":1}}},null]},"configuration":{"pushNotification":{}}}`)
	f.Add(string(sendWithValue(field(listField))))
	f.Fuzz(func(t *testing.T, text string) {
		for _, dialect := range dialects {
			var request a2a.SendMessageRequest
			if _, err := wire.CheckJSON([]byte(text)); err != nil || dialect.Decode([]byte(text), &request) != nil || !whole(request.Message) {
				continue
			}
			var loaded a2a.Task
			stored, err := wire.Marshal(&a2a.Task{History: []*a2a.Message{request.Message}})
			if err == nil {
				err = wire.Unmarshal(stored, &loaded)
			}
			if again, _ := wire.Marshal(&loaded); err != nil || !bytes.Equal(stored, again) {
				t.Fatalf("%T stored %s, and read back %s with the error %v", dialect, stored, again, err)
			}
			for _, reader := range dialects {
				if shown, err := reader.Encode(a2a.StreamResponse{Event: &loaded}); err != nil || !readable(reader, shown) {
					t.Fatalf("%T shows %s as %q with the error %v", reader, stored, shown, err)
				}
			}
		}
	})
}

// readable reports whether a client can read an event, which in JSON must be one line.
func readable(dialect Dialect, event []byte) bool {
	switch dialect.(type) {
	case GRPC:
		return proto.Unmarshal(event, new(a2apb.StreamResponse)) == nil
	case LegacyGRPC:
		return proto.Unmarshal(event, new(legacypb.StreamResponse)) == nil
	default:
		return json.Valid(event) && !bytes.ContainsAny(event, "\r\n")
	}
}

// whole is the part of the engine's validation on which encoding relies.
func whole(message *a2a.Message) bool {
	if message == nil || message.Role != a2a.MessageRoleUser {
		return false
	}
	for _, part := range message.Parts {
		if part == nil || part.Content == nil {
			return false
		}
	}
	return true
}
