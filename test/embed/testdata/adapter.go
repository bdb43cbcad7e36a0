// Package host is a program's own adapter, and its tests embed the sidecar around it.
package host

import (
	"context"
	"net/http"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/adapter/native"
)

// Plain is the adapter for an agent that takes and gives plain text.
type Plain struct {
	Name   string
	Client *native.Client
}

func (p Plain) Ready(ctx context.Context) error {
	_, err := p.Client.Fetch(ctx, native.Request{Method: http.MethodGet, Path: "/health", Repeatable: true})
	return err
}

func (p Plain) Describe(context.Context) (adapter.Description, error) {
	return adapter.Description{Name: p.Name}, nil
}

func (Plain) Check(context.Context, *adapter.Turn) error { return nil }

func (p Plain) Run(ctx context.Context, turn *adapter.Turn, _ func(adapter.Event)) (adapter.Answer, error) {
	reply, err := p.Client.Fetch(ctx, native.Request{
		Method: http.MethodPost,
		Path:   "/chat",
		Header: http.Header{"Content-Type": {"text/plain"}},
		Body:   []byte(turn.Text()),
	})
	return adapter.Answer{Text: string(reply)}, err
}
