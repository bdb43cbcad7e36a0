package storetest

import (
	"errors"
	"fmt"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

// offer commits new work. It also sweeps, since a store may keep its cap only then.
func (s subject) offer(change store.Change) error {
	s.Helper()
	change.NewWork = true
	err := s.Commit(s.ctx, change)
	s.require(s.Sweep(s.ctx, store.Cutoffs{}), nil)
	return err
}

func (s subject) addSized(principal string, n int, state a2a.TaskState, bytes int) error {
	s.Helper()
	heavy := sized(task(n, state), bytes)
	heavy.Principal = principal
	return s.offer(store.Change{Task: &heavy})
}

// add offers a task of 10 KB.
func (s subject) add(principal string, n int, state a2a.TaskState) error {
	s.Helper()
	return s.addSized(principal, n, state, 10_000)
}

// hoard adds paused tasks, numbered from 1000, until they are refused.
func (s subject) hoard(principal string) (accepted int) {
	s.Helper()
	for ; accepted < 100; accepted++ {
		if err := s.add(principal, 1000+accepted, a2a.TaskStateInputRequired); err != nil {
			s.require(err, store.ErrFull)
			return accepted
		}
	}
	s.Fatal("the store is never full")
	return accepted
}

func (s subject) count(principal string) int {
	s.Helper()
	page, err := s.List(s.ctx, store.Query{Principal: principal, Limit: 1})
	s.require(err, nil)
	return page.Total
}

func (s subject) between(what string, got, least, most int) {
	s.Helper()
	if got < least || got > most {
		s.Fatalf("%s: got %d, want %d to %d", what, got, least, most)
	}
}

func eviction(s subject) {
	s.require(errors.Join(s.add("alice", 1, a2a.TaskStateWorking), s.add("alice", 2, a2a.TaskStateInputRequired)), nil)
	for n := 3; n <= 60; n++ {
		s.require(s.add("alice", n, store.FinishedStates[n%len(store.FinishedStates)]), nil)
	}
	kept := s.count("alice")
	s.between("tasks of 10 KB under a cap of 200 KB", kept, 17, 20)
	for n := 1; n <= 60; n++ {
		same(s, s.has(id(n)), n <= 2 || n > 62-kept)
	}
	same(s, Value(s.reports.Metrics.Evictions), 60-kept)
	s.between("warnings", strings.Count(s.reports.Logged(), `level=WARN msg="evicted before their time, to make room in the store" principal=alice tasks=`), 1, 3)
}

func full(s subject) {
	accepted := s.hoard("principal")
	s.between("tasks of 10 KB accepted under a cap of 200 KB", accepted, 15, 21)
	answered := sized(task(1000, a2a.TaskStateWorking), 10_100)
	answered.Version = 2
	s.require(s.Commit(s.ctx, store.Change{Task: &answered, NewWork: true}), nil)
	outcome := sized(task(1000, a2a.TaskStateCompleted), 50_000)
	outcome.Version = 3
	s.put(outcome)
	same(s, s.get(outcome.ID), outcome)
	same(s, s.count("principal"), accepted)
}

func largestLoses(s subject) {
	// Both have more than a share, and older tasks than Bob.
	for n := range 4 {
		s.require(errors.Join(s.add("alice", n, a2a.TaskStateCompleted), s.add("", 10+n, a2a.TaskStateCompleted)), nil)
	}
	for n := 100; n < 140; n++ {
		s.require(s.add("bob", n, a2a.TaskStateCompleted), nil)
	}
	same(s, []int{s.count("alice"), s.count("")}, []int{4, 4})

	// Alice takes from Bob until they are level.
	for n := 200; n < 240; n++ {
		s.require(s.add("alice", n, a2a.TaskStateCompleted), nil)
	}
	s.between("Bob's tasks", s.count("bob"), 6, 8)
	s.between("Alice's tasks", s.count("alice"), 6, 8)
	same(s, []any{s.count(""), s.has(id(139))}, []any{4, true})
}

func notesLose(s subject) {
	note := func(principal string, n int) store.Change {
		return store.Change{Notes: []store.Note{{Key: fmt.Sprint(n), Principal: principal, Updated: at(n), Value: make([]byte, 10_000)}}}
	}
	hasNote := func(n int) bool {
		_, err := s.Note(s.ctx, fmt.Sprint(n), 0)
		return err == nil
	}
	s.require(errors.Join(s.offer(note("alice", 0)), s.offer(note("bob", 1)), s.add("bob", 2, a2a.TaskStateCompleted)), nil)
	for n := 3; n < 30; n++ {
		s.require(s.offer(note("bob", n)), nil)
	}
	same(s, []bool{hasNote(0), hasNote(1), s.has(id(2)), hasNote(3), hasNote(29)}, []bool{true, false, false, false, true})
	same(s, Value(s.reports.Metrics.Evictions), 1)
	s.between("warnings", strings.Count(s.reports.Logged(), "principal=bob"), 1, 3)
}

func shareIsSafe(s subject) {
	for n := range 6 {
		s.require(s.add("alice", n, a2a.TaskStateCompleted), nil)
	}
	s.hoard("bob")
	overshoot := sized(task(1000, a2a.TaskStateInputRequired), tight)
	overshoot.Principal, overshoot.Version = "bob", 2
	s.put(overshoot)
	s.require(s.add("bob", 99, a2a.TaskStateWorking), store.ErrFull)
	same(s, s.count("alice"), 2) // The share of each of two is 25 KB.

	// That of each of three is under 17 KB, which an answer does not use twice.
	s.require(s.addSized("", 50, a2a.TaskStateInputRequired, 18_000), store.ErrFull)
	s.require(s.addSized("", 50, a2a.TaskStateInputRequired, 15_000), nil)
	answered := sized(task(50, a2a.TaskStateWorking), 15_100)
	answered.Principal, answered.Version = "", 2
	s.require(s.offer(store.Change{Task: &answered}), nil)
	s.require(s.addSized("", 51, a2a.TaskStateWorking, 2000), store.ErrFull)
}

func shareIsReused(s subject) {
	s.hoard("bob")
	for n := range 10 {
		s.require(s.add("alice", n, a2a.TaskStateCompleted), nil)
	}
	same(s, []any{s.count("alice"), s.has(id(9))}, []any{2, true})
}

func refusalIsHarmless(s subject) {
	s.hoard("bob")
	s.require(s.add("alice", 1, a2a.TaskStateCompleted), nil)
	s.require(s.addSized("alice", 2, a2a.TaskStateWorking, 40_000), store.ErrFull)
	same(s, s.has(id(1)), true)
}
