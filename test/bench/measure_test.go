// Package bench measures the sidecar against its rivals, each as a process of its own.
// `make bench` runs it, on Linux, and docs/performance.md explains its tables.
package bench

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

const (
	clients = 16
	rounds  = 5
	mib     = 1 << 20
)

func TestMain(m *testing.M) {
	// As a release is built.
	os.Setenv("CGO_ENABLED", "0")
	os.Setenv("GOFLAGS", "-tags=grpcnotrace")
	harness.Main(m)
}

// server is a process under measurement.
type server struct {
	*harness.Process
	url string
}

func startRival(b *testing.B, name string, args ...string) server {
	address := harness.FreeAddress(b)
	command := exec.CommandContext(context.Background(), harness.Binary(b, "test/bench/rivals"), append([]string{name, address}, args...)...)
	process := harness.Run(b, command, nil)
	harness.Eventually(b, "the "+name+" listens", func() bool { return strings.Contains(process.Output(), "listening") })
	return server{process, "http://" + address}
}

func serverOf(s *harness.Sidecar) server { return server{s.Process, s.URL} }

func (s server) proc(file string) string {
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", s.PID(), file))
	if err != nil {
		panic(err)
	}
	return string(content)
}

// cpu returns the user and system time so far, which Linux counts in hundredths of a second.
func (s server) cpu() time.Duration {
	_, afterName, _ := strings.Cut(s.proc("stat"), ") ")
	fields := strings.Fields(afterName)
	user, _ := strconv.Atoi(fields[11])
	system, _ := strconv.Atoi(fields[12])
	return time.Duration(user+system) * 10 * time.Millisecond
}

func (s server) rss() float64 { return s.memory("VmRSS") }

func (s server) memory(field string) float64 {
	kib, _ := strconv.ParseFloat(regexp.MustCompile(field + `:\s*(\d+)`).FindStringSubmatch(s.proc("status"))[1], 64)
	return kib * 1024
}

// result is one run of jobs.
type result struct {
	cpuMicros, perSecond, p50Millis, p99Millis, rssMiB float64
}

// load has the clients do so many jobs between them.
func (s server) load(b *testing.B, jobs int, job func(url string) error) result {
	var (
		taken   atomic.Int64
		workers sync.WaitGroup
	)
	millis := make([]float64, jobs)
	cpu, began := s.cpu(), time.Now()
	for range clients {
		workers.Go(func() {
			for n := taken.Add(1); n <= int64(jobs) && !b.Failed(); n = taken.Add(1) {
				began := time.Now()
				if err := job(s.url); err != nil {
					b.Error(err)
				}
				millis[n-1] = time.Since(began).Seconds() * 1e3
			}
		})
	}
	if workers.Wait(); b.Failed() {
		b.FailNow()
	}
	slices.Sort(millis)
	return result{
		cpuMicros: (s.cpu() - cpu).Seconds() * 1e6 / float64(jobs), perSecond: float64(jobs) / time.Since(began).Seconds(),
		p50Millis: millis[jobs/2], p99Millis: millis[jobs*99/100], rssMiB: s.rss() / mib,
	}
}

// samples are one figure from each round.
type samples []float64

func (s samples) median() float64 { return slices.Sorted(slices.Values(s))[len(s)/2] }

// String gives the median, and then the least and the greatest.
func (s samples) String() string {
	digits := 0
	if s.median() < 100 {
		digits = 1
	}
	return fmt.Sprintf("%.[1]*[2]f (%.[1]*[3]f–%.[1]*[4]f)", digits, s.median(), slices.Min(s), slices.Max(s))
}

// target prints a figure beside its limit.
func target(what string, got, limit float64) {
	verdict := "met"
	if got > limit {
		verdict = "MISSED"
	}
	fmt.Printf("%s: %.3g, at most %.3g: %s\n", what, got, limit, verdict)
}
