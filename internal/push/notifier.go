// Package push reads the logs of tasks that have webhooks, and posts their states to the
// hosts that the operator allows.
package push

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/budget"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine"
	"github.com/a2a-sidecar/a2a-sidecar/internal/task"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
	"github.com/a2a-sidecar/a2a-sidecar/internal/wait"
)

const (
	// Past maxOutboxes, paused and final states wait in the store, and others are skipped.
	maxOutboxes = 1024
	// maxOutboxesPerHost is for one principal, so that its dead receiver holds up neither
	// its other receivers nor other principals' webhooks on that host.
	maxOutboxesPerHost = 128
	// maxKeptBytes bounds the tasks that wait in all outboxes.
	maxKeptBytes = 8 << 20

	resumeInterval = time.Second
	// lastAttemptsLimit is how long receivers get to take their last notifications at shutdown.
	lastAttemptsLimit = time.Second
)

// Options are a [Notifier]'s parts.
type Options struct {
	telemetry.Telemetry
	Feed   engine.Feed
	Sender *Sender
	Budget *budget.Budget
}

// Notifier gives each webhook its task's states, in order and at least once.
type Notifier struct {
	Options
	places, kept budget.Quota

	ctx     context.Context // Ends every delivery.
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu         sync.Mutex
	deliveries map[a2a.TaskID]*delivery
	byReceiver map[receiver]int
	// postponed has the receivers that undelivered tasks found no room for.
	postponed map[a2a.TaskID][]receiver
}

type receiver struct{ principal, host string }

// delivery is a task whose webhooks are being served.
type delivery struct {
	task      a2a.TaskID
	principal string
	// version is that of the task's last change, and owed is true if that is a paused or final state.
	version int64
	owed    bool
	// outboxes stay until all are empty, to know what each webhook has had.
	outboxes map[string]*outbox
	// workers counts the goroutines that are posting, or storing that all is delivered.
	workers int
}

// Start returns a notifier that runs until it is closed.
func Start(options Options) *Notifier {
	n := &Notifier{
		Options: options, places: budget.Quota{Limit: maxOutboxes}, kept: budget.Quota{Limit: maxKeptBytes},
		deliveries: map[a2a.TaskID]*delivery{}, byReceiver: map[receiver]int{}, postponed: map[a2a.TaskID][]receiver{},
	}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.running.Go(n.readFeed)
	n.running.Go(n.resumeOwed)
	return n
}

// Close lets receivers that are up take their last notification. The others' stay stored.
func (n *Notifier) Close() {
	for deadline := time.Now().Add(lastAttemptsLimit); n.takeChanges() > 0 && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	n.cancel()
	n.running.Wait()
	n.Sender.client.CloseIdleConnections()
}

func (n *Notifier) readFeed() {
	for {
		select {
		case <-n.Feed.Ready():
			n.takeChanges()
		case <-n.ctx.Done():
			return
		}
	}
}

// takeChanges returns how many deliveries are then under way.
func (n *Notifier) takeChanges() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, change := range n.Feed.Take() {
		n.apply(change)
	}
	return len(n.deliveries)
}

func (n *Notifier) apply(change engine.Change) {
	d := n.deliveries[change.Task]
	if d == nil {
		d = &delivery{task: change.Task, principal: change.Principal, outboxes: map[string]*outbox{}}
		n.deliveries[d.task] = d
	}
	d.version, d.owed = change.Version, false
	delete(n.postponed, d.task)
	maps.DeleteFunc(d.outboxes, func(_ string, box *outbox) bool {
		deleted := !slices.ContainsFunc(change.Webhooks, box.serves)
		if deleted {
			box.stop()
		}
		return deleted
	})

	for _, webhook := range change.Webhooks {
		d.owed = d.owed || webhook.Owed
		box := d.outboxes[webhook.Config.ID]
		hasHad := box != nil && box.queued == change.Generation
		if hasHad || !change.Moved && !webhook.Owed {
			continue
		}
		if !n.enqueue(d, webhook, change) && webhook.Owed {
			n.postponed[d.task] = append(n.postponed[d.task], receiverOf(d.principal, webhook))
		}
	}
	n.settle(d)
}

// settle ends a delivery that has no worker left, after storing that nothing is owed.
func (n *Notifier) settle(d *delivery) {
	switch {
	case d.workers > 0:
	case !d.owed || n.postponed[d.task] != nil || n.ctx.Err() != nil:
		delete(n.deliveries, d.task)
	default:
		version := d.version
		d.owed = false
		n.work(d, func() {
			_ = n.Feed.Delivered(n.ctx, d.task, version) // At worst, the state is delivered again.
			n.takeChanges()
		})
	}
}

// work runs a job for a delivery, without the lock.
func (n *Notifier) work(d *delivery, job func()) {
	d.workers++
	n.running.Go(func() {
		job()
		n.mu.Lock()
		defer n.mu.Unlock()
		d.workers--
		n.settle(d)
	})
}

// resumeOwed takes up what an earlier process left undelivered, or what found no room.
func (n *Notifier) resumeOwed() {
	for {
		owed := n.Feed.Owed()
		for id, principal := range owed {
			if n.canResume(id, principal) && n.Feed.Resume(n.ctx, id) == nil {
				n.takeChanges()
			}
		}
		n.mu.Lock()
		maps.DeleteFunc(n.postponed, func(id a2a.TaskID, _ []receiver) bool {
			_, isOwed := owed[id]
			return !isOwed && n.deliveries[id] == nil
		})
		n.mu.Unlock()
		if !wait.For(n.ctx, resumeInterval) {
			return
		}
	}
}

func (n *Notifier) canResume(id a2a.TaskID, principal string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	isFull := func(to receiver) bool { return n.byReceiver[to] >= maxOutboxesPerHost }
	return n.ctx.Err() == nil && n.deliveries[id] == nil && n.places.HasRoom(principal, 1) && !slices.ContainsFunc(n.postponed[id], isFull)
}

func receiverOf(principal string, webhook task.Webhook) receiver {
	target, err := url.Parse(webhook.Config.URL)
	if err != nil {
		return receiver{principal: principal}
	}
	return receiver{principal, strings.ToLower(target.Host)}
}
