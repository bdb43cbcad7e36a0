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

// Open returns an empty store. The suite closes it.
type Open func(t *testing.T, options store.Options) store.Store

const roomy, tight = 1 << 30, 200_000

// Run checks the contract.
func Run(t *testing.T, open Open) {
	for _, c := range []struct {
		name     string
		maxBytes int64
		check    func(subject)
	}{
		{"a task comes back as it was stored", roomy, roundTrip},
		{"a commit needs the next version", roomy, versions},
		{"one of many racing commits wins", roomy, race},
		{"a receipt has one holder", roomy, receipts},
		{"a task may have many receipts", roomy, manyReceipts},
		{"receipts outlive an expired task", roomy, expiredReceipts},
		{"receipts outlive an evicted task", tight, evictedReceipts},
		{"orphan receipts count and are never evicted", tight, orphansFill},
		{"a body over the limit is left out", roomy, sizedReads},
		{"a refused change leaves nothing", roomy, atomicity},
		{"a note replaces its namesake", roomy, notes},
		{"a note with a version needs the next one", roomy, noteVersions},
		{"lists agree with a model", roomy, lists},
		{"a page of large tasks ends early", roomy, largePages},
		{"only old finished tasks and notes are swept", roomy, sweep},
		{"old paused tasks are found", roomy, paused},
		{"busy tasks are unattended", roomy, unattended},
		{"the oldest finished tasks make room", tight, eviction},
		{"unfinished tasks refuse new tasks but not answers or outcomes", tight, full},
		{"the largest holder loses first", tight, largestLoses},
		{"notes are evicted with their principal's tasks", tight, notesLose},
		{"a share is safe from another's paused tasks", tight, shareIsSafe},
		{"a share is reused by evicting from it", tight, shareIsReused},
		{"a refused task evicts nothing of its principal's", tight, refusalIsHarmless},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			reports := NewReports()
			s := subject{T: t, Store: open(t, reports.Options(c.maxBytes)), ctx: t.Context(), reports: reports}
			defer func() { s.require(s.Close(), nil) }()
			c.check(s)
		})
	}
}

type subject struct {
	*testing.T
	store.Store
	ctx     context.Context
	reports *Reports
}

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func at(milliseconds int) time.Time { return epoch.Add(time.Duration(milliseconds) * time.Millisecond) }
func id(n int) a2a.TaskID           { return a2a.TaskID(fmt.Sprintf("0a0a0a0a-0000-4000-8000-%012d", n)) }

// task n was last updated at n.
func task(n int, state a2a.TaskState) store.Task {
	return store.Task{ID: id(n), Principal: "principal", ContextID: "context", State: state, Updated: at(n), Version: 1, Body: []byte("{}"), Size: 2}
}

func sized(task store.Task, bytes int) store.Task {
	task.Body, task.Size = make([]byte, bytes), bytes
	return task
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
	task, err := s.Task(s.ctx, id, store.AnySize)
	s.require(err, nil)
	return task
}

func (s subject) has(id a2a.TaskID) bool {
	_, err := s.Task(s.ctx, id, store.AnySize)
	return err == nil
}

func roundTrip(s subject) {
	_, err := s.Task(s.ctx, id(1), store.AnySize)
	s.require(err, store.ErrNotFound)
	odd := task(1, a2a.TaskStateWorking)
	odd.Principal, odd.ContextID = "o'; --\x00é", strings.Repeat("%_\\", 340)
	odd.Busy, odd.Receipts, odd.Body = true, []string{"a", "b"}, []byte("\x00\xff{}")
	odd.Size = len(odd.Body)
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

func atomicity(s subject) {
	s.put(task(1, a2a.TaskStateWorking))
	stale := task(1, a2a.TaskStateFailed)
	stale.Version, stale.Receipts = 3, []string{"key"}
	s.require(s.commit(stale, store.Note{Key: "note", Updated: epoch, Value: []byte("v")}), store.ErrConflict)
	_, err := s.Note(s.ctx, "note", store.AnySize)
	s.require(err, store.ErrNotFound)
	_, err = s.Receipt(s.ctx, "key")
	s.require(err, store.ErrNotFound)
}

func sizedReads(s subject) {
	small, large := task(1, a2a.TaskStateCompleted), sized(task(2, a2a.TaskStateCompleted), 20_000)
	note := store.Note{Key: "note", Updated: epoch, Version: 1, Value: large.Body, Size: large.Size}
	s.put(small)
	s.require(s.commit(large, note), nil)
	for _, limit := range []int{large.Size, large.Size - 1, 0} {
		if limit < large.Size {
			large.Body, note.Value = nil, nil
		}
		foundTask, taskErr := s.Task(s.ctx, large.ID, limit)
		foundNote, noteErr := s.Note(s.ctx, note.Key, limit)
		s.require(errors.Join(taskErr, noteErr), nil)
		same(s, []any{foundTask, foundNote}, []any{large, note})
	}
	for limit, want := range map[int][]int{20_002: {20_000, 2}, 20_001: {0, 0}} {
		page, err := s.List(s.ctx, store.Query{Principal: "principal", Limit: 2, MaxBytes: limit})
		s.require(err, nil)
		same(s, []int{len(page.Tasks[0].Body), len(page.Tasks[1].Body), page.Size()}, append(want, 20_002))
	}
}

func (s subject) commitNote(note store.Note) error {
	return s.Commit(s.ctx, store.Change{Notes: []store.Note{note}})
}

func notes(s subject) {
	for n, value := range []string{"first", "", "third"} {
		note := store.Note{Key: "memory/x", Principal: value, Updated: at(n), Value: []byte(value)}
		s.require(s.commitNote(note), nil)
		found, err := s.Note(s.ctx, note.Key, store.AnySize)
		s.require(err, nil)
		note.Version, note.Size = int64(n+1), len(value)
		same(s, found, note)
	}
}

func noteVersions(s subject) {
	for _, step := range []struct {
		version int64
		want    error
	}{{2, store.ErrConflict}, {1, nil}, {1, store.ErrConflict}, {3, store.ErrConflict}, {2, nil}, {0, nil}, {3, store.ErrConflict}, {4, nil}} {
		s.require(s.commitNote(store.Note{Key: "note", Updated: epoch, Version: step.version}), step.want)
	}
	s.require(s.commit(task(1, a2a.TaskStateCompleted), store.Note{Key: "note", Updated: epoch, Version: 4}), store.ErrConflict)
	same(s, s.has(id(1)), false)
}

func sweep(s subject) {
	states := slices.Concat(store.RunningStates, store.PausedStates, store.FinishedStates)
	for n, state := range states {
		old := task(n, state)
		old.Receipts = []string{fmt.Sprint("key", n)}
		s.put(old, task(100+n, state))
	}
	s.require(s.Commit(s.ctx, store.Change{Notes: []store.Note{{Key: "old", Updated: at(9)}, {Key: "new", Updated: at(10)}}}), nil)
	s.require(s.Sweep(s.ctx, store.Cutoffs{Finished: at(100), Notes: at(10), Receipts: at(100)}), nil)

	for n, state := range states {
		_, err := s.Receipt(s.ctx, fmt.Sprint("key", n))
		same(s, []bool{s.has(id(n)), err == nil, s.has(id(100 + n))}, []bool{!state.Terminal(), !state.Terminal(), true})
	}
	page, _ := s.List(s.ctx, store.Query{Principal: "principal", Limit: 1})
	same(s, page.Total, 2*len(states)-len(store.FinishedStates))
	_, err := s.Note(s.ctx, "old", store.AnySize)
	s.require(err, store.ErrNotFound)
	_, err = s.Note(s.ctx, "new", store.AnySize)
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
