package engine_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine/enginetest"
)

// counting is an echo that counts its turns.
func counting(runs *atomic.Int32) enginetest.Agent {
	return func(ctx context.Context, turn *adapter.Turn, emit func(adapter.Event)) (adapter.Answer, error) {
		runs.Add(1)
		return enginetest.Echo(ctx, turn, emit)
	}
}

func TestAReceiptOutlivesItsTask(t *testing.T) {
	const window = 2 * time.Minute
	for name, c := range map[string]struct {
		retention time.Duration
		remove    func(*rig)
	}{
		"expired": {time.Second, func(*rig) { pass(2 * aRound) }},
		"evicted": {time.Hour, func(r *rig) {
			for range 10 {
				pass(time.Millisecond)
				r.Send(message(strings.Repeat("x", 100<<10)))
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			var runs atomic.Int32
			withAgent(t, counting(&runs), func(t *testing.T, r *rig) {
				payment := message("pay")
				id := r.Send(payment).ID
				c.remove(r)
				_, err := r.TryGet(id)
				expectError(t, err, a2a.ErrTaskNotFound)

				runs.Store(0)
				_, err = r.TrySend(payment)
				if !errors.Is(err, a2a.ErrTaskNotFound) || !strings.Contains(err.Error(), string(id)) || runs.Load() != 0 {
					t.Fatalf("the retry gives %v after %d runs, want to hear of its task", err, runs.Load())
				}
				pass(window + aRound)
				if r.Send(payment); runs.Load() != 1 {
					t.Error("past its window, the message is still taken for a retry")
				}
			}, func(o *engine.Options) {
				o.Store, o.Retention, o.RetryWindow = enginetest.Store(1<<20), c.retention, window
			})
		})
	}
}

func TestAReceiptEndsWithItsWindowThoughItsTaskIsKept(t *testing.T) {
	withAgent(t, enginetest.Echo, func(t *testing.T, r *rig) {
		repeated := message("hi")
		id := r.Send(repeated).ID
		pass(time.Minute - time.Millisecond)
		if r.Send(repeated).ID != id {
			t.Error("within the window, a retry made a second task")
		}
		pass(time.Millisecond)
		if r.Send(repeated).ID == id {
			t.Error("past the window, the message got its old task")
		}
	}, func(o *engine.Options) { o.RetryWindow = time.Minute })
}

func TestCopiesThatArriveTogetherShareOneTurn(t *testing.T) {
	var runs atomic.Int32
	withAgent(t, counting(&runs), func(t *testing.T, r *rig) {
		copied := message("hi")
		var senders sync.WaitGroup
		for range 20 {
			senders.Go(func() {
				if got, err := r.TrySend(copied); err != nil || got.Status.State != completed {
					t.Errorf("a copy gives %v and %v", got, err)
				}
			})
		}
		senders.Wait()
		if runs.Load() != 1 {
			t.Errorf("the message ran %d times", runs.Load())
		}
	})
}

func TestOnePrincipalCannotReachAnothersTask(t *testing.T) {
	withAgent(t, enginetest.Echo, func(t *testing.T, r *rig) {
		copied, other := message("ask"), r.As("bob")
		id := r.As("alice").Send(copied).ID
		_, get := other.TryGet(id)
		_, cancel := other.TryCancel(id)
		_, answer := other.TrySend(answerTo(id, "yes"))
		for _, err := range []error{get, cancel, answer, follow(other.Watch(id)).now().err, other.ChangeWebhooks(call.WebhookChange{Task: id})} {
			expectError(t, err, a2a.ErrTaskNotFound)
		}
		if other.Send(copied).ID == id {
			t.Error("a copy of the message gave the task away")
		}
	})
}

func TestALateRetryDoesNotUndoACancel(t *testing.T) {
	withPuppet(t, func(t *testing.T, r *rig, agent *puppet) {
		r.Start(messageIn("chat", "first"))
		queued := messageIn("chat", "pay")
		id := r.Start(queued).ID
		r.Cancel(id)
		again := r.Start(queued)
		agent.only().finish(completed)
		if again.ID != id || agent.jobFor(queued) != nil {
			t.Error("the canceled message got a new turn")
		}
	})
}

func TestARunningTaskKeepsItsOldReceipts(t *testing.T) {
	withPuppet(t, func(t *testing.T, r *rig, agent *puppet) {
		first := message("hi")
		id := r.Start(first).ID
		agent.only().finish(asking)
		pass(r.options.RetryWindow - time.Second)
		r.Start(answerTo(id, "yes"))
		pass(aRound)
		if r.Start(first).ID != id {
			t.Error("the message was taken for new, which changes a task that another replica may be running")
		}
	})
}
