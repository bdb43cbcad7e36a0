package replicas

import (
	"net/http"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

// WithPush allows push notifications to the tests' receivers.
var WithPush = harness.Env{"A2A_PUSH_ALLOWED_HOSTS": "127.0.0.1"}

func must[T any](result T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
}

// UseEveryTaskMethod makes nine calls that carry a task id, on two paused tasks of one
// owner. The replicas need [WithPush].
func UseEveryTaskMethod(t *testing.T, client *a2aclient.Client, owner *Replica, answered, canceled *a2a.Task) {
	ctx, gate := t.Context(), string(answered.ID)
	harness.Expect(t, must(client.GetTask(ctx, &a2a.GetTaskRequest{ID: answered.ID}))(t), a2a.TaskStateInputRequired, "Which order?")

	receiver, _ := harness.Serve(t, "127.0.0.1:0", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	created := must(client.CreateTaskPushConfig(ctx, &a2a.PushConfig{TaskID: answered.ID, ID: "hook", URL: receiver}))(t)
	got := must(client.GetTaskPushConfig(ctx, &a2a.GetTaskPushConfigRequest{TaskID: answered.ID, ID: created.ID}))(t)
	listed := must(client.ListTaskPushConfigs(ctx, &a2a.ListTaskPushConfigRequest{TaskID: answered.ID}))(t)
	err := client.DeleteTaskPushConfig(ctx, &a2a.DeleteTaskPushConfigRequest{TaskID: answered.ID, ID: created.ID})
	if got.URL != receiver || len(listed) != 1 || err != nil {
		t.Errorf("got the configuration %+v, the list %v, and on deleting the error %v", got, listed, err)
	}

	// The agent holds its answer back until an event has come through, so nothing may buffer.
	answer := &a2a.SendMessageRequest{Message: harness.Message("hold "+gate, harness.To(answered))}
	sent := harness.Open(t, client.SendStreamingMessage(ctx, answer)).UntilMilestone("workflow.started")
	subscribed := harness.Open(t, client.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: answered.ID}))
	owner.Agent.Release(gate)
	for _, stream := range []*harness.Stream{sent.Rest(), subscribed.Rest()} {
		if stream.Task.Status.State != a2a.TaskStateCompleted || stream.Text != "echo: hold "+gate {
			t.Errorf("a stream ended as %s with %q", stream.Task.Status.State, stream.Text)
		}
	}

	harness.Expect(t, must(client.CancelTask(ctx, &a2a.CancelTaskRequest{ID: canceled.ID}))(t), a2a.TaskStateCanceled, "")
	if _, err := client.CancelTask(ctx, &a2a.CancelTaskRequest{ID: answered.ID}); err == nil || !strings.Contains(err.Error(), "finished already") {
		t.Errorf("the owner's refusal arrived as %v", err)
	}
}

// ExpectNoForwarding uses every binding through a balancer that should find the owner by
// itself: of a task, and of a conversation whose id a sidecar made.
func ExpectNoForwarding(t *testing.T, all []*Replica, url string) {
	for i, binding := range harness.Bindings {
		t.Run(binding.String(), func(t *testing.T) {
			owner := all[i%len(all)]
			var first *a2a.Task
			for first == nil || !owner.Owns(first) {
				first = owner.Send("ask")
			}
			client, before := binding.Dial(t, url, Alice), Forwarded(all)
			var last *a2a.Task
			for range all { // Round robin cannot be right every time.
				last, _ = must(client.SendMessage(t.Context(), &a2a.SendMessageRequest{Message: harness.Message("ask", harness.In(first.ContextID))}))(t).(*a2a.Task)
			}
			UseEveryTaskMethod(t, client, owner, first, last)
			if forwarded := Forwarded(all) - before; forwarded != 0 {
				t.Errorf("%v calls were forwarded", forwarded)
			}
		})
	}
}
