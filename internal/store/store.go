// Package store keeps tasks and notes. It indexes them, and does not read their bodies.
package store

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// What a store's methods return when they are refused. Any other error is trouble
// with the store itself, after which a commit may or may not have happened.
var (
	ErrNotFound = errors.New("not in the store")
	ErrConflict = errors.New("changed by someone else")
	ErrFull     = errors.New("the store is full of unfinished tasks")
)

// Store is safe for concurrent use.
type Store interface {
	// Commit applies a change whole or not at all, and returns once it is durable.
	// It gives ErrConflict unless the task's Version is one more than the stored one,
	// or if another task holds one of its Messages.
	Commit(ctx context.Context, change Change) error

	Task(ctx context.Context, id a2a.TaskID) (Task, error)
	// TaskByMessage returns the task whose Messages hold the key.
	TaskByMessage(ctx context.Context, key string) (Task, error)
	Note(ctx context.Context, key string) (Note, error)
	List(ctx context.Context, query Query) (Page, error)

	// Unattended returns, with their versions, the Busy tasks that no other living
	// process is working on.
	Unattended(ctx context.Context) (map[a2a.TaskID]int64, error)
	// PausedBefore returns some of the tasks that have waited for an answer since before a time.
	PausedBefore(ctx context.Context, cutoff time.Time) ([]a2a.TaskID, error)
	// Sweep deletes finished tasks and notes that are older than their cutoffs.
	Sweep(ctx context.Context, finished, notes time.Time) error

	Close() error
}

// Task is a stored task.
type Task struct {
	ID        a2a.TaskID    `json:"id"`
	Owner     string        `json:"owner,omitempty"`
	ContextID string        `json:"contextId"`
	State     a2a.TaskState `json:"state"`
	// Updated is the time of the status, in whole milliseconds.
	Updated time.Time `json:"updated"`
	// Version counts the task's commits, from 1.
	Version int64 `json:"version"`
	// Busy is true while a process has work to do: a turn, or a push notification.
	Busy bool `json:"busy,omitempty"`
	// Messages are the keys by which a retried message finds the task.
	Messages []string `json:"messages,omitempty"`
	Body     []byte   `json:"body,omitempty"`
}

// Note is a value that outlives tasks, such as what a conversation remembers.
// Committing a note replaces the one with its key.
type Note struct {
	Key     string    `json:"key"`
	Updated time.Time `json:"updated"`
	Value   []byte    `json:"value"`
}

// Change is one commit. Its Task may be nil.
type Change struct {
	Task  *Task
	Notes []Note
	// NewWork has the change refused with ErrFull if no eviction can make room.
	// The outcome of accepted work is always stored.
	NewWork bool
}

// Ceiling is the size past which a store with the given cap refuses the change. The
// answer to a paused task gets an eighth more, since it is what frees a full store.
func (c Change) Ceiling(maxBytes int64) int64 {
	switch {
	case !c.NewWork:
		return math.MaxInt64
	case c.Task != nil && c.Task.Version > 1:
		return maxBytes + maxBytes/8
	default:
		return maxBytes
	}
}

// Query selects an owner's tasks, newest first. Other zero fields select all.
type Query struct {
	Owner     string
	ContextID string
	State     a2a.TaskState
	// Since is the oldest time to include.
	Since time.Time
	// After is the last task of the previous page.
	After Position
	Limit int
}

// Position is a place in the order of a list.
type Position struct {
	Updated time.Time
	ID      a2a.TaskID
}

// PageBytes ends a page early: it takes no further task once its bodies are this large.
const PageBytes = 8 << 20

// Page is the answer to a [Query].
type Page struct {
	Tasks []Task
	// Total counts the matches on all pages.
	Total int
	More  bool
}

// Full reports whether a page with the limit takes no further task.
func (p Page) Full(limit int) bool {
	size := 0
	for i := range p.Tasks {
		size += len(p.Tasks[i].Body)
	}
	return len(p.Tasks) == limit || size >= PageBytes
}

// The states of a task, by what may happen to it next.
var (
	RunningStates  = []a2a.TaskState{a2a.TaskStateSubmitted, a2a.TaskStateWorking}
	PausedStates   = []a2a.TaskState{a2a.TaskStateInputRequired, a2a.TaskStateAuthRequired}
	FinishedStates = []a2a.TaskState{a2a.TaskStateCompleted, a2a.TaskStateFailed, a2a.TaskStateCanceled, a2a.TaskStateRejected}
)
