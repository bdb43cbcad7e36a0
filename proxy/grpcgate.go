package proxy

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"io"
	"net/http"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

// admission is the edge's verdict on a gRPC call, on its way to the interceptor.
type admission struct {
	caller *call.Caller
	err    error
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
	r = r.WithContext(context.WithValue(withRequest(r), admissionKey{}, admission{caller, err}))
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

	name := strings.Replace(strings.TrimPrefix(r.URL.Path, "/"), "/", ".", 1)
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
	if method, isMethod := found.(protoreflect.MethodDescriptor); isMethod && err == nil {
		if excess := wire.CheckProto(message, method.Input()); excess != nil {
			return nil, call.Errorf(a2a.ErrInvalidRequest, "the request %v", excess)
		}
	}
	return message, err
}
