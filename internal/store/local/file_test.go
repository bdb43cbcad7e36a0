package local

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store/local/boltfile"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store/storetest"
)

func updateBolt(path string, change func(*bolt.Tx) error) {
	db := must(bolt.Open(path, 0o600, &bolt.Options{NoFreelistSync: true}))
	check(errors.Join(db.Update(change), db.Close()))
}

// isTrouble is true for an error that a caller may retry.
func isTrouble(err error) bool {
	return err != nil && !errors.Is(err, store.ErrNotFound) && !errors.Is(err, store.ErrConflict) && !errors.Is(err, store.ErrFull)
}

func isAvailable(t *testing.T, s *Store) bool {
	_, err := s.Unattended(t.Context())
	return err == nil
}

const isolatedVariable = "STORE_TEST_IS_ISOLATED"

// delegated runs the test in a process of its own, unless this is that process.
func delegated(t *testing.T) bool {
	if os.Getenv(isolatedVariable) != "" {
		return false
	}
	t.Parallel()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), isolatedVariable+"=1")
	if output, err := child.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
	return true
}

// limitFiles has the whole process's writes fail past an offset, so its tests are delegated.
func limitFiles(t *testing.T, bytes int64) (lift func()) {
	var before unix.Rlimit
	check(unix.Getrlimit(unix.RLIMIT_FSIZE, &before))
	check(unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: uint64(bytes), Max: before.Max}))
	lift = func() { check(unix.Setrlimit(unix.RLIMIT_FSIZE, &before)) }
	t.Cleanup(lift)
	return lift
}

func TestFileIsPrivateAndKeepsItsNodeID(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state", "tasks.db")
	for _, offered := range []string{"11111111", "22222222"} {
		s := must(Open(path, quiet(roomy)))
		same(t, "the node id", must(s.NodeID(offered)), "11111111")
		check(s.Close())
	}
	same(t, "the file's mode", must(os.Stat(path)).Mode(), 0o600)
}

func TestMistakesInThePathAreRefused(t *testing.T) {
	t.Parallel()
	path := newPath(t)
	defer must(Open(path, quiet(roomy))).Close()
	for path, want := range map[string]error{path: boltfile.ErrInUse, filepath.Dir(path): boltfile.ErrFolder} {
		if _, err := Open(path, quiet(roomy)); !errors.Is(err, want) || !strings.Contains(err.Error(), path) {
			t.Errorf("got the error %v, want %v", err, want)
		}
	}
}

func TestAFileThatIsNotOursIsLeftAloneUntilItGoes(t *testing.T) {
	t.Parallel()
	withBucket := func(name, key, value string) func(string) {
		return func(path string) {
			updateBolt(path, func(tx *bolt.Tx) error { return must(tx.CreateBucket([]byte(name))).Put([]byte(key), []byte(value)) })
		}
	}
	for name, c := range map[string]struct {
		create func(path string)
		want   string
	}{
		"newer format":    {withBucket("a2a-sidecar", "format", "3"), "format 3"},
		"another program": {withBucket("users", "name", "value"), "another program"},
		"short text":      {func(path string) { check(os.WriteFile(path, []byte("my notes\n"), 0o600)) }, "no store at all"},
		"long text":       {func(path string) { check(os.WriteFile(path, bytes.Repeat([]byte("my notes\n"), 50_000), 0o600)) }, "no store at all"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path, reports := newPath(t), storetest.NewReports()
			c.create(path)
			before := must(os.ReadFile(path))
			s := must(Open(path, reports.Options(roomy)))
			defer s.Close()
			task := sample(1, a2a.TaskStateWorking, 8)
			_, readErr := s.Task(t.Context(), task.ID, 0)
			if err := s.Commit(t.Context(), store.Change{Task: &task}); !isTrouble(err) || !isTrouble(readErr) {
				t.Errorf("got the errors %v and %v", err, readErr)
			}
			same(t, "the node id", must(s.NodeID("11111111")), "11111111")
			same(t, "the file", must(os.ReadFile(path)), before)

			check(os.Remove(path))
			eventually(t, "the node id is kept", func() bool { return isAvailable(t, s) && slices.Contains(keys(s), nodeKey) })
			if log := reports.Logged(); strings.Count(log, c.want) != 1 || !strings.Contains(log, "the store is back") {
				t.Errorf("the log is:\n%s", log)
			}
		})
	}
}

func TestAStoreThatCannotBeCreatedAppearsLater(t *testing.T) {
	if delegated(t) {
		return
	}
	for _, limit := range []int64{0, 50, 5000, 9000, 17_000} {
		path := newPath(t)
		lift := limitFiles(t, limit)
		s := must(Open(path, quiet(roomy)))
		available := isAvailable(t, s)
		lift()
		same(t, "whether it is available, and its size", []any{available, must(os.Stat(path)).Size()}, []any{false, int64(0)})
		if limit == 0 {
			eventually(t, "the store is available", func() bool { return isAvailable(t, s) })
		}
		check(s.Close())
	}
}

func TestACommitGivesUpBehindAStuckOne(t *testing.T) {
	s := must(Open(newPath(t), quiet(roomy)))
	defer s.Close()
	stuck, released := make(chan struct{}), make(chan struct{})
	go func() {
		_ = s.backend.update(t.Context(), write{apply: func(table) error {
			close(stuck)
			<-released
			return nil
		}})
	}()
	<-stuck
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	task := sample(1, a2a.TaskStateWorking, 8)
	if err := s.Commit(ctx, store.Change{Task: &task}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got the error %v", err)
	}
	close(released)
	check(s.Commit(t.Context(), store.Change{Task: &task})) // It would conflict if the first had begun.
}

func allocated(run func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestALargeBodyIsCopiedOnceAndDoesNotWeighOnOthers(t *testing.T) {
	const size = 16 << 20
	s := must(Open(newPath(t), quiet(roomy)))
	defer s.Close()
	large := sample(99, a2a.TaskStateCompleted, size)
	copies := []int{
		allocated(func() { check(s.Commit(t.Context(), store.Change{Task: &large})) }),
		allocated(func() { must(s.Task(t.Context(), large.ID, size)) }),
		allocated(func() { must(s.Task(t.Context(), large.ID, size-1)) }),
		allocated(func() { must(s.List(t.Context(), store.Query{Principal: large.Principal, Limit: 1})) }),
		allocated(func() { fill(t, s, 10) }),
	}
	for i := range copies {
		copies[i] = (copies[i] + size/2) / size
	}
	same(t, "the copies of a commit, a read, two reads of the size, and other commits", copies, []int{1, 1, 0, 0, 0})
}

// fillDisk accepts and ends tasks until new work is refused, and returns the next task's number.
func fillDisk(t *testing.T, s *Store, end a2a.TaskState) (next int) {
	for next = 100; ; next++ {
		task := sample(next, a2a.TaskStateWorking, 300)
		if err := s.Commit(t.Context(), store.Change{Task: &task, NewWork: true}); errors.Is(err, boltfile.ErrNoSpace) {
			return next
		}
		task = sample(next, end, []int{3000, 7000, 60_000}[next%3])
		task.Version = 2
		check(s.Commit(t.Context(), store.Change{Task: &task}))
	}
}

func TestAFullDiskRefusesNewWorkFirstAndRecoversAsTasksExpire(t *testing.T) {
	if delegated(t) {
		return
	}
	path, reports := newPath(t), storetest.NewReports()
	limitFiles(t, 12<<20)
	s := must(Open(path, reports.Options(roomy)))
	var running []store.Task
	for n := range 10 {
		running = append(running, sample(n, a2a.TaskStateWorking, 300))
		check(s.Commit(t.Context(), store.Change{Task: &running[n], NewWork: true}))
	}
	capacity := fillDisk(t, s, a2a.TaskStateCompleted)
	same(t, "evictions for new work", storetest.Value(reports.Metrics.Evictions), 0)

	// The outcomes are more than the reserve, and the first is more than the disk.
	var writers sync.WaitGroup
	for n := range running {
		outcome := sample(n, a2a.TaskStateCompleted, 500_000)
		if n == 0 {
			outcome = sample(n, a2a.TaskStateCompleted, 20<<20)
		}
		outcome.Version, outcome.Updated = 2, time.Now()
		writers.Go(func() {
			if err := s.Commit(t.Context(), store.Change{Task: &outcome}); (err == nil) != (n > 0) {
				t.Errorf("outcome %d got the error %v", n, err)
			}
		})
	}
	writers.Wait()
	check(s.Close())

	s = must(Open(path, quiet(roomy)))
	defer s.Close()
	check(s.Sweep(t.Context(), everything))
	if again := fillDisk(t, s, a2a.TaskStateCompleted); again < capacity*9/10 {
		t.Errorf("the disk took tasks up to number %d, and now up to %d", capacity, again)
	}
}

func TestADiskFullOfIdleConversationsRecovers(t *testing.T) {
	if delegated(t) {
		return
	}
	limitFiles(t, 12<<20)
	reports := storetest.NewReports()
	s := must(Open(newPath(t), reports.Options(roomy)))
	defer s.Close()
	remember := func(n int) error {
		note := store.Note{Key: fmt.Sprint("conversation ", n), Updated: time.Now().Add(-time.Hour), Value: make([]byte, 100_000)}
		return s.Commit(t.Context(), store.Change{Notes: []store.Note{note}, NewWork: true})
	}
	n := 0
	for ; remember(n) == nil; n++ {
	}

	check(s.Sweep(t.Context(), store.Cutoffs{Finished: time.Now().Add(-2 * time.Hour)}))
	if err := remember(n); !errors.Is(err, boltfile.ErrNoSpace) {
		t.Fatalf("while their tasks are kept, new work gets %v", err)
	}
	check(s.Sweep(t.Context(), store.Cutoffs{Finished: time.Now()}))
	check(remember(n))
	_, err := s.Note(t.Context(), fmt.Sprint("conversation ", n-1), 0)
	same(t, "the error for the newest conversation", err, nil)
}

func TestADiskFullOfPausedTasksCanEndThem(t *testing.T) {
	if delegated(t) {
		return
	}
	limitFiles(t, 8<<20)
	s := must(Open(newPath(t), quiet(roomy)))
	defer s.Close()
	fillDisk(t, s, a2a.TaskStateInputRequired)
	for _, id := range must(s.PausedBefore(t.Context(), endOfTime)) {
		task := must(s.Task(t.Context(), id, store.AnySize))
		task.Version, task.State = 3, a2a.TaskStateFailed
		check(s.Commit(t.Context(), store.Change{Task: &task}))
	}
	check(s.Sweep(t.Context(), everything))
	same(t, "the usage", usage(s), store.Usage{})
}

func TestAWriteThatDoesNotFitFailsAlone(t *testing.T) {
	if delegated(t) {
		return
	}
	limitFiles(t, 8<<20)
	o := must(openPath(t.Context(), newPath(t), quiet(roomy).Telemetry))
	defer o.close()
	var group []*request
	for _, size := range []int{10, 16 << 20, 20} {
		// Like one that the free pages would hold if they lay side by side, it is admitted.
		put := write{apply: func(t table) error {
			t.Put(fmt.Sprint("x", size), make([]byte, size))
			return nil
		}}
		group = append(group, &request{write: put, done: make(chan error, 1)})
	}
	waiting := make(chan *request, 2)
	waiting <- group[1]
	waiting <- group[2]
	check((&committer{db: o.db, requests: waiting}).commitWith(group[0]))
	same(t, "the results", []bool{<-group[0].done == nil, errors.Is(<-group[1].done, boltfile.ErrNoSpace), <-group[2].done == nil}, []bool{true, true, true})
}
