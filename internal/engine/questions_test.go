package engine_test

import (
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine/enginetest"
)

func expectMemory(t *testing.T, turn *adapter.Turn, want string) {
	t.Helper()
	if got, _ := json.Marshal(turn.Memory); string(got) != want {
		t.Fatalf("the agent is given the memory %s, want %s", got, want)
	}
}

func TestAnAnswerWritesBackOnlyTheKeysThatItChanged(t *testing.T) {
	withPuppet(t, func(t *testing.T, r *rig, agent *puppet) {
		paused := r.pause(agent, "chat")
		r.Start(messageIn("chat", "meanwhile"))
		agent.only().remember("k", "2")
		agent.only().finish(completed)

		r.Start(answerTo(paused, "yes"))
		expectMemory(t, agent.only().Turn, `{"k":1}`)
		agent.only().remember("own", "3")
		agent.only().finish(completed)

		r.Start(messageIn("chat", "later"))
		expectMemory(t, agent.only().Turn, `{"k":2,"own":3}`)
	})
}

func TestACanceledTurnIsStillRemembered(t *testing.T) {
	withPuppet(t, func(t *testing.T, r *rig, agent *puppet) {
		id := r.Start(messageIn("chat", "hi")).ID
		agent.only().remember("k", "1")
		r.Cancel(id)
		r.Start(messageIn("chat", "again"))
		expectMemory(t, agent.only().Turn, `{"k":1}`)
	})
}

func TestAQueuedAnswerIsStillPausedAfterACrash(t *testing.T) {
	withPuppet(t, func(t *testing.T, r *rig, agent *puppet) {
		paused := r.pause(agent, "chat")
		question := r.Get(paused).Status.Message
		ahead, answer := r.Start(messageIn("chat", "hi")).ID, answerTo(paused, "yes")
		r.Start(answer)

		r = r.crash()
		r.expect(ahead, failed, mayHaveRun)
		r.expect(paused, asking, neverRan)
		if got := r.Get(paused); got.Status.Message.ID != question.ID || len(got.History) != 1 {
			t.Errorf("the task asks %+v, with %d messages of history", got.Status.Message, len(got.History))
		}

		r.Start(answer)
		if j := agent.only(); !j.Resumes || j.Message.ID != answer.ID {
			t.Errorf("the agent has %+v, want the answer", j.Turn)
		}
		expectMemory(t, agent.only().Turn, `{"k":1}`)
	})
}

func TestTheAgentIsToldOnceOfAQuestionThatIsLeftUnanswered(t *testing.T) {
	for name, c := range map[string]struct {
		before  func(r *rig, agent *puppet, paused a2a.TaskID)
		notices int
	}{
		"no answer": {func(*rig, *puppet, a2a.TaskID) {}, 1},
		"a queued answer": {func(r *rig, _ *puppet, paused a2a.TaskID) {
			r.Start(messageIn("chat", "ahead"))
			r.Start(answerTo(paused, "yes"))
		}, 1},
		"an answer that a busy agent has refused": {func(r *rig, agent *puppet, paused a2a.TaskID) {
			agent.refuse(agentBusy)
			r.Start(answerTo(paused, "yes"))
		}, 1},
		"an answer that the agent has": {func(r *rig, _ *puppet, paused a2a.TaskID) { r.Start(answerTo(paused, "yes")) }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			withPuppet(t, func(t *testing.T, r *rig, agent *puppet) {
				paused := r.pause(agent, "chat")
				c.before(r, agent, paused)
				synctest.Wait()
				r.Cancel(paused)
				r.Cancel(paused)
				pass(aRound)
				if got := len(agent.notices()); got != c.notices {
					t.Errorf("the agent is told %d times, want %d", got, c.notices)
				}
				for _, asked := range agent.notices() {
					expectMemory(t, asked, `{"k":1}`)
				}
			})
		})
	}
}

func TestAQuestionExpires(t *testing.T) {
	withPuppet(t, func(t *testing.T, r *rig, agent *puppet) {
		paused := r.pause(agent, "chat")
		pass(time.Minute - aRound)
		r.expect(paused, asking, noVerdict)
		pass(2 * aRound)
		r.expect(paused, failed, mayHaveRun)
		if got := len(agent.notices()); got != 1 {
			t.Errorf("the agent is told %d times", got)
		}
	}, func(o *engine.Options) { o.PausedRetention = time.Minute })
}

func TestHistoryIsBounded(t *testing.T) {
	withAgent(t, enginetest.Echo, func(t *testing.T, r *rig) {
		got := r.Send(message("ask"))
		for range 100 {
			got = r.Send(answerTo(got.ID, "ask"))
		}
		if len(got.History) != 100 {
			t.Errorf("the history holds %d messages", len(got.History))
		}
	})
}
