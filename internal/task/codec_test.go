package task

import (
	"fmt"
	"testing"
)

// formatOne has a task's state and what follows its status as gaps.
const formatOne = `{"task":{"id":"task","contextId":"context",
	"history":[{"messageId":"first","role":"ROLE_USER","parts":[{"text":"hi"}]}],
	"status":{"state":"%s","timestamp":"2026-01-01T00:00:00Z",
		"message":{"messageId":"question","role":"ROLE_AGENT","parts":[{"text":"Which one?"}]}}},
	"target":{"tenant":"default","agent":"orders"},%s}`

func TestAPausedTaskOfFormatOneGoesOn(t *testing.T) {
	old := must(Decode(fmt.Appendf(nil, formatOne, "TASK_STATE_INPUT_REQUIRED", `"memory":{"k":1},"undelivered":true,
		"receipts":[{"key":"key","ended":"2026-01-01T00:00:00Z"}],"hooks":[{"config":{"id":"hook","url":"http://receiver"},"version":"0.3"}]`), "alice"))
	hook := old.Webhooks[0]
	if !old.Paused() || !old.Took("key", epoch.Add(-1)) || string(old.Memory["k"]) != "1" || old.Target.Agent != "orders" || !hook.Owed || hook.Dialect != "0.3" {
		t.Fatalf("the task is %s", picture(old))
	}
	again := after(old, Accepted{At: epoch, Message: userMessage("that one")}, Withdrawn{At: epoch})
	if !again.Paused() || again.Public.Status.Message.ID != "question" || len(again.Public.History) != 1 {
		t.Errorf("after a withdrawn answer, the task is %s", picture(again))
	}
}

func TestARunningTaskOfFormatOneCanBeEnded(t *testing.T) {
	for state, neverRan := range map[string]bool{"TASK_STATE_SUBMITTED": true, "TASK_STATE_WORKING": false} {
		old := must(Decode(fmt.Appendf(nil, formatOne, state, `"turn":"turn","receipts":[{"key":"key"}]`), "alice"))
		ended := after(old, old.Failure("a restart", !old.Dispatched(), epoch))
		if !ended.Finished() || ended.NeverRan() != neverRan || ended.Took("key", epoch.Add(-1)) == neverRan {
			t.Errorf("%s ends as %s", state, picture(ended))
		}
	}
}

func TestAQueuedFollowUpOfFormatOneIsWithdrawn(t *testing.T) {
	const queued = `{"task":{"id":"task","contextId":"context","status":{"state":"TASK_STATE_SUBMITTED"},"history":[
		{"messageId":"first","role":"ROLE_USER","parts":[{"text":"hi"}]},
		{"messageId":"question","role":"ROLE_AGENT","parts":[{"text":"Which one?"}]},
		{"messageId":"second","role":"ROLE_USER","parts":[{"text":"that one"}]}]},"turn":"turn"}`
	old := must(Decode([]byte(queued), "alice"))
	again := after(old, old.Failure("a restart", !old.Dispatched(), epoch))
	if !again.Paused() || !again.NeverRan() || again.Public.Status.Message.ID != "question" {
		t.Errorf("the task is %s", picture(again))
	}
}
