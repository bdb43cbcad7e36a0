// The race detector adds allocations of its own.
//go:build !race

package dialect

import (
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

const bulk = 2 << 20

// bulkyMessage holds about bulk bytes. Decoding it may allocate decoding times its encoded size.
type bulkyMessage struct {
	name     string
	message  *a2a.Message
	decoding float64
}

func bulkyMessages() []bulkyMessage {
	text := strings.Repeat("A line of \"text\", with an é.\n", bulk/30)
	quoted := string(must(json.Marshal(text)))
	var keys strings.Builder
	for i := 0; keys.Len() < bulk; i++ {
		fmt.Fprintf(&keys, `"k%d":1,`, i)
	}
	var pieces a2a.ContentParts
	for range 500 {
		pieces = append(pieces, a2a.NewTextPart(text[:30*(bulk/500/30)]))
	}
	with := func(parts ...*a2a.Part) *a2a.Message {
		return &a2a.Message{ID: "m", Role: a2a.MessageRoleUser, Parts: parts}
	}
	data := func(raw string) *a2a.Message { return with(a2a.NewDataPart(json.RawMessage(raw))) }
	inMetadata := with(a2a.NewTextPart("hi"))
	inMetadata.Metadata = map[string]any{"note": text}
	return []bulkyMessage{
		{"text", with(a2a.NewTextPart(text)), 1.2},
		{"many parts", with(pieces...), 1.3},
		{"text in metadata", inMetadata, 1.2},
		{"text in data", data(`{"response":` + quoted + `}`), 1.2},
		{"tiny values", data(`{"a":[` + strings.Repeat("1,", bulk/2) + `1]}`), 1.2},
		{"small keys", data("{" + keys.String() + `"":0}`), 1.8}, // Each name is hashed, to find duplicates.
		{"file", with(a2a.NewRawPart([]byte(text))), 1.9},        // 0.3's protobuf holds base64.
	}
}

// checkAllocation requires that run allocates at most limit times the size that it returns.
func checkAllocation(t *testing.T, name string, limit float64, run func() (size int)) {
	t.Helper()
	runtime.GC() // Twice empties the pools, where a grown buffer could hide.
	runtime.GC()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	size := run()
	runtime.ReadMemStats(&after)
	ratio := float64(after.TotalAlloc-before.TotalAlloc) / float64(size)
	t.Logf("%s: %.2f times %d bytes", name, ratio, size)
	if ratio > limit {
		t.Errorf("%s allocates more than %.2f times its size", name, limit)
	}
}

// sendOf returns a send request for a message, in a dialect.
func sendOf(dialect Dialect, message *a2a.Message) []byte {
	encoded := must(dialect.Encode(Sent{message}))
	switch dialect.(type) {
	case Legacy:
		return fmt.Appendf(nil, `{"message":%s}`, encoded)
	case LegacyGRPC: // The message is the first field of a request, and the second of a response.
		encoded[0] = byte(protowire.EncodeTag(1, protowire.BytesType))
	}
	return encoded
}

func TestLargeValuesAreAllocatedOnce(t *testing.T) {
	for _, c := range bulkyMessages() {
		t.Run(c.name, func(t *testing.T) {
			task := &a2a.Task{History: []*a2a.Message{c.message}}
			stored := must(wire.Marshal(task))
			checkAllocation(t, "loading", 1.3, func() int {
				if err := wire.Unmarshal(stored, new(a2a.Task)); err != nil {
					t.Error(err)
				}
				return len(stored)
			})
			for _, dialect := range dialects {
				checkAllocation(t, fmt.Sprintf("encoding in %T", dialect), 1.2, func() int {
					return len(must(dialect.Encode(a2a.StreamResponse{Event: task})))
				})
				sent := sendOf(dialect, c.message)
				checkAllocation(t, fmt.Sprintf("decoding in %T", dialect), c.decoding, func() int {
					var request a2a.SendMessageRequest
					if err := dialect.Decode(sent, &request); err != nil || len(request.Message.Parts) != len(c.message.Parts) {
						t.Errorf("%T does not read the message: %v", dialect, err)
					}
					return len(sent)
				})
			}
		})
	}
}
