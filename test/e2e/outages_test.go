package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
	"github.com/a2a-sidecar/a2a-sidecar/test/scripted"
)

func awaitAgentMissed(s *harness.Sidecar) {
	s.T.Helper()
	harness.Eventually(s.T, "the agent is missed", func() bool { return s.Metric("a2a_agent_ready") == 0 })
}

func TestMessagesToAStoppedAgentCanBeSentAgain(t *testing.T) {
	t.Parallel()
	agent, s := harness.Pair(t, harness.Env{"A2A_TASK_TIMEOUT_SECONDS": "2"})
	paused := s.Send("ask")
	message, answer := harness.Message("hi"), harness.Message("42", harness.To(paused))
	agent.Stop()
	awaitAgentMissed(s)

	streamed, detached := s.Stream("streamed"), s.Async("detached")
	requireUnavailable(t, errorOf(s.TrySend(message, nil)), "1", "never got the message")
	requireUnavailable(t, errorOf(s.TrySend(answer, nil)), "1", "still waits")
	harness.ExpectNeverRan(t, streamed.Rest().Task, failed, "Agent processing failed")
	harness.ExpectNeverRan(t, s.Await(detached.ID), failed, "Agent processing failed")
	harness.ExpectNeverRan(t, s.Get(paused.ID), inputRequired, "Which order?")

	harness.Serve(t, strings.TrimPrefix(agent.URL, "http://"), agent)
	harness.Expect(t, must(s.TrySend(message, nil)), completed, "echo: hi")
	done := must(s.TrySend(answer, nil))
	harness.Expect(t, done, completed, "echo: 42")
	same(t, "the metadata of the answered task", done.Metadata, nil)
	same(t, "what the agent got", agent.Texts(), []string{"ask", "hi", "42"})
}

func TestATurnThatAwaitsTheAgentsReturnShowsEveryMilestone(t *testing.T) {
	t.Parallel()
	agent, s := harness.Pair(t, nil)
	agent.Stop()
	awaitAgentMissed(s)
	stream := s.Stream("hi")
	time.Sleep(300 * time.Millisecond) // The outage outlasts the first offers, of which nothing shows.
	harness.Serve(t, strings.TrimPrefix(agent.URL, "http://"), agent)
	same(t, "the milestones", stream.Rest().Milestones, scripted.Milestones)
	same(t, "the answer", stream.Text, "echo: hi")
}

func TestAnAgentThatCannotListItsSkillsStaysInService(t *testing.T) {
	t.Parallel()
	agent := &scripted.Agent{}
	var broken atomic.Value
	broken.Store("/nothing")
	url, _ := harness.Serve(t, "127.0.0.1:0", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if prefix, _ := broken.Load().(string); strings.HasPrefix(r.URL.Path, prefix) {
			w.WriteHeader(http.StatusInternalServerError)
		} else {
			agent.ServeHTTP(w, r)
		}
	}))
	s := harness.Start(t, url, nil)
	broken.Store("/") // After an absence, the sidecar asks for the skills at once.
	awaitAgentMissed(s)
	broken.Store("/agents")

	s.AwaitReady()
	s.AwaitLog("does not list its skills")
	harness.ExpectWords(t, fetchCard(s, nil).Body, "pedidos")
	harness.Expect(t, s.Send("hi"), completed, "echo: hi")
}

func TestEveryBindingSaysWhetherTheAgentMayHaveRun(t *testing.T) {
	t.Parallel()
	agent := startBusyAgent(t, http.StatusTooManyRequests, "60")
	s := harness.Start(t, agent.URL, lessThanAMinute)
	for _, binding := range harness.Bindings {
		t.Run(binding.String(), func(t *testing.T) {
			client := binding.Dial(t, s.URL, nil)
			streamAndGet := func(message *a2a.Message) []*a2a.Task {
				streamed := harness.Open(t, client.SendStreamingMessage(t.Context(), &a2a.SendMessageRequest{Message: message})).Rest().Task
				return []*a2a.Task{streamed, must(client.GetTask(t.Context(), &a2a.GetTaskRequest{ID: streamed.ID}))}
			}
			agent.refusals.Store(0)
			paused := s.Send("ask")
			for _, task := range streamAndGet(harness.Message("fail")) {
				harness.ExpectMayHaveRun(t, task, "Agent processing failed")
			}
			agent.refusals.Store(1000)
			for _, task := range streamAndGet(harness.Message("hi")) {
				harness.ExpectNeverRan(t, task, failed, "Agent processing failed")
			}
			for _, task := range streamAndGet(harness.Message("42", harness.To(paused))) {
				harness.ExpectNeverRan(t, task, inputRequired, "Which order?")
			}
		})
	}
}
