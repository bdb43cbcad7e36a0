package native

import (
	"context"
	"net/http"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
)

// FetchOrLinger is [Client.Fetch] for an agent that works on when its caller hangs up.
// If the context ends after the request was sent, it returns at once, but leaves the
// connection open until the agent answers. The error's Linger waits for that.
func (c *Client) FetchOrLinger(ctx context.Context, request Request) ([]byte, error) {
	detached, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	attempt := &attempt{turn: ctx, hangUp: hangUp}
	send, requestID := c.prepare(detached, request, attempt), request.Header.Get(requestIDHeader) //nolint:bodyclose // Nothing is sent yet.
	replies := make(chan reply, 1)
	go func() {
		response, err := send() //nolint:bodyclose // Whoever receives it does.
		replies <- reply{response, err}
	}()

	select {
	case reply := <-replies:
		defer hangUp()
		if reply.err != nil {
			return nil, reply.err
		}
		defer reply.response.Body.Close()
		stop := context.AfterFunc(ctx, hangUp)
		defer stop()
		return ReadBody(ctx, reply.response)
	case <-ctx.Done():
	}

	answered := discard(replies, hangUp)
	failure := &adapter.Error{Kind: "connection", RequestID: requestID, Err: context.Cause(ctx)}
	if attempt.connection() == nil {
		hangUp()
		failure.NotSent = true
		return nil, failure
	}
	failure.Linger = func(ctx context.Context) {
		defer hangUp()
		select {
		case <-answered:
		case <-ctx.Done():
		}
	}
	return nil, failure
}

type reply struct {
	response *http.Response
	err      error
}

// discard hangs up on the reply unread, and then closes the channel that it returns.
func discard(replies <-chan reply, hangUp func()) <-chan struct{} {
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		defer hangUp()
		if reply := <-replies; reply.err == nil {
			_ = reply.response.Body.Close()
		}
	}()
	return answered
}
