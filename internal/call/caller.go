// Package call is what the edge, the router and the engine share about one A2A call:
// who makes it, which method it names, and how it is refused.
package call

import (
	"context"
	"net/http"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// Caller is what the edge established about a call. It travels with a forwarded call.
type Caller struct {
	// Owner is the authenticated principal. It is empty for anonymous callers.
	Owner   string              `json:"owner,omitempty"`
	Version a2a.ProtocolVersion `json:"version"`
	// Extensions are those that the caller asked for and the sidecar supports.
	Extensions []string `json:"extensions,omitempty"`
	// Header and Pinned go to the agent.
	Header http.Header       `json:"header,omitempty"`
	Pinned map[string]string `json:"pinned,omitempty"`

	// Hint is the node id that the request carried, if any. It is not trusted.
	Hint string `json:"-"`
	// ServedBy is the node id that the response names. The router sets it when it forwards.
	ServedBy string `json:"-"`
}

type callerKey struct{}

// With attaches the caller to a context.
func With(ctx context.Context, caller *Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// From returns the context's caller, or else an anonymous one.
func From(ctx context.Context) *Caller {
	if caller, ok := ctx.Value(callerKey{}).(*Caller); ok {
		return caller
	}
	return &Caller{Version: a2a.Version}
}
