package task

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/node"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

// accept gives the message a stored task and a turn, unless it is a retry that has both.
// Even on failure, a watcher in the ticket is the caller's to release.
func (e *Engine) accept(ctx context.Context, s *submission, sender *ticket) error {
	if s.key == "" {
		return e.acceptNew(ctx, s, sender)
	}
	defer e.messages.lock(s.key)()
	if isRetry, err := e.rejoin(s, sender); isRetry || err != nil {
		return forCaller(err)
	}
	refusal := e.acceptNew(ctx, s, sender)
	if refusal == nil || !e.SharedStore || errors.Is(refusal, errStoreAway) {
		return refusal
	}
	// Another replica may have taken the same message meanwhile.
	if sender.watcher != nil {
		e.unwatch(sender.watcher)
		sender.watcher = nil
	}
	if isRetry, err := e.rejoin(s, sender); isRetry {
		return forCaller(err)
	}
	return refusal
}

func (e *Engine) acceptNew(ctx context.Context, s *submission, sender *ticket) error {
	if s.message.TaskID != "" {
		return e.owned(ctx, s.message.TaskID, func(t *live) error {
			if err := s.checkContinuation(t.record); err != nil {
				return err
			}
			return e.begin(ctx, t, t.record, s, sender)
		})
	}

	t := e.acquire(a2a.TaskID(node.NewID(e.Node)))
	defer e.release(t)
	t.mu.Lock()
	defer t.mu.Unlock()
	blank := &record{Task: a2a.Task{ID: t.id, ContextID: s.message.ContextID}, Target: s.target, owner: s.caller.Owner}
	if blank.Task.ContextID == "" {
		blank.Task.ContextID = node.NewID(e.Node)
	}
	blank.Target.Tenant = cmp.Or(blank.Target.Tenant, defaultTenant)
	return forCaller(e.begin(ctx, t, blank, s, sender))
}

// rejoin fills the ticket from the task that first took this message, if it did so lately.
func (e *Engine) rejoin(s *submission, sender *ticket) (isRetry bool, err error) {
	ctx, cancel := storeContext()
	defer cancel()
	stored, err := e.Store.Receipt(ctx, s.key)
	if err = storeFailure(err); err == nil {
		err = e.locked(stored, func(t *live) (err error) {
			if !e.repeats(t.record, s.key) {
				next := *t.record // The old task lets go of the key, which the new one needs.
				next.Receipts = slices.DeleteFunc(slices.Clone(next.Receipts), func(r receipt) bool { return r.Key == s.key })
				return e.commit(t, &next, store.Change{})
			}
			isRetry, sender.record, sender.first = true, t.record, t.snapshot(s.config.HistoryLength)
			if t.record.running() {
				sender.watcher, err = e.watch(t, sender.streams)
			}
			return err
		})
	}
	return isRetry, ignoreMissing(err)
}

// repeats reports whether a message with the key is, at this time, a retry of one of the task's.
func (e *Engine) repeats(r *record, key string) bool {
	return slices.ContainsFunc(r.Receipts, func(taken receipt) bool {
		return taken.Key == key && (r.running() || time.Since(taken.Ended) < e.Dedupe)
	})
}

// begin starts a turn of a blank or paused task, which the caller has locked.
func (e *Engine) begin(ctx context.Context, t *live, before *record, s *submission, sender *ticket) error {
	message := *s.message
	message.TaskID, message.ContextID = t.id, before.Task.ContextID
	if err := applyHumanAnswer(&message, before); err != nil {
		return err
	}
	turn := newTurn(before, s, &message)
	if err := e.Adapter.Check(ctx, &turn.Turn); err != nil {
		return err
	}
	var err error
	if sender.watcher, err = e.watch(t, sender.streams); err != nil {
		return err
	}
	isFirst, err := e.lanes.join(turn)
	if err != nil {
		return err
	}

	next, err := accepted(before, s, &turn.Turn, isFirst)
	if err == nil {
		change := store.Change{NewWork: true}
		if e.HasPeers {
			change.Notes = []store.Note{{Key: holderNote(turn.Session), Updated: now(), Value: []byte(e.Node)}}
		}
		err = e.commit(t, next, change)
	}
	if errors.Is(err, errStoreAway) {
		e.refused.Add(turn.ID, before)
	}
	if err != nil {
		e.lanes.leave(turn)
		return err
	}

	sender.record, sender.first = next, withHistory(next.Task, s.config.HistoryLength)
	if !turn.Resumes {
		sender.first.Status.State = a2a.TaskStateSubmitted // As consumers expect a new task to open.
	}
	if isFirst || turn.Resumes {
		t.announce("")
		e.notify(t, t.record.Hooks)
	}
	e.launch(ctx, t, turn)
	return nil
}

// accepted is the record of a task that has taken a message. A turn with none ahead of
// it is stored as working at once, which saves a commit.
func accepted(before *record, s *submission, turn *adapter.Turn, isFirst bool) (next *record, err error) {
	state := a2a.TaskStateSubmitted
	if isFirst {
		state = a2a.TaskStateWorking
	}
	next = before.moved(state, "")
	next.Target, next.Turn = turn.Target, turn.ID
	next.Task.History = appendBounded(next.Task.History, turn.Message)
	if s.key != "" {
		next.Receipts = appendBounded(next.Receipts, receipt{Key: s.key})
	}
	if s.config.PushConfig != nil {
		_, err = next.addHook(*s.config.PushConfig, s.caller.Version)
	}
	return next, err
}
