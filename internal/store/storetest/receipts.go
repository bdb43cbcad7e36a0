package storetest

import (
	"fmt"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

// holder is empty for a receipt that is free.
func (s subject) holder(key string) a2a.TaskID {
	s.Helper()
	id, err := s.Receipt(s.ctx, key)
	if id == "" {
		s.require(err, store.ErrNotFound)
	}
	return id
}

func claiming(task store.Task, keys ...string) store.Task {
	task.Receipts = keys
	return task
}

func numberedKeys(count int) (keys []string) {
	for n := range count {
		keys = append(keys, fmt.Sprintf("%064d", n))
	}
	return keys
}

func receipts(s subject) {
	holder, rival := claiming(task(1, a2a.TaskStateCompleted), "key"), claiming(task(2, a2a.TaskStateWorking), "key")
	s.put(holder)
	same(s, s.holder("key"), holder.ID)
	s.require(s.commit(rival), store.ErrConflict)

	holder.Version, holder.Receipts = 2, nil
	s.put(holder)
	same(s, s.holder("key"), "")
	s.put(rival)
	same(s, s.holder("key"), rival.ID)
}

func manyReceipts(s subject) {
	keys := numberedKeys(2000)
	busy := claiming(task(1, a2a.TaskStateInputRequired), keys[:1999]...)
	s.put(busy)
	busy.Version, busy.Receipts = 2, keys[1:]
	s.put(busy)
	same(s, s.get(busy.ID), busy)
	same(s, []a2a.TaskID{s.holder(keys[0]), s.holder(keys[1]), s.holder(keys[1999])}, []a2a.TaskID{"", busy.ID, busy.ID})
}

func expiredReceipts(s subject) {
	s.put(claiming(task(5, a2a.TaskStateCompleted), "key"), claiming(task(1, a2a.TaskStateInputRequired), "paused"))
	s.require(s.Sweep(s.ctx, store.Cutoffs{Finished: at(9)}), nil)
	s.keepsOrphan("key", 5)
	same(s, s.holder("paused"), id(1))
}

func evictedReceipts(s subject) {
	s.put(claiming(task(5, a2a.TaskStateCompleted), "key"))
	for n := 10; n < 40; n++ {
		s.require(s.add("principal", n, a2a.TaskStateCompleted), nil)
	}
	s.keepsOrphan("key", 5)
}

// keepsOrphan checks that task n is gone, and that its receipt lasts exactly until its cutoff.
func (s subject) keepsOrphan(key string, n int) {
	s.Helper()
	rival := claiming(task(100, a2a.TaskStateWorking), key)
	s.require(s.Sweep(s.ctx, store.Cutoffs{Receipts: at(n)}), nil)
	_, err := s.Task(s.ctx, id(n), store.AnySize)
	s.require(err, store.ErrNotFound)
	same(s, s.holder(key), id(n))
	s.require(s.commit(rival), store.ErrConflict)

	s.require(s.Sweep(s.ctx, store.Cutoffs{Receipts: at(n + 1)}), nil)
	same(s, s.holder(key), "")
	s.put(rival)
}

func orphansFill(s subject) {
	keys := numberedKeys(2000)
	s.put(claiming(task(1, a2a.TaskStateCompleted), keys...))
	s.require(s.Sweep(s.ctx, store.Cutoffs{Finished: at(2)}), nil)
	s.require(s.add("principal", 2, a2a.TaskStateWorking), store.ErrFull)
	same(s, s.holder(keys[0]), id(1))

	s.require(s.Sweep(s.ctx, store.Cutoffs{Receipts: at(2)}), nil)
	s.require(s.add("principal", 2, a2a.TaskStateWorking), nil)
}
