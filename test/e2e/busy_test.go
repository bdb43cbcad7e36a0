package e2e

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
	"github.com/a2a-sidecar/a2a-sidecar/test/scripted"
)

// busyAgent turns messages away while it has refusals left.
type busyAgent struct {
	harness.Agent
	refusals atomic.Int32
}

// withBusyAgents runs a test for each adapter, and each way to say "not now".
func withBusyAgents(t *testing.T, retryAfter string, env harness.Env, test func(*testing.T, *busyAgent, *harness.Sidecar)) {
	for name, adapter := range map[string]harness.Env{"gateway": nil, "mapping": harness.Mapped} {
		for _, status := range []int{http.StatusTooManyRequests, http.StatusServiceUnavailable} {
			t.Run(name+" "+http.StatusText(status), func(t *testing.T) {
				t.Parallel()
				agent := startBusyAgent(t, status, retryAfter)
				test(t, agent, harness.Start(t, agent.URL, harness.With(env, adapter)))
			})
		}
	}
}

func startBusyAgent(t *testing.T, status int, retryAfter string) *busyAgent {
	agent := &busyAgent{Agent: harness.Agent{Agent: &scripted.Agent{}}}
	agent.URL, agent.Stop = harness.Serve(t, "127.0.0.1:0", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost || agent.refusals.Add(-1) < 0 {
			agent.ServeHTTP(w, r)
			return
		}
		if retryAfter != "" {
			w.Header().Set("Retry-After", retryAfter)
		}
		w.WriteHeader(status)
	}))
	return agent
}

func TestATurnIsOfferedAgainToABusyAgent(t *testing.T) {
	t.Parallel()
	withBusyAgents(t, "0", nil, func(t *testing.T, agent *busyAgent, s *harness.Sidecar) {
		agent.refusals.Store(2)
		paused := s.Send("ask")
		harness.Expect(t, paused, inputRequired, "Which order?")
		agent.refusals.Store(2)
		harness.Expect(t, s.Send("42", harness.To(paused)), completed, "echo: 42")
		agent.refusals.Store(2)
		same(t, "the streamed answer", s.Stream("hi").Rest().Text, "echo: hi")
		same(t, "what the agent took", agent.Texts(), []string{"ask", "42", "hi"})
	})
}

// lessThanAMinute keeps a stream from waiting out an agent that asks for a minute.
var lessThanAMinute = harness.Env{"A2A_TASK_TIMEOUT_SECONDS": "30"}

func TestCallersWhoWaitAreToldThatTheAgentStaysBusy(t *testing.T) {
	t.Parallel()
	withBusyAgents(t, "60", lessThanAMinute, func(t *testing.T, agent *busyAgent, s *harness.Sidecar) {
		paused := s.Send("ask")
		message, answer := harness.Message("pay"), harness.Message("42", harness.To(paused))
		agent.refusals.Store(1000)
		requireUnavailable(t, errorOf(s.TrySend(message, nil)), "60", "never got the message")
		requireUnavailable(t, errorOf(s.TrySend(answer, nil)), "60", "still waits")
		harness.ExpectNeverRan(t, s.Get(paused.ID), inputRequired, "Which order?")
		harness.ExpectNeverRan(t, s.Stream("hi").Rest().Task, failed, "Agent processing failed")
		harness.ExpectNeverRan(t, s.Stream("7", harness.To(paused)).Rest().Task, inputRequired, "Which order?")

		agent.refusals.Store(0)
		harness.Expect(t, must(s.TrySend(message, nil)), completed, "echo: pay")
		harness.Expect(t, must(s.TrySend(answer, nil)), completed, "echo: 42")
		same(t, "what the agent took", agent.Texts(), []string{"ask", "pay", "42"})
	})
}

func TestATurnThatNobodyWaitsForOutlastsABusyAgent(t *testing.T) {
	t.Parallel()
	const longerThanACallerWaits = "4"
	agent := startBusyAgent(t, http.StatusTooManyRequests, longerThanACallerWaits)
	gateway, mapping := harness.Start(t, agent.URL, nil), harness.Start(t, agent.URL, harness.Mapped)
	agent.refusals.Store(2)
	first, second := gateway.Async("one"), mapping.Async("two")
	harness.Expect(t, gateway.Await(first.ID), completed, "echo: one")
	harness.Expect(t, mapping.Await(second.ID), completed, "echo: two")
	same(t, "the number of calls", len(agent.Calls()), 2)
}

func TestTheTimeoutEndsTheWaitForABusyAgent(t *testing.T) {
	t.Parallel()
	withBusyAgents(t, "0", harness.Env{"A2A_TASK_TIMEOUT_SECONDS": "1"}, func(t *testing.T, agent *busyAgent, s *harness.Sidecar) {
		agent.refusals.Store(1000)
		harness.ExpectNeverRan(t, s.Await(s.Async("hi").ID), failed, "Agent processing failed")
	})
}

func TestA503WithoutRetryAfterMayHaveRun(t *testing.T) {
	t.Parallel()
	agent := startBusyAgent(t, http.StatusServiceUnavailable, "")
	agent.refusals.Store(1)
	harness.ExpectMayHaveRun(t, harness.Start(t, agent.URL, nil).Send("pay"), "Agent processing failed")
	same(t, "the number of later calls", len(agent.Calls()), 0)
}
