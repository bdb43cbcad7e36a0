package task

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/push"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

const (
	maxHistory      = 100
	maxHistoryBytes = 16 << 20
)

// record is one committed state of a task, and its JSON is part of the store's format.
// Records share their slices and are read without a lock: change only a copy.
type record struct {
	Task   a2a.Task       `json:"task"`
	Target adapter.Target `json:"target"`
	// Turn is the id of the turn that this very commit accepted.
	Turn string `json:"turn,omitempty"`
	// Receipts are for the latest messages that a retry may repeat.
	Receipts []receipt `json:"receipts,omitempty"`
	// Memory is the conversation's memory when the task paused.
	Memory map[string]json.RawMessage `json:"memory,omitempty"`
	Direct bool                       `json:"direct,omitempty"`
	Hooks  []push.Hook                `json:"hooks,omitempty"`
	// Undelivered is true until every hook has been tried with this paused or final state.
	Undelivered bool `json:"undelivered,omitempty"`

	owner   string
	version int64
	size    int
	// unsent is true if the task is paused again because its answer never reached the agent.
	unsent bool
}

type receipt struct {
	Key string `json:"key"`
	// Ended is zero while the message's turn runs.
	Ended time.Time `json:"ended,omitzero"`
}

func (r *record) state() a2a.TaskState { return r.Task.Status.State }
func (r *record) running() bool        { return slices.Contains(store.RunningStates, r.state()) }
func (r *record) paused() bool         { return slices.Contains(store.PausedStates, r.state()) }
func (r *record) session() string      { return sessionID(r.owner, r.Target.Tenant, r.Task.ContextID) }

// moved returns a copy in another state, with text as its status message if there is any.
// A question that is no longer the status joins the history.
func (r *record) moved(state a2a.TaskState, text string) *record {
	next := *r
	if r.paused() && r.Task.Status.Message != nil {
		next.Task.History = appendBounded(r.Task.History, r.Task.Status.Message)
	}
	next.Task.Status = a2a.TaskStatus{State: state, Timestamp: new(now())}
	if text != "" {
		next.Task.Status.Message = a2a.NewMessageForTask(a2a.MessageRoleAgent, &r.Task, a2a.NewTextPart(text))
	}
	next.Task.Artifacts, next.Memory, next.Turn, next.unsent = nil, nil, "", false
	next.Undelivered = len(r.Hooks) > 0 && !next.running()
	return &next
}

// ended is moved for a state that ends a turn. If the turn never reached the agent,
// its message may be sent again.
func (r *record) ended(state a2a.TaskState, text string, reachedAgent bool) *record {
	next := r.moved(state, text)
	if last := len(r.Receipts) - 1; last >= 0 && r.Receipts[last].Ended.IsZero() {
		next.Receipts = slices.Clone(r.Receipts[:last])
		if reachedAgent {
			next.Receipts = append(next.Receipts, receipt{Key: r.Receipts[last].Key, Ended: time.Now().UTC()})
		}
	}
	return next
}

// undone takes back a message that never reached the agent, so that it can be sent again.
// A paused task waits as it did before. A new one, which nobody knows of, fails quietly.
func (r *record) undone(before *record) *record {
	if !before.paused() {
		next := r.ended(a2a.TaskStateFailed, string(errFailed), false)
		next.Hooks, next.Undelivered = nil, false
		return next
	}
	next := *before
	next.Task.Status.Timestamp, next.version, next.unsent = new(now()), r.version, true
	next.Hooks, next.Undelivered = r.Hooks, len(r.Hooks) > 0
	return &next
}

func appendBounded[T any](items []T, item T) []T {
	return append(slices.Clone(items[max(len(items)-maxHistory+1, 0):]), item)
}

func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

// encode drops the oldest history while the record is too large.
func (r *record) encode() (*store.Task, error) {
	body, err := wire.Marshal(r)
	for err == nil && len(body) > maxHistoryBytes && len(r.Task.History) > 1 {
		r.Task.History = r.Task.History[len(r.Task.History)/2:]
		body, err = wire.Marshal(r)
	}
	r.size = len(body)
	stored := &store.Task{
		ID: r.Task.ID, Principal: r.owner, ContextID: r.Task.ContextID, State: r.state(), Updated: *r.Task.Status.Timestamp,
		Version: r.version, Busy: r.running() || r.Undelivered, Body: body,
	}
	for _, receipt := range r.Receipts {
		stored.Receipts = append(stored.Receipts, receipt.Key)
	}
	return stored, err
}

func decodeRecord(stored store.Task) (*record, error) {
	r := &record{owner: stored.Principal, version: stored.Version, size: len(stored.Body)}
	if err := wire.Unmarshal(stored.Body, r); err != nil {
		return nil, fmt.Errorf("stored task %s: %w", stored.ID, err)
	}
	return r, nil
}

// withHistory returns a copy of the task with at most the given number of newest messages.
func withHistory(task a2a.Task, length *int) *a2a.Task {
	if length != nil {
		task.History = task.History[max(len(task.History)-*length, 0):]
	}
	return &task
}
