package engine_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine/enginetest"
)

func TestATurnIsOfferedAgainWithWhatItHasRemembered(t *testing.T) {
	var agent enginetest.Agent = func(_ context.Context, turn *adapter.Turn, emit func(adapter.Event)) (adapter.Answer, error) {
		if turn.Memory["session"] == nil {
			emit(adapter.Remember{Key: "session", Value: []byte("7")})
			return adapter.Answer{}, agentDown
		}
		return adapter.Answer{Text: string(turn.Memory["session"])}, nil
	}
	withAgent(t, agent, func(t *testing.T, r *rig) {
		if got := viewOf(t, r.Send(message("hi"))); got != (view{state: completed, text: "7"}) {
			t.Errorf("the task is %+v", got)
		}
	})
}

func TestASenderWhoWaitsIsToldToRetry(t *testing.T) {
	for refusal, retryAfter := range map[*adapter.Error]time.Duration{agentDown: time.Second, agentBusy: agentBusy.RetryAfter} {
		withPuppet(t, func(t *testing.T, r *rig, agent *puppet) {
			paused := r.pause(agent, "chat")
			for _, sent := range []*a2a.Message{message("hi"), answerTo(paused, "yes")} {
				agent.refuse(refusal)
				began := time.Now()
				_, err := r.TrySend(sent)
				expectError(t, err, call.ErrUnavailable)
				if got := call.Classify(err, r.options.Telemetry); got.RetryAfter != retryAfter || time.Since(began) > 3*time.Second {
					t.Errorf("%v gives %+v after %v", refusal, got, time.Since(began))
				}
				agent.refuse(nil)
				r.Start(sent)
				agent.only().finish(completed)
			}
		})
	}
}

func TestASenderWhoHasGoneWaitsOutABusyAgent(t *testing.T) {
	withPuppet(t, func(t *testing.T, r *rig, agent *puppet) {
		agent.refuse(agentBusy)
		id := r.Start(message("hi")).ID
		pass(timeout/2 + time.Second)
		agent.refuse(nil)
		if pass(agentBusy.RetryAfter / 2); len(agent.working()) > 0 {
			t.Error("the agent did not get the pause that it asked for")
		}
		pass(agentBusy.RetryAfter / 2)
		agent.only().finish(completed)
		r.expect(id, completed, noVerdict)

		agent.refuse(agentBusy)
		id = r.Start(message("hi")).ID
		pass(timeout)
		r.expect(id, failed, neverRan)
	})
}

func TestATurnThatMayHaveArrivedIsNotOfferedAgain(t *testing.T) {
	var offers atomic.Int32
	var agent enginetest.Agent = func(context.Context, *adapter.Turn, func(adapter.Event)) (adapter.Answer, error) {
		offers.Add(1)
		return adapter.Answer{}, &adapter.Error{Kind: adapter.Busy}
	}
	withAgent(t, agent, func(t *testing.T, r *rig) {
		r.expect(r.Send(message("hi")).ID, failed, mayHaveRun)
		if offers.Load() != 1 {
			t.Errorf("the turn was offered %d times", offers.Load())
		}
	})
}

func TestACrashBetweenOffersLeavesAPausedTaskPaused(t *testing.T) {
	withPuppet(t, func(t *testing.T, r *rig, agent *puppet) {
		paused := r.pause(agent, "chat")
		agent.refuse(agentBusy)
		r.Start(answerTo(paused, "yes"))
		fresh := r.Start(message("hi")).ID
		pass(agentBusy.RetryAfter + time.Second)
		r = r.crash()
		r.expect(paused, asking, neverRan)
		r.expect(fresh, failed, neverRan)
	})
}

func TestACrashAfterALaterOfferSaysThatTheTurnMayHaveRun(t *testing.T) {
	withPuppet(t, func(t *testing.T, r *rig, agent *puppet) {
		agent.refuse(agentBusy)
		id := r.Start(message("hi")).ID
		pass(time.Second)
		agent.refuse(nil)
		pass(agentBusy.RetryAfter)
		agent.only()
		r.crash().expect(id, failed, mayHaveRun)
	})
}

func TestATurnBetweenOffersLeavesItsPlaceToOthers(t *testing.T) {
	withPuppet(t, func(t *testing.T, r *rig, agent *puppet) {
		agent.refuse(agentBusy)
		refused, other := message("hi"), message("hi")
		r.Start(refused)
		pass(time.Second)
		agent.refuse(nil)
		r.As("other").Start(other)
		if agent.jobFor(other) == nil {
			t.Fatal("another principal's turn waits although the agent is idle")
		}
		pass(agentBusy.RetryAfter)
		agent.only().finish(completed)
		if agent.jobFor(refused) == nil {
			t.Error("the refused turn was not offered again")
		}
	}, func(o *engine.Options) { o.AgentConcurrency = 1 })
}

func TestAStreamWaitsOutABusyAgent(t *testing.T) {
	withPuppet(t, func(t *testing.T, r *rig, agent *puppet) {
		agent.refuse(agentBusy)
		sender := follow(r.Submit(message("hi"), call.Stream))
		pass(time.Second)
		agent.refuse(nil)
		pass(agentBusy.RetryAfter)
		agent.only().finish(completed)
		if got := sender.now(); got.state != completed {
			t.Errorf("the stream ends as %s, with the error %v", got.state, got.err)
		}
	})
}

func TestAShortOutageSparesTheTurnsInTheQueue(t *testing.T) {
	withPuppet(t, func(t *testing.T, r *rig, agent *puppet) {
		agent.refuse(agentDown)
		r.Start(message("first"))
		r.Start(message("second"))
		last := r.Start(message("third")).ID
		pass(2 * time.Second)
		r.expect(last, submitted, noVerdict)
	}, func(o *engine.Options) { o.AgentConcurrency = 1 })
}
