package task

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/push"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

const (
	// Past these, paused and final states wait in the store, and others are skipped.
	// The second keeps one dead receiver from holding up the rest.
	maxOutboxes        = 1024
	maxOutboxesPerHost = 128
	// maxQueuedStates bounds what a dead receiver holds in memory. The newest states stay.
	maxQueuedStates = 8
)

// outbox holds the states that one hook has yet to get. The task's lock guards it.
type outbox struct {
	hook   push.Hook
	queue  []*a2a.Task
	cancel context.CancelFunc
}

// postponement is a version of a task whose notification found no room.
type postponement struct {
	version int64
	hooks   []push.Hook
}

// outboxCount counts the outboxes in all, and by receiver.
type outboxCount struct {
	mu     sync.Mutex
	total  int
	byHost map[string]int
}

func (c *outboxCount) add(hook push.Hook, delta int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byHost == nil {
		c.byHost = map[string]int{}
	}
	c.total += delta
	if c.byHost[hook.Host()] += delta; c.byHost[hook.Host()] == 0 {
		delete(c.byHost, hook.Host())
	}
}

func (c *outboxCount) any() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.total > 0
}

func (c *outboxCount) hasRoom(hooks []push.Hook) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.total < maxOutboxes && !slices.ContainsFunc(hooks, func(h push.Hook) bool { return c.byHost[h.Host()] >= maxOutboxesPerHost })
}

// notify sends the task's committed state to some of its hooks, off the task's path.
// It serves all of them or none, since the record has one flag for what is owed.
func (e *Engine) notify(t *live, hooks []push.Hook) {
	if len(hooks) > 0 && (len(t.outboxes) > 0 || e.outboxes.hasRoom(hooks)) {
		for _, hook := range hooks {
			e.enqueue(t, hook)
		}
	}
}

func (e *Engine) enqueue(t *live, hook push.Hook) {
	if box := t.outboxes[hook.Config.ID]; box != nil {
		box.hook, box.queue = hook, append(box.queue[max(len(box.queue)-maxQueuedStates+1, 0):], &t.record.Task)
		return
	}
	ctx, cancel := context.WithCancel(e.alive)
	box := &outbox{hook: hook, queue: []*a2a.Task{&t.record.Task}, cancel: cancel}
	if !e.spawn(func() { e.empty(ctx, t, box, hook) }) {
		cancel()
		return
	}
	// The goroutine waits for the task's lock, so it cannot finish before these.
	e.acquire(t.id)
	e.outboxes.add(hook, 1)
	if t.outboxes == nil {
		t.outboxes = map[string]*outbox{}
	}
	t.outboxes[hook.Config.ID] = box
}

// empty delivers an outbox in order. It holds the task's lock except while it sends.
func (e *Engine) empty(ctx context.Context, t *live, box *outbox, counted push.Hook) {
	defer e.release(t)
	defer e.outboxes.add(counted, -1)
	defer box.cancel()
	t.mu.Lock()
	defer t.mu.Unlock()
	var last *a2a.Task
	for len(box.queue) > 0 && ctx.Err() == nil && e.Push != nil {
		hook := box.hook
		last, box.queue = box.queue[0], box.queue[1:]
		t.mu.Unlock()
		if err := e.Push.Deliver(ctx, hook, last); err != nil && ctx.Err() == nil {
			telemetry.Pushes.WithLabelValues("abandoned").Inc()
			slog.Warn("a push notification was given up", "task", t.id, "config", hook.Config.ID, "state", stateName(last.Status.State), "error", err)
		}
		t.mu.Lock()
	}
	if ctx.Err() != nil {
		return // The hook was deleted, or the next process will deliver.
	}
	delete(t.outboxes, box.hook.Config.ID)
	if len(t.outboxes) == 0 && t.record.Undelivered {
		_ = e.setUndelivered(t, false) // At worst, the state is delivered again.
	}
}

func (e *Engine) setUndelivered(t *live, undelivered bool) error {
	next := *t.record
	next.Undelivered = undelivered
	return e.commit(t, &next, store.Change{})
}
