package engine_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/budget"
	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine/enginetest"
	"github.com/a2a-sidecar/a2a-sidecar/internal/meter"
)

const smallBudget = 2 << 20

func withSmallBudget(o *engine.Options) { o.Budget = budget.New(smallBudget, o.Metrics) }

// useUpBudget takes the pool and the overdraft, and leaves only the room for small calls.
func (r *rig) useUpBudget() (release func()) {
	pool, overdraft := r.Budget.Open(""), r.Budget.Open("")
	pool.Force(smallBudget)
	expectError(r.T, overdraft.Grow(r.T.Context(), smallBudget), nil)
	return func() {
		pool.Release()
		overdraft.Release()
	}
}

func TestATurnsClockStandsStillWhileItWaitsForMemory(t *testing.T) {
	withPuppet(t, func(t *testing.T, r *rig, agent *puppet) {
		id := r.Start(message("hi")).ID
		pass(timeout / 2)
		release := r.useUpBudget()
		go agent.only().emit(adapter.Delta(strings.Repeat("x", smallBudget/8)))
		pass(3 * timeout)
		if got := viewOf(t, r.Get(id)); got != (view{state: working}) {
			t.Fatalf("the task is %s with %d bytes, want it waiting", got.state, len(got.text))
		}

		release()
		pass(timeout/2 - time.Second)
		r.expect(id, working, noVerdict)
		pass(time.Second)
		r.expect(id, failed, mayHaveRun)
	}, withSmallBudget)
}

func TestTurnsThatTogetherExceedTheBudgetAllFinish(t *testing.T) {
	const turns, pieces, pieceBytes = 24, 4, 160 << 10
	piece := strings.Repeat("x", pieceBytes)
	for name, c := range map[string]struct {
		reply call.ReplyMode
		read  func(context.Context, func(adapter.Event)) error
		text  string
	}{
		"streamed": {call.Stream, func(_ context.Context, emit func(adapter.Event)) error { emit(adapter.Delta(piece)); return nil }, ""},
		"whole":    {call.Outcome, func(ctx context.Context, _ func(adapter.Event)) error { return meter.Charge(ctx, pieceBytes) }, strings.Repeat(piece, pieces)},
	} {
		var agent enginetest.Agent = func(ctx context.Context, _ *adapter.Turn, emit func(adapter.Event)) (_ adapter.Answer, err error) {
			for range pieces {
				time.Sleep(timeout / 8)
				err = errors.Join(err, c.read(ctx, emit))
			}
			return adapter.Answer{Text: c.text}, err
		}
		t.Run(name, func(t *testing.T) {
			withAgent(t, agent, func(t *testing.T, r *rig) {
				var senders []*viewer
				for n := range turns {
					senders = append(senders, follow(r.As(fmt.Sprint("user", n%3)).Submit(message("hi"), c.reply)))
				}
				peak := 0
				for r.engine.Holdings() > 0 {
					pass(timeout / 8)
					peak = max(peak, r.bytesInFlight())
				}
				// Beside the pool, one turn at a time may hold four times its answer, and each principal a little.
				if peak < smallBudget || peak > smallBudget+4*pieces*pieceBytes+4*smallBudget/6 {
					t.Errorf("the turns held %d bytes", peak)
				}
				for _, sender := range senders {
					if got := sender.now(); got.state != completed || len(got.text) != pieces*pieceBytes {
						t.Fatalf("a turn is %s with %d bytes and the error %v", got.state, len(got.text), got.err)
					}
				}
			}, withSmallBudget)
		})
	}
}

func TestASubscriberWhoDoesNotReadIsDropped(t *testing.T) {
	withPuppet(t, func(t *testing.T, r *rig, agent *puppet) {
		id := r.Start(message("hi")).ID
		next, stop := iter.Pull2(r.Watch(id))
		defer stop()
		_, _, _ = next()
		for range 20 {
			agent.only().emit(adapter.Milestone{Name: "step", Payload: bytes.Repeat([]byte("1"), 1<<20)})
		}
		if held := r.bytesInFlight(); held > budget.SmallShareBytes {
			t.Errorf("%d bytes wait for the subscriber", held)
		}
		_, err, _ := next()
		expectError(t, err, call.ErrUnavailable)
	})
}

func TestMemoryLevelsOff(t *testing.T) {
	withAgent(t, enginetest.Echo, func(t *testing.T, r *rig) {
		round := func(tasks int) (heap int64, goroutines int) {
			for n := range tasks {
				text := strings.Repeat("x", 100)
				if n%20 == 0 {
					text = "ask"
				}
				r.Send(message(text))
			}
			pass(20 * time.Second)
			r.expectIdle()
			runtime.GC()
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			return int64(stats.HeapAlloc), runtime.NumGoroutine()
		}
		heap, goroutines := round(1000)
		laterHeap, laterGoroutines := round(10_000)
		if laterHeap > heap+512<<10 || laterGoroutines > goroutines {
			t.Errorf("the heap grew by %d bytes and the goroutines by %d", laterHeap-heap, laterGoroutines-goroutines)
		}
	}, func(o *engine.Options) { o.Retention, o.PausedRetention, o.RetryWindow = aRound, aRound, aRound })
}

func TestAFollowUpHoldsOnlyItsTasksSize(t *testing.T) {
	withPuppet(t, func(t *testing.T, r *rig, agent *puppet) {
		r.Start(answerTo(r.pause(agent, "chat"), "yes"))
		agent.only()
		if held := r.bytesInFlight(); held > 4<<10 {
			t.Errorf("the turn holds %d bytes", held)
		}
	})
}
