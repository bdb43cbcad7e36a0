package e2e

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

// attempt calls one method about a task.
type attempt struct {
	method string
	call   func(id a2a.TaskID) error
	// owner is what the owner gets for a running, a paused and a finished task.
	owner [3]error
}

func errorOf[T any](_ T, err error) error { return err }

func firstError(events iter.Seq2[a2a.Event, error]) error {
	for _, err := range events {
		return err
	}
	return errors.New("the stream is empty")
}

// attempts are in an order in which the owner can make them all on one task.
func attempts(ctx context.Context, c *a2aclient.Client, hookURL string) []attempt {
	answer := func(id a2a.TaskID) *a2a.SendMessageRequest {
		return &a2a.SendMessageRequest{Message: harness.Message("ask", harness.To(&a2a.Task{ID: id}))}
	}
	onlyPaused := [3]error{a2a.ErrUnsupportedOperation, nil, a2a.ErrUnsupportedOperation}
	return []attempt{
		{method: "get", call: func(id a2a.TaskID) error { return errorOf(c.GetTask(ctx, &a2a.GetTaskRequest{ID: id})) }},
		{method: "subscribe", owner: [3]error{2: a2a.ErrUnsupportedOperation}, call: func(id a2a.TaskID) error {
			return firstError(c.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: id}))
		}},
		{method: "create a hook", call: func(id a2a.TaskID) error {
			return errorOf(c.CreateTaskPushConfig(ctx, &a2a.PushConfig{TaskID: id, ID: "hook", URL: hookURL}))
		}},
		{method: "get a hook", call: func(id a2a.TaskID) error {
			return errorOf(c.GetTaskPushConfig(ctx, &a2a.GetTaskPushConfigRequest{TaskID: id, ID: "hook"}))
		}},
		{method: "list hooks", call: func(id a2a.TaskID) error {
			return errorOf(c.ListTaskPushConfigs(ctx, &a2a.ListTaskPushConfigRequest{TaskID: id}))
		}},
		{method: "delete a hook", call: func(id a2a.TaskID) error {
			return c.DeleteTaskPushConfig(ctx, &a2a.DeleteTaskPushConfigRequest{TaskID: id, ID: "hook"})
		}},
		{method: "send", owner: onlyPaused, call: func(id a2a.TaskID) error { return errorOf(c.SendMessage(ctx, answer(id))) }},
		{method: "stream", owner: onlyPaused, call: func(id a2a.TaskID) error { return firstError(c.SendStreamingMessage(ctx, answer(id))) }},
		{method: "cancel", owner: [3]error{2: a2a.ErrTaskNotCancelable}, call: func(id a2a.TaskID) error {
			return errorOf(c.CancelTask(ctx, &a2a.CancelTaskRequest{ID: id}))
		}},
	}
}

func TestOnlyItsOwnerCanTellThatATaskExists(t *testing.T) {
	t.Parallel()
	hookURL, _ := harness.Serve(t, "127.0.0.1:0", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	agent, s := harness.Pair(t, harness.With(twoCallers, harness.Env{"A2A_PUSH_ALLOWED_HOSTS": "127.0.0.1"}))
	defer agent.Release("never")
	a := s.As("X-Api-Key", "key-a")

	for _, binding := range harness.Bindings {
		t.Run(binding.String(), func(t *testing.T) {
			ctx := t.Context()
			owner, other, nobody := binding.Dial(t, s.URL, a.Header), binding.Dial(t, s.URL, harness.Header{"X-Api-Key": "key-b"}), binding.Dial(t, s.URL, nil)
			others, nobodys := attempts(ctx, other, hookURL), attempts(ctx, nobody, hookURL)
			for kind, task := range []*a2a.Task{a.Async("hold never"), a.Send("ask"), a.Send("hi")} {
				for n, owners := range attempts(ctx, owner, hookURL) {
					what := fmt.Sprintf("%s on a task that is %s", owners.method, task.Status.State)
					if task.Status.State == inputRequired {
						a.Await(task.ID) // The owner's last attempt may have answered it.
					}
					before := a.Get(task.ID).Status
					if got, missing := others[n].call(task.ID), others[n].call(unknownTask); !errors.Is(got, a2a.ErrTaskNotFound) || got.Error() != missing.Error() {
						t.Errorf("%s gives another caller %q, and an unknown id gives %q", what, got, missing)
					}
					requireUnauthenticated(t, what, nobodys[n].call(task.ID))
					same(t, "the status after the others' attempts", a.Get(task.ID).Status, before)
					if got := owners.call(task.ID); !errors.Is(got, owners.owner[kind]) {
						t.Errorf("%s gives its owner %v, want %v", what, got, owners.owner[kind])
					}
				}
			}

			must(owner.GetExtendedAgentCard(ctx, &a2a.GetExtendedAgentCardRequest{}))
			requireUnauthenticated(t, "the extended card", errorOf(nobody.GetExtendedAgentCard(ctx, &a2a.GetExtendedAgentCardRequest{})))
			if binding.Lists() {
				list := &a2a.ListTasksRequest{ContextID: a.Send("hi").ContextID}
				same(t, "the numbers of tasks that each sees", []int{len(must(owner.ListTasks(ctx, list)).Tasks), must(other.ListTasks(ctx, list)).TotalSize}, []int{1, 0})
				requireUnauthenticated(t, "the list", errorOf(nobody.ListTasks(ctx, list)))
			}
		})
	}
}

// requireUnauthenticated also takes the bare status, which is all that some clients report.
func requireUnauthenticated(t *testing.T, what string, err error) {
	t.Helper()
	if !errors.Is(err, a2a.ErrUnauthenticated) {
		harness.ExpectWords(t, fmt.Sprint(what, ": ", err), "401 Unauthorized")
	}
}

func TestTwoCallersWithOneContextReachDifferentSessions(t *testing.T) {
	t.Parallel()
	agent, s := harness.Pair(t, twoCallers)
	for _, key := range []string{"key-a", "key-b", "key-a"} {
		same(t, "the context", s.As("X-Api-Key", key).Send("hi", harness.In("shared")).ContextID, "shared")
	}
	calls := agent.Calls()
	same(t, "which sessions are one", []bool{calls[0].Session() == calls[1].Session(), calls[0].Session() == calls[2].Session()}, []bool{false, true})
}

func TestOnlyListedHeadersAndPinnedClaimsReachTheAgent(t *testing.T) {
	t.Parallel()
	agent, s := harness.Pair(t, harness.With(twoCallers, harness.Env{
		"A2A_PASS_HEADERS": "x-locale", "A2A_PINNED_FIELDS": "customer_key=sub", "A2A_DATA_KEYS": "customer_key,context", "A2A_NATIVE_DETAILS": "false",
	}))
	header := harness.Header{"X-Api-Key": "key-a", "X-Locale": "pt-BR", "Cookie": "private", "Authorization": "Bearer private"}
	for _, binding := range harness.Bindings {
		message := harness.Message("hi")
		message.Parts = append(message.Parts, a2a.NewDataPart(map[string]any{"customer_key": "b", "context": map[string]any{"customer_key": "b"}}))
		stream := harness.Open(t, binding.Dial(t, s.URL, header).SendStreamingMessage(t.Context(), &a2a.SendMessageRequest{Message: message})).Rest()
		same(t, "the number of milestones", len(stream.Milestones), 7)
		for _, event := range stream.Events {
			same(t, "an event's payload", event.Meta()["framework_payload"], nil)
		}
		same(t, "the answer's parts", len(s.As("X-Api-Key", "key-a").Get(stream.Task.ID).Artifacts[0].Parts), 1)
	}
	for _, call := range agent.Calls() {
		lacks(t, fmt.Sprint(call.Header), "key-a", "private")
		same(t, "what arrives", fmt.Sprintln(call.Header.Get("X-Locale"), call.Payload["customer_key"], call.Payload["context"]), "pt-BR a map[]\n")
	}
}
