package local

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	bolt "go.etcd.io/bbolt"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store/storetest"
)

func TestMemoryKeepsTheContract(t *testing.T) {
	storetest.Run(t, func(_ *testing.T, maxBytes int64) store.Store { return Memory(maxBytes) })
}

func TestFileKeepsTheContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T, maxBytes int64) store.Store {
		return must(Open(filepath.Join(t.TempDir(), "tasks.db"), maxBytes))
	})
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func fill(t *testing.T, s *Store, count int) {
	for n := range count {
		task := &store.Task{
			ID: a2a.TaskID(fmt.Sprintf("%08d-task", n)), ContextID: "context", State: a2a.TaskStateCompleted, Updated: time.UnixMilli(int64(n)),
			Version: 1, Receipts: []string{fmt.Sprint(n)}, Body: bytes.Repeat([]byte("answer"), 500),
		}
		check(s.Commit(t.Context(), store.Change{Task: task, Notes: []store.Note{{Key: fmt.Sprint(n), Updated: task.Updated}}}))
	}
}

func TestFileIsPrivateAndKeepsItsNodeID(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state", "tasks.db")
	for _, offered := range []string{"11111111", "22222222"} {
		s := must(Open(path, 1<<20))
		if kept := must(s.NodeID(offered)); kept != "11111111" {
			t.Errorf("the node id is %s, want the first one", kept)
		}
		check(s.Close())
	}
	if mode := must(os.Stat(path)).Mode(); mode != 0o600 {
		t.Errorf("the file's mode is %v", mode)
	}
}

func TestSweepingEverythingLeavesNothing(t *testing.T) {
	s := Memory(1 << 30)
	fill(t, s, 3*batch)
	check(s.Sweep(t.Context(), endOfTime, endOfTime))
	check(s.write(func(all *tx) error {
		for key := range all.ascend("") {
			if key != sizeKey || all.size != 0 {
				t.Fatalf("the key %q and %d bytes are left", key, all.size)
			}
		}
		return nil
	}))
}

func TestUnfitFilesAreRefusedAndLeftUntouched(t *testing.T) {
	rewrite := func(change func([]byte) []byte) func(string) {
		return func(path string) { check(os.WriteFile(path, change(must(os.ReadFile(path))), 0o600)) }
	}
	update := func(change func(*bolt.Tx) error) func(string) {
		return func(path string) {
			db := must(bolt.Open(path, 0o600, nil))
			check(db.Update(change))
			check(db.Close())
		}
	}
	for name, c := range map[string]struct {
		spoil func(path string)
		want  string
	}{
		"newer format":    {update(func(tx *bolt.Tx) error { return tx.Bucket(metaBucket).Put(formatKey, []byte("2")) }), `format "2"`},
		"another program": {update(func(tx *bolt.Tx) error { return tx.DeleteBucket(metaBucket) }), "another program"},
		"text":            {rewrite(func([]byte) []byte { return []byte("my notes\n") }), "damaged"},
		"cut short":       {rewrite(func(file []byte) []byte { return file[:3*os.Getpagesize()] }), "damaged"},
		"changed bytes":   {rewrite(func(file []byte) []byte { return bytes.ReplaceAll(file, []byte("answer"), []byte("ansver")) }), "checksum"},
		"zeroed pages":    {rewrite(func(file []byte) []byte { clear(file[2*os.Getpagesize():]); return file }), "damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "tasks.db")
			s := must(Open(path, 1<<20))
			fill(t, s, 20)
			check(s.Close())
			c.spoil(path)
			before := must(os.ReadFile(path))
			if _, err := Open(path, 1<<20); err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), path) {
				t.Errorf("got the error %v, want the path and %q", err, c.want)
			}
			if !bytes.Equal(before, must(os.ReadFile(path))) {
				t.Error("the file was changed")
			}
		})
	}
}

func TestFileInUseIsRefused(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "tasks.db")
	defer must(Open(path, 1<<20)).Close()
	if _, err := Open(path, 1<<20); err == nil || !strings.Contains(err.Error(), "another process") {
		t.Errorf("got the error %v", err)
	}
}

func TestALargeTaskSurvivesAndDoesNotWeighOnOtherCommits(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tasks.db")
	s := must(Open(path, 1<<30))
	large := &store.Task{ID: "large", ContextID: "context", State: a2a.TaskStateInputRequired, Body: bytes.Repeat([]byte("x"), 4<<20)}
	for _, large.Version = range []int64{1, 2} {
		check(s.Commit(t.Context(), store.Change{Task: large}))
	}
	check(s.Close())

	s = must(Open(path, 1<<30))
	defer s.Close()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	fill(t, s, 10)
	runtime.ReadMemStats(&after)
	if spent := after.TotalAlloc - before.TotalAlloc; spent > 4<<20 || !bytes.Equal(must(s.Task(t.Context(), "large")).Body, large.Body) {
		t.Errorf("ten small commits allocated %d bytes, or the large task has changed", spent)
	}
}
