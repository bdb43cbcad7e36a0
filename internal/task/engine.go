// Package task is the engine: it turns A2A calls into turns of an adapter, and keeps
// their tasks in a store. docs/architecture.md lists the rules that it keeps.
package task

import (
	"context"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/hashicorp/golang-lru/v2"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/push"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

// Options are an engine's parts and limits. A nil Push turns push notifications off.
type Options struct {
	Node    string
	Adapter adapter.Adapter
	Store   store.Store
	// SharedStore is true if other replicas use the same store.
	SharedStore bool
	// HasPeers is true if other replicas may ask which conversations this one holds.
	HasPeers bool
	Push     *push.Sender

	// TaskMode false answers with Messages. Tasks then exist only to catch retries.
	TaskMode      bool
	NativeDetails bool

	Timeout         time.Duration
	Retention       time.Duration
	PausedRetention time.Duration
	Dedupe          time.Duration

	MaxTurns         int
	MaxTurnsPerOwner int
	MaxQueuedTurns   int
	MaxTurnBytes     int
	MaxSubscribers   int
}

// Engine implements [a2asrv.RequestHandler] for one replica.
type Engine struct {
	Options
	lanes    *lanes
	messages keyedLock
	// refused holds, by turn id, what a task was before a commit that broke and yet may have happened.
	refused *lru.Cache[string, *record]

	mu    sync.Mutex
	tasks map[a2a.TaskID]*live

	// turnsAllowed ends when running turns must stop, and alive when all else must.
	turnsAllowed context.Context
	stopTurns    context.CancelCauseFunc
	alive        context.Context
	stop         context.CancelFunc
	turns        sync.WaitGroup
	background   sync.WaitGroup
	outboxes     outboxCount
	// postponed is used by maintenance alone.
	postponed map[a2a.TaskID]postponement
}

var _ a2asrv.RequestHandler = (*Engine)(nil)

// New starts an engine, which first fails the turns that an earlier process left running.
func New(options Options) *Engine {
	if !options.TaskMode {
		options.Retention = min(options.Retention, options.Dedupe)
	}
	e := &Engine{Options: options, lanes: newLanes(&options), tasks: map[a2a.TaskID]*live{}, postponed: map[a2a.TaskID]postponement{}}
	e.refused, _ = lru.New[string, *record](1024)
	e.turnsAllowed, e.stopTurns = context.WithCancelCause(context.Background())
	e.alive, e.stop = context.WithCancel(context.Background())
	e.maintain()
	e.background.Go(e.maintainUntilClosed)
	return e
}

// SetDraining makes the engine refuse new turns, or take them again.
func (e *Engine) SetDraining(draining bool) { e.lanes.setDraining(draining) }

// Draining reports whether new turns are refused.
func (e *Engine) Draining() bool { return e.lanes.isDraining() }

// AwaitIdle returns nil once no turn is running or queued.
func (e *Engine) AwaitIdle(ctx context.Context) error { return e.lanes.awaitIdle(ctx) }

// Shutdown refuses new turns, lets the others run until the context ends, and records
// the rest as failed. Tasks can be read until Close.
func (e *Engine) Shutdown(ctx context.Context) {
	e.SetDraining(true)
	if e.AwaitIdle(ctx) != nil {
		e.stopTurns(errShutdown)
	}
	_ = e.AwaitIdle(context.WithoutCancel(ctx)) // Bounded: a stopped turn tries the store once.
	e.turns.Wait()
}

// Close follows Shutdown. It ends subscriptions and push deliveries; the store stays open.
func (e *Engine) Close() {
	// A receiver that is up takes its last notification at once. The others' stay stored.
	for deadline := time.Now().Add(time.Second); e.outboxes.any() && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	e.mu.Lock()
	e.stop()
	e.mu.Unlock()
	e.background.Wait()
}

// spawn runs work that Close waits for, unless the engine is closed.
func (e *Engine) spawn(work func()) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.alive.Err() != nil {
		return false
	}
	e.background.Go(work)
	return true
}

// GetExtendedAgentCard is the edge's to answer, since it knows the caller's address.
func (e *Engine) GetExtendedAgentCard(context.Context, *a2a.GetExtendedAgentCardRequest) (*a2a.AgentCard, error) {
	return nil, call.Errorf(a2a.ErrUnsupportedOperation, "there is no extended card, because callers are not authenticated")
}
