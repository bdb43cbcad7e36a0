// Package tap lets the check command watch what an adapter and its agent say to each other.
package tap

import "context"

// Tap receives native traffic, perhaps from several goroutines. It is never shown a
// header, since those hold credentials.
type Tap interface {
	Sent(method, path string, body []byte)
	// Received gets a reply or one event, before the adapter emits what it makes of it.
	Received(name, data string)
}

type key struct{}

// With returns a context whose native traffic goes to the tap.
func With(ctx context.Context, tap Tap) context.Context { return context.WithValue(ctx, key{}, tap) }

// From returns the context's tap, or one that does nothing.
func From(ctx context.Context) Tap {
	if tap, ok := ctx.Value(key{}).(Tap); ok {
		return tap
	}
	return closed{}
}

type closed struct{}

func (closed) Sent(string, string, []byte) {}
func (closed) Received(string, string)     {}

// Open reports whether the context has a tap, for callers that must encode what they show it.
func Open(ctx context.Context) bool { return ctx.Value(key{}) != nil }
