package e2e

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
	"github.com/a2a-sidecar/a2a-sidecar/test/stored"
)

// unpack returns the path of a copy of a kept store.
func unpack(t *testing.T, name string) string {
	packed := must(os.Open(filepath.Join("testdata", name)))
	defer packed.Close()
	path := filepath.Join(t.TempDir(), "tasks.db")
	check(os.WriteFile(path, must(io.ReadAll(must(gzip.NewReader(packed)))), 0o600))
	return path
}

// The file was left by a killed sidecar, and the JSON is the list that it last gave.
// Never make either again: a new format needs a migration, and files of its own.
func TestAStoreOfTheFirstFormatOpensWhole(t *testing.T) {
	t.Parallel()
	path := unpack(t, "format-1.db.gz")
	var before, after a2a.ListTasksResponse
	check(json.Unmarshal(must(os.ReadFile("testdata/format-1.json")), &before))
	running, paused, done := before.Tasks[0], before.Tasks[1], before.Tasks[3]

	const forever = "2000000000"
	agent, s := harness.Pair(t, harness.With(twoCallers, harness.Env{
		"A2A_STORE": path, "A2A_PUSH_ALLOWED_HOSTS": "hooks.invalid", "A2A_DATA_KEYS": "order",
		"A2A_RETENTION_SECONDS": forever, "A2A_PAUSED_RETENTION_SECONDS": forever, "A2A_DEDUPE_SECONDS": forever,
	}))
	owner := s.As("X-Api-Key", "key-a")
	check(owner.Call("ListTasks", &a2a.ListTasksRequest{IncludeArtifacts: true, ContextID: "conversation"}, &after))
	same(t, "the conversation's tasks", after.Tasks, []*a2a.Task{paused, done})
	same(t, "the failed task", owner.Get(before.Tasks[2].ID), before.Tasks[2])
	harness.Expect(t, owner.Get(running.ID), failed, "Processing was interrupted by a restart")
	harness.ExpectError(t, errorOf(s.As("X-Api-Key", "key-b").TryGet(done.ID)), -32001)
	same(t, "the node", s.Node, string(done.ID[:8]))
	same(t, "the hook", at(rpc(s, owner.Header, "GetTaskPushNotificationConfig", `{"taskId":"`+string(paused.ID)+`","id":"hook"}`).Body, "result.token"), "token")

	retry := owner.Send("olá", withID("first"), harness.In("conversation"), harness.Data(`{"order":{"id":9007199254740993,"items":[]}}`))
	same(t, "the task of a retried message", retry.ID, done.ID)
	harness.Expect(t, owner.Send("42", harness.To(paused)), completed, "echo: 42")
	call := agent.Calls()[0]
	same(t, "where the answer went", []string{call.Tenant, call.Agent, call.Session()}, []string{"north", "pedidos", "ccc3f853-a09a-5ada-a578-3e77e03e468c"})
}

// The file was left by a killed sidecar. Never make it again.
func TestAStoreOfTheSecondFormatOpensWhole(t *testing.T) {
	t.Parallel()
	stored.ExpectWhole(t, harness.Env{"A2A_STORE": unpack(t, "format-2.db.gz")})
}
