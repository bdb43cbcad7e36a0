package native_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/adapter/native"
)

// An adapter's Run can return the client's errors as they are.
func Example() {
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "2")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer agent.Close()
	client := native.New(agent.URL, nil)

	run := func(ctx context.Context, turn *adapter.Turn) (adapter.Answer, error) {
		reply, err := client.Fetch(ctx, native.Request{
			Method: http.MethodPost,
			Path:   "/chat",
			Header: http.Header{"Content-Type": {"text/plain"}},
			Body:   []byte(turn.Text()),
		})
		return adapter.Answer{Text: string(reply)}, err
	}

	_, err := run(context.Background(), &adapter.Turn{Message: a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart("Pay the bill"))})
	if failure, ok := errors.AsType[*adapter.Error](err); ok && failure.NotSent {
		fmt.Println(failure.Kind, "- offer it again in", failure.RetryAfter)
	}
	// Output: busy - offer it again in 2s
}
