package engine_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine"
)

func oneAtATime(o *engine.Options) { o.AgentConcurrency = 1 }

func TestPrincipalsTakeTurnsWithABusyAgent(t *testing.T) {
	// A turn is its principal's letter and its conversation's digit.
	for arrivals, want := range map[string]string{
		"a1 a2 a3 a4 b1 b2 c1": "a1 b1 c1 a2 b2 a3 a4",
		"b1 b2 b3 a1 a1 a1 a1": "b1 a1 b2 a1 b3 a1 a1",
	} {
		withPuppet(t, func(t *testing.T, r *rig, agent *puppet) {
			var served []string
			for name := range strings.FieldsSeq(arrivals) {
				r.As(name[:1]).Start(messageIn(name, name))
			}
			for range strings.FieldsSeq(arrivals) {
				served = append(served, agent.only().Text())
				agent.only().finish(completed)
			}
			if got := strings.Join(served, " "); got != want {
				t.Errorf("the agent gets %s, want %s", got, want)
			}
		}, oneAtATime)
	}
}

func TestAFreePlaceGoesToWhoeverHasTheFewest(t *testing.T) {
	withPuppet(t, func(t *testing.T, r *rig, agent *puppet) {
		brief, next := message("hi"), message("hi")
		r.As("alice").Start(message("hi"))
		r.As("bob").Start(brief)
		r.As("alice").Start(message("hi"))
		r.As("bob").Start(next)
		agent.jobFor(brief).finish(completed)
		if agent.jobFor(next) == nil || len(agent.working()) != 2 {
			t.Error("one principal has both places")
		}
	}, func(o *engine.Options) { o.AgentConcurrency = 2 })
}

func TestATurnThatEndsWhileItWaitsNeverRuns(t *testing.T) {
	withPuppet(t, func(t *testing.T, r *rig, agent *puppet) {
		r.Start(message("hi"))
		r.Start(message("hi"))
		dropped, late := r.Start(message("hi")).ID, r.Start(message("hi")).ID
		r.Cancel(dropped)
		pass(timeout / 2)
		agent.only().finish(completed)

		pass(timeout / 2)
		r.expect(late, failed, neverRan)
		agent.only().finish(completed) // Its wait has not counted toward its time in the agent.
		r.expectIdle()
	}, oneAtATime)
}

func TestTurnsPastALimitAreRefusedAsRetryable(t *testing.T) {
	for setting, limit := range map[string]func(*engine.Options){
		"(A2A_MAX_TURNS)":               func(o *engine.Options) { o.MaxTurns = 3 },
		"(A2A_MAX_TURNS_PER_PRINCIPAL)": func(o *engine.Options) { o.MaxTurnsPerPrincipal = 3 },
		"(A2A_MAX_QUEUED_TURNS)":        func(o *engine.Options) { o.MaxQueuedTurns = 2 },
	} {
		withPuppet(t, func(t *testing.T, r *rig, agent *puppet) {
			alice, extra := r.As("alice"), messageIn("chat", "hi")
			for range 3 {
				alice.Start(messageIn("chat", "hi"))
			}
			if _, err := alice.TrySend(extra); !errors.Is(err, call.ErrOverloaded) || !strings.Contains(err.Error(), setting) {
				t.Errorf("one turn more gives %v, want %s", err, setting)
			}
			agent.only().finish(completed)
			alice.Start(extra)
		}, oneAtATime, limit)
	}
}

func TestTheNextTurnWaitsForOneThatLingers(t *testing.T) {
	for name, release := range map[string]func(*job){
		"until the agent is done": func(abandoned *job) { abandoned.finish(completed) },
		"for a bounded time":      func(*job) { pass(timeout / 2) },
	} {
		t.Run(name, func(t *testing.T) {
			withPuppet(t, func(t *testing.T, r *rig, agent *puppet) {
				id := r.Start(messageIn("chat", "linger")).ID
				abandoned := agent.only()
				r.Cancel(id)
				pass(timeout / 2)
				next := follow(r.Submit(messageIn("chat", "hi"), call.Stream))
				abandoned.emit(adapter.Delta("for the abandoned turn"))
				if got := next.now(); got.state != submitted {
					t.Fatalf("the next turn has %+v", got)
				}
				release(abandoned)
				if got := next.now(); got.state != working || got.text != "" {
					t.Errorf("the next turn then has %+v", got)
				}
			})
		})
	}
}

func TestShutdownDoesNotWaitForATurnThatLingers(t *testing.T) {
	withPuppet(t, func(t *testing.T, r *rig, agent *puppet) {
		id := r.Start(message("linger")).ID
		agent.only()
		r.Cancel(id)
		began := time.Now()
		r.engine.Shutdown(t.Context())
		if waited := time.Since(began); waited > 0 {
			t.Errorf("the shutdown took %v", waited)
		}
		_, err := r.TrySend(message("hi"))
		expectError(t, err, engine.ErrDraining)
	})
}
