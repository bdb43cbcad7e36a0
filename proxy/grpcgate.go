package proxy

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"io"
	"net/http"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/protobuf/proto"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

// admission is the edge's verdict on a gRPC call, on its way to the interceptor.
type admission struct {
	caller  *call.Caller
	message []byte
	err     error
}

type admissionKey struct{}

// serveGRPC admits a call and bounds its message, because gRPC decodes before any
// interceptor runs. A refused call goes on with an empty message, for gRPC to answer.
func (e *edge) serveGRPC(w http.ResponseWriter, r *http.Request) {
	var message []byte
	caller, err := e.admit(r)
	if err == nil {
		message, err = e.readGRPCMessage(r)
	}
	r = r.WithContext(context.WithValue(withRequest(r), admissionKey{}, admission{caller, message, err}))
	prefix := binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message)))
	r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(prefix), bytes.NewReader(message)))
	e.grpc.ServeHTTP(w, r)
}

// readGRPCMessage reads the one message that each A2A method takes.
func (e *edge) readGRPCMessage(r *http.Request) ([]byte, error) {
	var prefix struct {
		Compressed bool
		Size       uint32
	}
	if err := binary.Read(r.Body, binary.BigEndian, &prefix); err != nil {
		return nil, bodyFailure(err)
	}
	size := int64(prefix.Size)
	message, err := e.readBody(r, io.LimitReader(r.Body, size), size)
	if err == nil && int64(len(message)) < size {
		return nil, bodyFailure(io.ErrUnexpectedEOF)
	}
	if err == nil && prefix.Compressed {
		unzipped, notGzip := gzip.NewReader(bytes.NewReader(message))
		if notGzip != nil {
			return nil, bodyFailure(notGzip)
		}
		message, err = e.readBody(r, unzipped, -1)
	}

	if kind := wire.GRPCRequest(r.URL.Path); kind != nil && err == nil {
		if excess := wire.CheckProto(message, kind); excess != nil {
			return nil, call.Errorf(a2a.ErrInvalidRequest, "the request %v", excess)
		}
	}
	return message, err
}

// withExactData puts back the data parts that are not objects, which the SDK reads as empty ones.
func withExactData(ctx context.Context, request *a2a.SendMessageRequest) *a2a.SendMessageRequest {
	isEmptyObject := func(part *a2a.Part) bool {
		object, ok := part.Data().(map[string]any)
		return ok && len(object) == 0
	}
	var sent a2apb.SendMessageRequest
	admitted, _ := ctx.Value(admissionKey{}).(admission)
	if admitted.caller.Version != a2a.Version || request.Message == nil || !slices.ContainsFunc(request.Message.Parts, isEmptyObject) || proto.Unmarshal(admitted.message, &sent) != nil {
		return request
	}
	for i, part := range sent.GetMessage().GetParts() {
		if data := part.GetData(); data != nil {
			request.Message.Parts[i].Content = a2a.Data{Value: data.AsInterface()}
		}
	}
	return request
}
