package harness

import (
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// ExpectNeverRan is [Expect] for a task that also says that the agent never got its last message.
func ExpectNeverRan(t testing.TB, task *a2a.Task, state a2a.TaskState, text string) {
	t.Helper()
	Expect(t, task, state, text)
	expectVerdict(t, task, false, "never got")
}

// ExpectMayHaveRun is [Expect] for a failed task that also says that the agent may have done the work.
func ExpectMayHaveRun(t testing.TB, task *a2a.Task, text string) {
	t.Helper()
	Expect(t, task, a2a.TaskStateFailed, text)
	expectVerdict(t, task, true, "may have done")
}

func expectVerdict(t testing.TB, task *a2a.Task, mayHaveRun bool, words string) {
	t.Helper()
	const key = "a2a-sidecar/may_have_run"
	status := task.Status.Message
	if task.Metadata[key] != mayHaveRun || status.Metadata[key] != mayHaveRun || len(status.Parts) != 2 {
		t.Fatalf("the task has the metadata %v, and its status %v and %d parts; want %s=%t and 2 parts", task.Metadata, status.Metadata, len(status.Parts), key, mayHaveRun)
	}
	ExpectWords(t, status.Parts[1].Text(), words)
}
