package envoy

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	_ "github.com/a2aproject/a2a-go/a2apb"       // The descriptors of the 0.3 service,
	_ "github.com/a2aproject/a2a-go/v2/a2apb/v1" // and of the 1.0 one.
	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"github.com/go-json-experiment/json"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/a2a-sidecar/a2a-sidecar/internal/node"
	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

// grpcPrefixBytes are a compression flag and a length.
const grpcPrefixBytes = 5

// request is what an HTTP request says about where it belongs. It has not been
// authenticated, so only ids are read, and what cannot be read is passed over.
type request struct {
	path, hint string
	isGRPC     bool
	// taskID is the field of that name. id is a task's only if there is no taskID.
	taskID, id, contextID string
}

// nodes returns the node ids that the request names, the most telling first.
func (r *request) nodes() []string {
	named := []string{node.Of(taskIn(r.path)), node.Of(cmp.Or(r.taskID, r.id)), r.hint, node.Of(r.contextID)}
	return slices.DeleteFunc(named, func(id string) bool { return !node.Valid(id) })
}

// taskIn returns the task id in a REST path, or in a resource name of A2A 0.3.
func taskIn(name string) string {
	name, _, _ = strings.Cut("/"+name, "?")
	at := strings.LastIndex(name, "/tasks/")
	if at < 0 {
		return ""
	}
	id, _, _ := strings.Cut(name[at+len("/tasks/"):], "/")
	id, _, _ = strings.Cut(id, ":")
	return id
}

func (r *request) readHeaders(headers *core.HeaderMap) {
	for _, header := range headers.GetHeaders() {
		switch value := cmp.Or(string(header.GetRawValue()), header.GetValue()); strings.ToLower(header.GetKey()) {
		case ":path":
			r.path = value
		case "content-type":
			r.isGRPC = strings.HasPrefix(value, "application/grpc")
		case strings.ToLower(node.Header):
			r.hint = strings.ToLower(value)
		}
	}
}

func (r *request) readBody(body []byte) {
	if !r.isGRPC {
		r.readJSON(body)
		return
	}
	if kind := wire.GRPCRequest(r.path); kind != nil && len(body) > grpcPrefixBytes && body[0] == 0 {
		r.readProto(kind, body[grpcPrefixBytes:])
	}
}

func (r *request) readJSON(body []byte) {
	type message struct{ TaskID, ContextID string }
	var sent struct {
		Message message // REST
		Params  struct {
			Message    message
			TaskID, ID string
		}
	}
	_ = json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), &sent, json.MatchCaseInsensitiveNames(true))
	inner := cmp.Or(sent.Params.Message, sent.Message)
	r.taskID, r.id, r.contextID = cmp.Or(inner.TaskID, sent.Params.TaskID), sent.Params.ID, inner.ContextID
}

// readProto goes by the fields' names, whose numbers differ from method to method.
func (r *request) readProto(kind protoreflect.MessageDescriptor, encoded []byte) {
	for field, value := range wire.ProtoFields(encoded, kind) {
		if field == nil {
			continue
		}
		switch field.Name() {
		case "task_id":
			r.taskID = string(value)
		case "id":
			r.id = string(value)
		case "name", "parent":
			r.id = taskIn(string(value))
		case "context_id":
			r.contextID = string(value)
		case "message", "request":
			if inner := field.Message(); inner != nil && inner.Name() == "Message" {
				r.readProto(inner, value)
			}
		}
	}
}
