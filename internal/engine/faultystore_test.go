package engine_test

import (
	"context"
	"errors"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

var errBroken = errors.New("the connection broke")

// fault makes one operation on the store fail.
type fault struct {
	// after is how many operations succeed first. With commitsOnly, reads do not count.
	after       int
	commitsOnly bool
	// takesEffect has a commit stored although it fails.
	takesEffect bool
	// kills cuts the process off from the store for good.
	kills bool
}

// faultyStore is one process's way to a store.
type faultyStore struct {
	store.Store

	mu    sync.Mutex
	armed *fault
	fired bool
	dead  bool
	// readOnly fails every commit, as a full disk does.
	readOnly bool
}

func (s *faultyStore) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *faultyStore) arm(f fault)               { s.change(func() { s.armed = &f }) }
func (s *faultyStore) kill()                     { s.change(func() { s.dead = true }) }
func (s *faultyStore) setReadOnly(readOnly bool) { s.change(func() { s.readOnly = readOnly }) }

// disarm reports whether the fault has happened.
func (s *faultyStore) disarm() (fired bool) {
	s.change(func() { fired, s.fired, s.armed = s.fired, false, nil })
	return fired
}

func (s *faultyStore) isDead() (dead bool) {
	s.change(func() { dead = s.dead })
	return dead
}

// operate holds the lock throughout, so that nothing takes effect after a death.
func (s *faultyStore) operate(isCommit bool, operation func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.armed
	switch {
	case s.dead || s.readOnly && isCommit:
		return errBroken
	case f == nil || f.commitsOnly && !isCommit:
		return operation()
	case f.after > 0:
		f.after--
		return operation()
	}
	if f.takesEffect && isCommit {
		_ = operation()
	}
	s.armed, s.fired, s.dead = nil, true, f.kills
	return errBroken
}

func read[T any](s *faultyStore, get func() (T, error)) (result T, err error) {
	err = s.operate(false, func() (err error) {
		result, err = get()
		return err
	})
	return result, err
}

func (s *faultyStore) Commit(ctx context.Context, change store.Change) error {
	return s.operate(true, func() error { return s.Store.Commit(ctx, change) })
}

func (s *faultyStore) Task(ctx context.Context, id a2a.TaskID, maxBytes int) (store.Task, error) {
	return read(s, func() (store.Task, error) { return s.Store.Task(ctx, id, maxBytes) })
}

func (s *faultyStore) Receipt(ctx context.Context, key string) (a2a.TaskID, error) {
	return read(s, func() (a2a.TaskID, error) { return s.Store.Receipt(ctx, key) })
}

func (s *faultyStore) Note(ctx context.Context, key string, maxBytes int) (store.Note, error) {
	return read(s, func() (store.Note, error) { return s.Store.Note(ctx, key, maxBytes) })
}

// Unattended begins the janitor's round, so failing it ends a dead process's maintenance.
func (s *faultyStore) Unattended(ctx context.Context) (map[a2a.TaskID]int64, error) {
	if s.isDead() {
		return nil, errBroken
	}
	return s.Store.Unattended(ctx)
}
