package local

import (
	"bytes"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/uuid"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

// BenchmarkTask has 16 writers accept a task, and then finish it with 15 KB.
func BenchmarkTask(b *testing.B) {
	for name, maxBytes := range map[string]int64{"growing": 1 << 40, "evicting": 16 << 20} {
		b.Run(name, func(b *testing.B) {
			s := must(Open(filepath.Join(b.TempDir(), "tasks.db"), store.Options{MaxBytes: maxBytes, Telemetry: telemetry.Discard()}))
			defer s.Close()
			answer := bytes.Repeat([]byte("x"), 15_000)
			var (
				started atomic.Int64
				writers sync.WaitGroup
			)
			b.ReportAllocs()
			b.ResetTimer()
			before := cpuTime()
			for range 16 {
				writers.Go(func() {
					for started.Add(1) <= int64(b.N) {
						acceptAndFinish(b, s, answer)
					}
				})
			}
			writers.Wait()
			b.ReportMetric(float64((cpuTime()-before).Microseconds())/float64(b.N), "cpu-µs/op")
		})
	}
}

func acceptAndFinish(b *testing.B, s *Store, answer []byte) {
	task := store.Task{
		ID: a2a.TaskID(uuid.NewString()), ContextID: uuid.NewString(), State: a2a.TaskStateWorking, Updated: time.Now(),
		Version: 1, Busy: true, Receipts: []string{uuid.NewString()}, Body: answer[:600],
	}
	check(s.Commit(b.Context(), store.Change{Task: &task, NewWork: true}))
	task.State, task.Version, task.Busy, task.Body = a2a.TaskStateCompleted, 2, false, answer
	task.Updated = time.Now()
	check(s.Commit(b.Context(), store.Change{Task: &task}))
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
