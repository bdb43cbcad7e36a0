package boltfile

import (
	"bytes"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
)

func TestReadersAreUndisturbedAsTheFileOutgrowsItsMap(t *testing.T) {
	file, err := Lock(filepath.Join(t.TempDir(), "table.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	file.boltMapBytes = 2 * maxStep
	db, err := file.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()

	put := func(key string, size int) {
		db.Reserve(2 * int64(size))
		err := db.Update(func(draft *Draft) error {
			draft.Put(key, bytes.Repeat([]byte("v"), size))
			return nil
		})
		if err != nil {
			t.Errorf("writing %s: %v", key, err)
		}
	}
	put("first", 1<<20)
	if !db.latest.borrowed {
		t.Error("a small file is not read through bbolt's map")
	}

	var (
		readers sync.WaitGroup
		done    atomic.Bool
	)
	for range 4 {
		readers.Go(func() {
			for !done.Load() {
				if err := db.View(func(tree *Tree) error { tree.digest(); return nil }); err != nil {
					t.Errorf("reading: %v", err)
					return
				}
			}
		})
	}
	for n := range 3 {
		put(fmt.Sprint("large ", n), file.boltMapBytes)
	}
	done.Store(true)
	readers.Wait()
}
