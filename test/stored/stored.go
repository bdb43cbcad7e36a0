// Package stored knows what the kept stores of the second format hold, as a file and in PostgreSQL.
package stored

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/go-cmp/cmp"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

const forever = "2000000000"

// Settings are those under which the stores were made.
var Settings = harness.With(harness.Mapped, harness.Env{
	"A2A_AUTH_MODE": "api_key", "A2A_AUTH_API_KEYS": "a=key-a,b=key-b", "A2A_PUSH_ALLOWED_HOSTS": "127.0.0.1",
	"A2A_RETENTION_SECONDS": forever, "A2A_PAUSED_RETENTION_SECONDS": forever, "A2A_DEDUPE_SECONDS": forever,
})

// tasks are as the sidecar last showed them, before it was killed.
type tasks struct {
	Done, Failed, Paused, Running *a2a.Task
	// Answered has an answer that waits behind Running.
	Answered *a2a.Task
	// Gone has expired, and only its receipt is left.
	Gone *a2a.Task
}

// ExpectWhole starts a sidecar on a kept store, whose tasks are in testdata/format-2.json.
func ExpectWhole(t *testing.T, store harness.Env) {
	var kept tasks
	text, err := os.ReadFile("testdata/format-2.json")
	if err == nil {
		err = json.Unmarshal(text, &kept)
	}
	if err != nil {
		t.Fatal(err)
	}
	agent, s := harness.Pair(t, harness.With(Settings, store))
	owner := s.As("X-Api-Key", "key-a")

	for _, task := range []*a2a.Task{kept.Done, kept.Failed, kept.Paused} {
		same(t, "the task", owner.Get(task.ID), task)
	}
	harness.ExpectMayHaveRun(t, owner.Await(kept.Running.ID), "Processing was interrupted by a restart")
	harness.ExpectNeverRan(t, owner.Await(kept.Answered.ID), a2a.TaskStateInputRequired, "Which order?")
	_, err = s.As("X-Api-Key", "key-b").TryGet(kept.Done.ID)
	harness.ExpectError(t, err, -32001)

	expectList(t, owner, "chat", kept.Paused, kept.Done)
	expectWebhook(t, owner, kept.Paused)
	expectReceipts(t, owner, kept)

	harness.Expect(t, owner.Send("42", harness.To(kept.Paused)), a2a.TaskStateCompleted, "echo: 42")
	harness.Expect(t, owner.Send("7", withID("answer"), harness.To(kept.Answered)), a2a.TaskStateCompleted, "echo: 7")
	owner.Send("again", harness.In("remembered"))
	var remembered []any
	for _, call := range agent.Calls() {
		remembered = append(remembered, call.Payload["last_answer"])
	}
	same(t, "what each turn remembered", remembered, []any{"Which order?", "Which order?", "echo: my name is Alice"})
}

func expectList(t *testing.T, owner harness.Client, contextID string, want ...*a2a.Task) {
	var list a2a.ListTasksResponse
	if err := owner.Call("ListTasks", &a2a.ListTasksRequest{ContextID: contextID, IncludeArtifacts: true}, &list); err != nil {
		t.Fatal(err)
	}
	same(t, "the conversation's tasks", list.Tasks, want)
}

// expectWebhook also deletes it, since its receiver is long gone.
func expectWebhook(t *testing.T, owner harness.Client, task *a2a.Task) {
	var hook a2a.PushConfig
	name := map[string]any{"taskId": task.ID, "id": "hook"}
	same(t, "the error from reading the hook", owner.Call("GetTaskPushNotificationConfig", name, &hook), nil)
	same(t, "the hook's token", hook.Token, "token")
	same(t, "the error from deleting it", owner.Call("DeleteTaskPushNotificationConfig", name, nil), nil)
}

func expectReceipts(t *testing.T, owner harness.Client, kept tasks) {
	same(t, "the task of a retried message", owner.Send("olá", withID("first"), harness.In("chat")).ID, kept.Done.ID)
	_, err := owner.TrySend(harness.Message("pay", withID("payment")), nil)
	harness.ExpectError(t, err, -32001, string(kept.Gone.ID), "not run again")
}

func withID(id string) func(*a2a.Message) { return func(m *a2a.Message) { m.ID = id } }

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
