package e2e

import (
	"testing"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
	"github.com/a2a-sidecar/a2a-sidecar/test/scripted"
)

func TestTheNextTurnWaitsForACanceledOneThatTheAgentWorksOn(t *testing.T) {
	t.Parallel()
	agent, s := harness.Pair(t, nil)
	slow := s.Stream("hold on", harness.In("c")).UntilMilestone("workflow.started")
	s.Cancel(slow.Task.ID)
	regretted, next := s.Async("regretted", harness.In("c")), s.Stream("next", harness.In("c"))
	harness.Expect(t, s.Send("elsewhere"), completed, "echo: elsewhere")
	same(t, "the state of the turn behind it", s.Get(regretted.ID).Status.State, submitted)
	harness.Expect(t, s.Cancel(regretted.ID), canceled, "")
	same(t, "whether the agent saw a disconnect", agent.Calls()[0].HungUp, false)

	agent.Release("on")
	same(t, "the next turn's milestones", next.Rest().Milestones, scripted.Milestones)
	same(t, "the next turn's answer", next.Text, "echo: next")
	same(t, "what the agent got", agent.Texts(), []string{"hold on", "elsewhere", "next"})
}

func TestTurnsThatTimeOutBehindAnAbandonedOneNeverRun(t *testing.T) {
	t.Parallel()
	agent, s := harness.Pair(t, harness.Env{"A2A_TASK_TIMEOUT_SECONDS": "2"})
	harness.ExpectMayHaveRun(t, s.Send("hold on", harness.In("c")), "Processing timed out")
	first, second := s.Async("first", harness.In("c")), harness.Message("second", harness.In("c"))
	harness.ExpectNeverRan(t, must(s.TrySend(second, nil)), failed, "Processing timed out")
	harness.ExpectNeverRan(t, s.Get(first.ID), failed, "Processing timed out")

	agent.Release("on")
	harness.Expect(t, must(s.TrySend(second, nil)), completed, "echo: second")
	same(t, "what the agent got", agent.Texts(), []string{"hold on", "second"})
}

func TestTurnsBeyondTheAgentsConcurrencyWaitFairly(t *testing.T) {
	t.Parallel()
	agent, s := harness.Pair(t, harness.With(twoCallers, harness.Env{"A2A_AGENT_CONCURRENCY": "1"}))
	a, b := s.As("X-Api-Key", "key-a"), s.As("X-Api-Key", "key-b")
	running := a.Stream("hold on").UntilMilestone("workflow.started").Task
	regretted := a.Async("regretted")
	a.Async("a's first")
	last := a.Async("a's second")
	b.Async("b's")
	a.Cancel(regretted.ID)
	a.Cancel(running.ID) // The agent works on, so the turn keeps its place.
	turnsEnded(s, 2)
	same(t, "the turns that run and wait", []float64{s.Metric("a2a_running_turns"), s.Metric("a2a_queued_turns")}, []float64{1, 3})

	agent.Release("on")
	a.Await(last.ID)
	same(t, "what the agent got", agent.Texts(), []string{"hold on", "b's", "a's first", "a's second"})
}

func TestTheTimeoutEndsTheWaitForAPlaceInTheAgent(t *testing.T) {
	t.Parallel()
	agent, s := harness.Pair(t, harness.Env{"A2A_AGENT_CONCURRENCY": "1", "A2A_TASK_TIMEOUT_SECONDS": "2"})
	s.Stream("hold on").UntilMilestone("workflow.started")
	harness.ExpectNeverRan(t, s.Send("late"), failed, "Processing timed out")
	agent.Release("on")
	s.Send("next")
	same(t, "what the agent got", agent.Texts(), []string{"hold on", "next"})
}

func TestAQueuedAnswerLeavesItsTaskPausedAfterACrash(t *testing.T) {
	t.Parallel()
	agent, s := harness.Pair(t, nil)
	paused := s.Send("ask", harness.In("c"))
	s.Stream("hold on", harness.In("c")).UntilMilestone("workflow.started")
	s.Async("42", withID("answer"), harness.To(paused))
	s.Kill()
	agent.Release("on")

	s = s.Restart()
	harness.ExpectNeverRan(t, s.Get(paused.ID), inputRequired, "Which order?")
	harness.Expect(t, s.Send("42", withID("answer"), harness.To(paused)), completed, "echo: 42")
	same(t, "what the agent got", agent.Texts(), []string{"ask", "hold on", "42"})
}

func TestCancelingAQueuedAnswerTellsTheAgentThatNoneWillCome(t *testing.T) {
	t.Parallel()
	agent, s := harness.Pair(t, harness.Mapped)
	defer agent.Release("on")
	paused := s.Send("ask", harness.In("c"))
	s.Async("hold on", harness.In("c"))
	agent.AwaitCalls(t, 2)
	s.Async("42", harness.To(paused))
	harness.Expect(t, s.Cancel(paused.ID), canceled, "")
	agent.AwaitCalls(t, 3)
	same(t, "what the agent got", agent.Texts(), []string{"ask", "hold on", "abandon"})
}
