package engine_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine/enginetest"
	"github.com/a2a-sidecar/a2a-sidecar/internal/task"
)

// ambiguous has the next commit stored, and yet fail.
var ambiguous = fault{commitsOnly: true, takesEffect: true}

func TestMessagesAndAnswersOutlastBrokenCommits(t *testing.T) {
	for _, takesEffect := range []bool{false, true} {
		withPuppet(t, func(t *testing.T, r *rig, agent *puppet) {
			broken, id := fault{commitsOnly: true, takesEffect: takesEffect}, a2a.TaskID("")
			for n, state := range []a2a.TaskState{asking, completed} {
				sent := answerTo(id, "hi")
				r.store.arm(broken)
				_, err := r.TrySend(sent)
				expectError(t, err, call.ErrUnavailable)

				sender := follow(r.Submit(sent, call.Outcome))
				r.store.arm(broken)
				agent.only().finish(state)
				pass(aRound)
				got := sender.now()
				if got.state != state || len(got.first.History) != 2*n+1 {
					t.Fatalf("the retry has %+v, want %s", got, state)
				}
				id = got.first.ID
			}
		})
	}
}

func TestCallersAreReleasedWhileTheStoreIsStuck(t *testing.T) {
	withPuppet(t, func(t *testing.T, r *rig, agent *puppet) {
		first, second := messageIn("chat", "hi"), messageIn("chat", "hi")
		senders := []*viewer{follow(r.Submit(first, call.Outcome)), follow(r.Submit(second, call.Stream))}
		j := agent.only()
		j.emit(adapter.Delta("done"))
		r.store.setReadOnly(true)
		j.finish(completed)
		pass(timeout)
		for _, sender := range senders {
			expectError(t, sender.now().err, call.ErrUnavailable)
		}
		r.expect(j.Message.TaskID, working, noVerdict)

		r.store.setReadOnly(false)
		pass(aRound)
		if got := viewOf(t, r.Send(first)); got != (view{state: completed, text: "done"}) {
			t.Errorf("the retry gets %+v", got)
		}
		if agent.jobFor(second) == nil {
			t.Error("the conversation does not go on")
		}
	})
}

func TestACancelThatBrokeButWasStoredStopsTheTurn(t *testing.T) {
	for _, hasWebhook := range []bool{false, true} {
		withPuppet(t, func(t *testing.T, r *rig, agent *puppet) {
			id := r.Start(message("hi")).ID
			if hasWebhook { // The store then has the canceled task as busy.
				expectError(t, r.ChangeWebhooks(call.WebhookChange{Task: id, Set: &task.Webhook{}}), nil)
			}
			j := agent.only()
			r.store.arm(ambiguous)
			_, err := r.TryCancel(id)
			expectError(t, err, call.ErrUnavailable)
			pass(aRound)
			r.expect(id, canceled, noVerdict)
			expectError(t, j.ctx.Err(), context.Canceled)
		})
	}
}

func TestATaskCanBeCanceledAfterACommitThatBrokeButWasStored(t *testing.T) {
	withPuppet(t, func(t *testing.T, r *rig, agent *puppet) {
		id := r.Start(message("hi")).ID
		agent.only()
		r.store.arm(ambiguous)
		expectError(t, r.ChangeWebhooks(call.WebhookChange{Task: id, Set: &task.Webhook{}}), call.ErrUnavailable)
		pass(aRound)
		r.Cancel(id)
	})
}

func TestABrokenCancelBetweenOffersDoesNotLetAMessageRunTwice(t *testing.T) {
	withPuppet(t, func(t *testing.T, r *rig, agent *puppet) {
		agent.refuse(agentDown)
		payment := message("pay")
		id := r.Start(payment).ID
		synctest.Wait()
		r.store.arm(ambiguous)
		_, err := r.TryCancel(id)
		expectError(t, err, call.ErrUnavailable)

		agent.refuse(nil)
		pass(aRound)
		if agent.jobFor(payment) != nil && r.Start(payment).ID != id {
			t.Error("the message has run, and its retry made a second task")
		}
	})
}

func TestNobodyWaitsForTheMemoryOfOutcomesThatAreStuck(t *testing.T) {
	var agent enginetest.Agent = func(_ context.Context, _ *adapter.Turn, emit func(adapter.Event)) (adapter.Answer, error) {
		time.Sleep(time.Second)
		emit(adapter.Delta(strings.Repeat("x", smallBudget/4)))
		return adapter.Answer{}, nil
	}
	withAgent(t, agent, func(t *testing.T, r *rig) {
		var senders []*viewer
		for range 8 {
			senders = append(senders, follow(r.Submit(message("hi"), call.Outcome)))
		}
		synctest.Wait()
		r.store.setReadOnly(true)
		pass(timeout)
		for _, sender := range senders {
			expectError(t, sender.now().err, call.ErrUnavailable)
		}
		r.store.setReadOnly(false)
		pass(aRound)
	}, withSmallBudget)
}

func TestASenderWithoutAReceiptIsNotToldToRetryATurnThatHasRun(t *testing.T) {
	withPuppet(t, func(t *testing.T, r *rig, agent *puppet) {
		sender := follow(r.Submit(message("pay"), call.Outcome))
		j := agent.only()
		r.store.setReadOnly(true)
		j.finish(completed)
		pass(timeout)
		if err := sender.now().err; !errors.Is(err, a2a.ErrInternalError) || !strings.Contains(err.Error(), string(j.Message.TaskID)) {
			t.Errorf("the sender got %v", err)
		}
		r.store.setReadOnly(false)
		pass(aRound)
		r.expect(j.Message.TaskID, completed, noVerdict)
	}, func(o *engine.Options) { o.RetryWindow = 0 })
}
