package e2e

import (
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

func withID(id string) func(*a2a.Message) { return func(m *a2a.Message) { m.ID = id } }

func TestARetryIsNotASecondJob(t *testing.T) {
	t.Parallel()
	agent, s := harness.Pair(t, twoCallers)
	a, b := s.As("X-Api-Key", "key-a"), s.As("X-Api-Key", "key-b")
	ids := make([]a2a.TaskID, 10)
	var senders sync.WaitGroup
	for n := range ids {
		senders.Go(func() { ids[n] = must(a.TrySend(harness.Message("sleep 0.1", withID("m")), nil)).ID })
	}
	senders.Wait()
	for _, id := range ids {
		same(t, "the task", id, ids[0])
	}
	same(t, "a streamed retry's answer", a.Stream("sleep 0.1", withID("m")).Rest().Text, "echo: sleep 0.1")
	same(t, "the number of calls", len(agent.Calls()), 1)

	a.Send("other text", withID("m"))
	a.Send("sleep 0.1", withID("m"), harness.Meta("note", "other metadata"))
	b.Send("sleep 0.1", withID("m"))
	same(t, "the number of calls after three new messages", len(agent.Calls()), 4)

	paused := a.Send("ask")
	for range 2 {
		harness.Expect(t, a.Send("42", withID("answer"), harness.To(paused)), completed, "echo: 42")
	}
	same(t, "the number of calls after a retried answer", len(agent.Calls()), 6)
}

func TestStrangersWhoCopyAnExampleShareNoTask(t *testing.T) {
	t.Parallel()
	_, s := harness.Pair(t, nil)
	for id, wantShared := range map[string]bool{"message-1": false, string(unknownTask): true} {
		first, second := s.Send("hi", withID(id)), s.Send("hi", withID(id))
		same(t, "whether two sends of "+id+" share a task", first.ID == second.ID, wantShared)
	}
}

func TestAnAnonymousRetryIsRecognizedByItsConversationOrTask(t *testing.T) {
	t.Parallel()
	agent, s := harness.Pair(t, nil)
	for range 2 {
		paused := s.Send("ask", withID("message-1"), harness.In("conversation-123"))
		harness.Expect(t, s.Send("42", withID("message-2"), harness.To(paused)), completed, "echo: 42")
	}
	s.Send("ask", withID("message-1"), harness.In("conversation-456"))
	same(t, "what the agent got", agent.Texts(), []string{"ask", "42", "ask"})
}

func TestAMessageIsNewAgainAfterTheWindow(t *testing.T) {
	t.Parallel()
	agent, s := harness.Pair(t, harness.Env{"A2A_DEDUPE_SECONDS": "1"})
	message, began := harness.Message("hi"), time.Now()
	first := must(s.TrySend(message, nil))
	harness.Eventually(t, "the message makes a new task", func() bool { return must(s.TrySend(message, nil)).ID != first.ID })
	same(t, "whether the window had passed", time.Since(began) >= time.Second, true)
	same(t, "the number of calls", len(agent.Calls()), 2)
	harness.Expect(t, s.Get(first.ID), completed, "echo: hi")
}

func TestTheRetryOfAFailedTurnGetsTheSameFailure(t *testing.T) {
	t.Parallel()
	agent, s := harness.Pair(t, nil)
	message := harness.Message("fail")
	same(t, "the retry's task", must(s.TrySend(message, nil)), must(s.TrySend(message, nil)))
	same(t, "the number of calls", len(agent.Calls()), 1)
}

func TestARetriedStreamOfVersion03HasAFinalEvent(t *testing.T) {
	t.Parallel()
	_, s := harness.Pair(t, nil)
	for range 2 {
		events := frames(rpc(s, nil, "message/stream", `{"message":{"messageId":"`+string(unknownTask)+`","role":"user","parts":[{"text":"hi"}]}}`).Body)
		same(t, "whether the last event is final", at(events[len(events)-1], "result.final"), "true")
	}
}
