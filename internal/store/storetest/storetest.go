// Package storetest is the contract that every [store.Store] keeps.
package storetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

// Open returns an empty store with a cap. The suite closes it.
type Open func(t *testing.T, maxBytes int64) store.Store

// Run checks the contract.
func Run(t *testing.T, open Open) {
	const roomy, tight = 1 << 30, 200_000
	for _, c := range []struct {
		name     string
		maxBytes int64
		check    func(subject)
	}{
		{"a task comes back as it was stored", roomy, roundTrip},
		{"a commit needs the next version", roomy, versions},
		{"one of many racing commits wins", roomy, race},
		{"a message has one holder", roomy, messages},
		{"a refused change leaves nothing", roomy, atomicity},
		{"a note replaces its namesake", roomy, notes},
		{"lists agree with a model", roomy, lists},
		{"a page of large tasks ends early", roomy, largePages},
		{"only old finished tasks and notes are swept", roomy, sweep},
		{"old paused tasks are found", roomy, paused},
		{"busy tasks are unattended", roomy, unattended},
		{"the oldest finished tasks make room", tight, eviction},
		{"unfinished tasks refuse new tasks but not answers or outcomes", tight, full},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := subject{T: t, Store: open(t, c.maxBytes), ctx: t.Context()}
			defer func() { s.require(s.Close(), nil) }()
			c.check(s)
		})
	}
}

type subject struct {
	*testing.T
	store.Store
	ctx context.Context
}

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func at(milliseconds int) time.Time { return epoch.Add(time.Duration(milliseconds) * time.Millisecond) }
func id(n int) a2a.TaskID           { return a2a.TaskID(fmt.Sprintf("0a0a0a0a-0000-4000-8000-%012d", n)) }

// task n was last updated at n.
func task(n int, state a2a.TaskState) store.Task {
	return store.Task{ID: id(n), Principal: "principal", ContextID: "context", State: state, Updated: at(n), Version: 1, Body: []byte("{}")}
}

func (s subject) require(got, want error) {
	s.Helper()
	if !errors.Is(got, want) {
		s.Fatalf("got the error %v, want %v", got, want)
	}
}

func same[T any](s subject, got, want T) {
	s.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		s.Fatalf("(-want +got)\n%s", diff)
	}
}

func (s subject) commit(task store.Task, notes ...store.Note) error {
	return s.Commit(s.ctx, store.Change{Task: &task, Notes: notes})
}

func (s subject) put(tasks ...store.Task) {
	s.Helper()
	for _, task := range tasks {
		s.require(s.commit(task), nil)
	}
}

func (s subject) get(id a2a.TaskID) store.Task {
	s.Helper()
	task, err := s.Task(s.ctx, id)
	s.require(err, nil)
	return task
}

func (s subject) has(id a2a.TaskID) bool {
	_, err := s.Task(s.ctx, id)
	return err == nil
}

func roundTrip(s subject) {
	_, err := s.Task(s.ctx, id(1))
	s.require(err, store.ErrNotFound)
	odd := task(1, a2a.TaskStateWorking)
	odd.Principal, odd.ContextID = "o'; --\x00é", strings.Repeat("%_\\", 340)
	odd.Busy, odd.Receipts, odd.Body = true, []string{"a", "b"}, []byte("\x00\xff{}")
	s.put(odd)
	same(s, s.get(odd.ID), odd)
}

func versions(s subject) {
	first, next := task(1, a2a.TaskStateWorking), task(1, a2a.TaskStateCompleted)
	next.Version = 2
	s.require(s.commit(next), store.ErrConflict)
	s.put(first)
	s.require(s.commit(first), store.ErrConflict)
	s.put(next)
	for _, first.Version = range []int64{1, 2, 4} {
		s.require(s.commit(first), store.ErrConflict)
	}
	same(s, s.get(id(1)), next)
}

func race(s subject) {
	s.put(task(1, a2a.TaskStateWorking))
	var (
		updated, claimed atomic.Int32
		racers           sync.WaitGroup
	)
	for n := range 16 {
		racers.Go(func() {
			update, claim := task(1, a2a.TaskStateCompleted), task(100+n, a2a.TaskStateWorking)
			update.Version, claim.Receipts = 2, []string{"contested"}
			for winners, change := range map[*atomic.Int32]store.Task{&updated: update, &claimed: claim} {
				if err := s.commit(change); err == nil {
					winners.Add(1)
				} else if !errors.Is(err, store.ErrConflict) {
					s.Errorf("a loser got %v, want a conflict", err)
				}
			}
		})
	}
	racers.Wait()
	same(s, []int32{updated.Load(), claimed.Load()}, []int32{1, 1})
}

func messages(s subject) {
	holder, rival := task(1, a2a.TaskStateCompleted), task(2, a2a.TaskStateWorking)
	holder.Receipts, rival.Receipts = []string{"key"}, []string{"key"}
	s.put(holder)
	found, err := s.TaskByMessage(s.ctx, "key")
	s.require(err, nil)
	same(s, found, holder)
	s.require(s.commit(rival), store.ErrConflict)

	holder.Version, holder.Receipts = 2, nil
	s.put(holder)
	_, err = s.TaskByMessage(s.ctx, "key")
	s.require(err, store.ErrNotFound)
	s.put(rival)
	found, _ = s.TaskByMessage(s.ctx, "key")
	same(s, found, rival)
}

func atomicity(s subject) {
	s.put(task(1, a2a.TaskStateWorking))
	stale := task(1, a2a.TaskStateFailed)
	stale.Version, stale.Receipts = 3, []string{"key"}
	s.require(s.commit(stale, store.Note{Key: "note", Updated: epoch, Value: []byte("v")}), store.ErrConflict)
	_, err := s.Note(s.ctx, "note")
	s.require(err, store.ErrNotFound)
	_, err = s.TaskByMessage(s.ctx, "key")
	s.require(err, store.ErrNotFound)
}

func notes(s subject) {
	for n, value := range []string{"first", "", "third"} {
		note := store.Note{Key: "memory/x", Updated: at(n), Value: []byte(value)}
		s.require(s.Commit(s.ctx, store.Change{Notes: []store.Note{note}}), nil)
		found, err := s.Note(s.ctx, note.Key)
		s.require(err, nil)
		same(s, found, note)
	}
}

func sweep(s subject) {
	states := slices.Concat(store.RunningStates, store.PausedStates, store.FinishedStates)
	for n, state := range states {
		old := task(n, state)
		old.Receipts = []string{fmt.Sprint("key", n)}
		s.put(old, task(100+n, state))
	}
	s.require(s.Commit(s.ctx, store.Change{Notes: []store.Note{{Key: "old", Updated: at(9)}, {Key: "new", Updated: at(10)}}}), nil)
	s.require(s.Sweep(s.ctx, at(100), at(10)), nil)

	for n, state := range states {
		_, err := s.TaskByMessage(s.ctx, fmt.Sprint("key", n))
		same(s, []bool{s.has(id(n)), err == nil, s.has(id(100 + n))}, []bool{!state.Terminal(), !state.Terminal(), true})
	}
	page, _ := s.List(s.ctx, store.Query{Principal: "principal", Limit: 1})
	same(s, page.Total, 2*len(states)-len(store.FinishedStates))
	_, err := s.Note(s.ctx, "old")
	s.require(err, store.ErrNotFound)
	_, err = s.Note(s.ctx, "new")
	s.require(err, nil)
}

func paused(s subject) {
	s.put(task(1, a2a.TaskStateInputRequired), task(2, a2a.TaskStateAuthRequired), task(3, a2a.TaskStateWorking), task(4, a2a.TaskStateInputRequired))
	found, err := s.PausedBefore(s.ctx, at(4))
	s.require(err, nil)
	same(s, slices.Sorted(slices.Values(found)), []a2a.TaskID{id(1), id(2)})
}

func unattended(s subject) {
	busy, done := task(1, a2a.TaskStateWorking), task(2, a2a.TaskStateWorking)
	busy.Busy, done.Busy = true, true
	s.put(busy, done)
	busy.Version, done.Version, done.Busy = 2, 2, false
	s.put(busy, done)
	found, err := s.Unattended(s.ctx)
	s.require(err, nil)
	same(s, found, map[a2a.TaskID]int64{busy.ID: 2})
}

// add stores 10 KB of new work. It also sweeps, since a store may keep its cap only then.
func (s subject) add(n int, state a2a.TaskState) error {
	s.Helper()
	heavy := task(n, state)
	heavy.Body = make([]byte, 10_000)
	err := s.Commit(s.ctx, store.Change{Task: &heavy, NewWork: true})
	s.require(s.Sweep(s.ctx, time.Time{}, time.Time{}), nil)
	return err
}

func eviction(s subject) {
	s.require(errors.Join(s.add(1, a2a.TaskStateWorking), s.add(2, a2a.TaskStateInputRequired)), nil)
	for n := 3; n <= 60; n++ {
		s.require(s.add(n, store.FinishedStates[n%len(store.FinishedStates)]), nil)
	}
	page, _ := s.List(s.ctx, store.Query{Principal: "principal", Limit: 100})
	if page.Total < 12 || page.Total > 20 {
		s.Fatalf("%d tasks of 10 KB are kept under a cap of 200 KB", page.Total)
	}
	for n := 1; n <= 60; n++ {
		same(s, s.has(id(n)), n <= 2 || n > 62-page.Total)
	}
}

func full(s subject) {
	accepted := 0
	for s.add(accepted, a2a.TaskStateInputRequired) == nil && accepted < 100 {
		accepted++
	}
	s.require(s.add(accepted, a2a.TaskStateWorking), store.ErrFull)
	if accepted < 15 || accepted > 21 {
		s.Fatalf("%d tasks of 10 KB were accepted under a cap of 200 KB", accepted)
	}
	answered := task(0, a2a.TaskStateWorking)
	answered.Version, answered.Body = 2, make([]byte, 10_100)
	s.require(s.Commit(s.ctx, store.Change{Task: &answered, NewWork: true}), nil)
	outcome := task(0, a2a.TaskStateCompleted)
	outcome.Version, outcome.Body = 3, make([]byte, 50_000)
	s.put(outcome)
	same(s, s.get(id(0)), outcome)
	for n := range accepted {
		same(s, s.has(id(n)), true)
	}
}
