package envoy

import (
	"testing"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"

	"github.com/a2a-sidecar/a2a-sidecar/internal/node"
)

// Whatever a request holds, only node ids are read out of it.
func FuzzRequest(f *testing.F) {
	const id = "0a0b0c0d-0000-4000-8000-000000000000"
	f.Add("/a2a", "application/json", []byte(`{"params":{"message":{"taskId":"`+id+`"}}}`))
	f.Add("/a2a/rest/tasks/"+id+":cancel", "", []byte{})
	f.Add("/lf.a2a.v1.A2AService/GetTask", "application/grpc", []byte("\x00\x00\x00\x00\x26\x12\x24"+id))
	f.Fuzz(func(t *testing.T, path, contentType string, body []byte) {
		var r request
		r.readHeaders(&core.HeaderMap{Headers: []*core.HeaderValue{{Key: ":path", RawValue: []byte(path)}, {Key: "content-type", RawValue: []byte(contentType)}}})
		r.readBody(body)
		for _, found := range r.nodes() {
			if !node.Valid(found) {
				t.Errorf("%q is taken for a node id", found)
			}
		}
	})
}
