package task

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/uuid"
	"go.uber.org/goleak"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store/local"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

// agentFunc is an adapter that only runs turns.
type agentFunc func(context.Context, *adapter.Turn, func(adapter.Event)) (adapter.Answer, error)

func (agentFunc) Ready(context.Context) error                { return nil }
func (agentFunc) Check(context.Context, *adapter.Turn) error { return nil }
func (agentFunc) Describe(context.Context) (adapter.Description, error) {
	return adapter.Description{}, nil
}

func (run agentFunc) Run(ctx context.Context, turn *adapter.Turn, emit func(adapter.Event)) (adapter.Answer, error) {
	return run(ctx, turn, emit)
}

func echo(_ context.Context, turn *adapter.Turn, _ func(adapter.Event)) (adapter.Answer, error) {
	if turn.Text() == "ask" {
		return adapter.Answer{State: a2a.TaskStateInputRequired}, nil
	}
	return adapter.Answer{Text: turn.Text()}, nil
}

func optionsFor(agent agentFunc, stored store.Store) Options {
	return Options{
		Node: "0a0a0a0a", Adapter: agent, Store: stored, TaskMode: true,
		Timeout: time.Minute, Dedupe: time.Hour, Retention: 2 * time.Hour, PausedRetention: 2 * time.Hour,
		MaxTurnBytes: 1 << 20, MaxTurns: 1000, MaxQueuedTurns: 1000, MaxSubscribers: 1000,
	}
}

// stop ends an engine without waiting for its turns.
func stop(e *Engine) {
	now, cancel := context.WithCancel(context.Background())
	cancel()
	e.Shutdown(now)
	e.Close()
}

func request(text string) *a2a.SendMessageRequest {
	return &a2a.SendMessageRequest{Message: &a2a.Message{ID: uuid.NewString(), Role: a2a.MessageRoleUser, Parts: a2a.ContentParts{a2a.NewTextPart(text)}}}
}

func send(t *testing.T, e *Engine, request *a2a.SendMessageRequest) *a2a.Task {
	t.Helper()
	result, err := e.SendMessage(t.Context(), request)
	task, isTask := result.(*a2a.Task)
	if !isTask {
		t.Fatalf("got %v and the error %v, want a task", result, err)
	}
	return task
}

func TestMemoryLevelsOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options := optionsFor(echo, local.Memory(1<<30))
		options.Retention, options.PausedRetention = 2*time.Second, 2*time.Second
		e := New(options)
		defer stop(e)
		round := func(tasks int) (heap int64, goroutines int) {
			for n := range tasks {
				text := strings.Repeat("x", 100)
				if n%20 == 0 {
					text = "ask"
				}
				send(t, e, request(text))
			}
			time.Sleep(20 * time.Second) // The clock is the test's own.
			synctest.Wait()
			runtime.GC()
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			return int64(stats.HeapAlloc), runtime.NumGoroutine()
		}
		heap, goroutines := round(1000)
		laterHeap, laterGoroutines := round(20_000)
		if laterHeap > heap+1<<20 || laterGoroutines > goroutines || len(e.tasks)+len(e.lanes.bySession) > 0 {
			t.Errorf("the heap grew by %d bytes and the goroutines by %d, and %d tasks are live", laterHeap-heap, laterGoroutines-goroutines, len(e.tasks))
		}
	})
}

func TestAPanickingAdapterFailsOnlyItsTask(t *testing.T) {
	e := New(optionsFor(func(context.Context, *adapter.Turn, func(adapter.Event)) (adapter.Answer, error) { panic("secret") }, local.Memory(1<<20)))
	defer stop(e)
	if status := send(t, e, request("hi")).Status; status.State != a2a.TaskStateFailed || status.Message.Parts[0].Text() != string(errFailed) {
		t.Errorf("the status is %+v", status)
	}
}

func TestHistoryIsBounded(t *testing.T) {
	e := New(optionsFor(echo, local.Memory(1<<30)))
	defer stop(e)
	task := send(t, e, request("ask"))
	for range maxHistory {
		next := request("ask")
		next.Message.TaskID = task.ID
		task = send(t, e, next)
	}
	if len(task.History) != maxHistory {
		t.Errorf("the history holds %d messages", len(task.History))
	}
}

// flakyStore fails commits on request, either before or after it has made them.
type flakyStore struct {
	store.Store
	failures chan bool
}

func (s flakyStore) Commit(ctx context.Context, change store.Change) error {
	select {
	case committed := <-s.failures:
		if committed {
			_ = s.Store.Commit(ctx, change)
		}
		return errors.New("the connection broke")
	default:
		return s.Store.Commit(ctx, change)
	}
}

func TestMessagesAndAnswersOutlastTroubleWithTheStore(t *testing.T) {
	for _, committed := range []bool{false, true} {
		t.Run(fmt.Sprint("the failed commits happened: ", committed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				flaky, runs := flakyStore{local.Memory(1 << 20), make(chan bool, 5)}, 0
				e := New(optionsFor(func(ctx context.Context, turn *adapter.Turn, emit func(adapter.Event)) (adapter.Answer, error) {
					for runs++; len(flaky.failures) < cap(flaky.failures); {
						flaky.failures <- committed
					}
					return echo(ctx, turn, emit)
				}, flaky))
				defer stop(e)

				task := &a2a.Task{}
				for n, want := range []a2a.TaskState{a2a.TaskStateInputRequired, a2a.TaskStateCompleted} {
					message := request([]string{"ask", "42"}[n])
					message.Message.TaskID = task.ID
					flaky.failures <- committed
					if _, err := e.SendMessage(t.Context(), message); !errors.Is(err, call.ErrUnavailable) {
						t.Fatalf("a message that could not be stored gives %v, want a retryable error", err)
					}
					if task = send(t, e, message); task.Status.State != want || runs != n+1 || len(task.History) != 2*n+1 {
						t.Fatalf("the retry is %s after %d runs, with the history %v; want %s", task.Status.State, runs, task.History, want)
					}
				}
			})
		})
	}
}
