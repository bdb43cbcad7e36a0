package dialect

import (
	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

// Current is A2A 1.0, on JSON-RPC and REST alike.
type Current struct{}

func (Current) Version() a2a.ProtocolVersion { return a2a.Version }

func (Current) Decode(data []byte, request any) error { return wire.UnmarshalStrict(data, request) }

func (Current) Encode(result any) ([]byte, error) {
	if sent, ok := result.(Sent); ok {
		result = a2a.StreamResponse{Event: sent.Event}
	}
	return wire.Marshal(result)
}
