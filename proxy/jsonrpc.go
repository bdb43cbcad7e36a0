package proxy

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/edge/dialect"
	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

// envelope is a JSON-RPC request. Its id stays raw, so that it is echoed exactly.
type envelope struct {
	JSONRPC string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Method  string         `json:"method"`
	Params  jsontext.Value `json:"params"`

	legacy bool
}

func (e *edge) serveJSONRPC(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "JSON-RPC calls take POST; the agent card is at "+cardPath, http.StatusMethodNotAllowed)
		return
	}
	request := &envelope{}
	x := &exchange{edge: e, w: w, r: r, framing: request}
	body, err := x.begin()
	if err == nil {
		err = request.parse(body)
	}
	if err == nil {
		x.method, x.dialect, err = request.resolve(r)
	}
	if err != nil {
		x.refuse(err)
		return
	}

	// 1.0 clients read a plain JSON refusal whatever they accept. Many 0.3 clients cannot.
	accept := r.Header.Get("Accept")
	x.errorsInStream = request.legacy && x.method.Streams && strings.Contains(accept, "text/event-stream") && !strings.Contains(accept, "application/json")
	x.run(func(params any) error {
		if len(request.Params) == 0 {
			return nil
		}
		return invalidParams(x.dialect.Decode(request.Params, params))
	})
}

func (e *envelope) parse(body []byte) error {
	err := json.Unmarshal(body, e)
	_, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	badID := len(e.ID) > 0 && !slices.Contains([]jsontext.Kind{'"', '0', 'n'}, e.ID.Kind())
	if isSyntax || badID {
		e.ID = nil
	}
	switch {
	case isSyntax:
		return call.Errorf(a2a.ErrParseError, "the body is not valid JSON: %s", wire.Explain(err))
	case err != nil:
		return call.Errorf(a2a.ErrInvalidRequest, "the body must be one JSON-RPC request: %s", wire.Explain(err))
	case badID:
		return call.Errorf(a2a.ErrInvalidRequest, "id must be a string or a number")
	case e.JSONRPC != "2.0":
		return call.Errorf(a2a.ErrInvalidRequest, `jsonrpc must be "2.0"`)
	case e.Method == "":
		return call.Errorf(a2a.ErrInvalidRequest, "method is required")
	}
	return nil
}

// resolve takes a request with no version for 0.3, unless its method exists only in 1.0.
func (e *envelope) resolve(r *http.Request) (*call.Method, dialect.Dialect, error) {
	method, implied := call.Named(e.Method), a2av0.Version
	if method != nil && method.Name == e.Method {
		implied = a2a.Version
	}
	version, err := negotiate(r, implied, false)
	e.legacy = err == nil && version == a2av0.Version
	switch {
	case err != nil:
		return nil, nil, err
	case method == nil:
		return nil, nil, call.Errorf(a2a.ErrMethodNotFound, "there is no method %.100q", e.Method)
	case version != implied:
		return nil, nil, call.Errorf(a2a.ErrMethodNotFound, "%s is a method of A2A %s, but A2A-Version says %s", e.Method, implied, version)
	case e.legacy:
		return method, dialect.Legacy{}, nil
	default:
		return method, dialect.Current{}, nil
	}
}

func (e *envelope) name() string        { return "jsonrpc" }
func (e *envelope) contentType() string { return "application/json" }

func (e *envelope) result(encoded []byte) [][]byte { return e.response(`,"result":`, encoded) }

func (e *envelope) failure(kind call.Kind, message string) (int, [][]byte) {
	failure := struct {
		Code    int         `json:"code"`
		Message string      `json:"message"`
		Data    []errorInfo `json:"data,omitempty"`
	}{Code: kind.JSONRPC, Message: message}
	if !e.legacy { // 0.3 clients fail on data that is not an object.
		failure.Data = detailsOf(kind)
	}
	encoded, _ := wire.Marshal(failure)
	status := http.StatusOK
	if kind.Transport {
		status = kind.HTTP
	}
	return status, e.response(`,"error":`, encoded)
}

// response is joined by hand: encoding it would scan the whole result again.
func (e *envelope) response(member string, value []byte) [][]byte {
	id := []byte(e.ID)
	if len(id) == 0 {
		id = []byte("null")
	}
	return [][]byte{[]byte(`{"jsonrpc":"2.0","id":`), id, []byte(member), value, []byte("}")}
}
