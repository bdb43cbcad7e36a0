package bench

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

func BenchmarkFootprint(b *testing.B) {
	agent := startRival(b, "agent")
	fmt.Println()
	target("Stripped binary, MiB", strippedSize(b)/mib, 35)

	const streams = 2000
	var idle, perStream samples
	for range rounds {
		s := serverOf(harness.Start(b, agent.url, nil))
		idle = append(idle, s.rss()/mib)
		hangUps := make(chan func() error, streams)
		open := s.load(b, streams, func(url string) error {
			response, err := post(url, message("SendStreamingMessage", "hold on", "")) //nolint:bodyclose // It stays open until it has been measured.
			if err != nil {
				return err
			}
			hangUps <- response.Body.Close
			return skipTo(bufio.NewScanner(response.Body), "workflow.started")
		})
		perStream = append(perStream, (open.rssMiB-idle[len(idle)-1])*1024/streams)
		s.Kill()
		for range streams {
			_ = (<-hangUps)()
		}
	}
	target(fmt.Sprintf("Idle RSS, MiB, %v", idle), idle.median(), 28)
	target(fmt.Sprintf("RSS per open stream, KiB, %v", perStream), perStream.median(), 128)

	s := harness.Start(b, startRival(b, "agent").url, nil)
	heapAfter := func(tasks int) float64 {
		serverOf(s).load(b, tasks, send)
		return s.Metric("go_memstats_heap_inuse_bytes") / mib
	}
	early, late := heapAfter(10_000), heapAfter(90_000)
	target(fmt.Sprintf("Heap after 100,000 tasks, %.1f MiB, less that after 10,000, %.1f MiB", late, early), late-early, 32)
	file, err := os.Stat(s.Env["A2A_STORE"])
	if err != nil {
		b.Fatal(err)
	}
	fmt.Printf("The store then counts %.0f MiB in a file of %d MiB. RSS is %.0f MiB, of which %.0f MiB is not mapped files\n",
		s.Metric("a2a_store_bytes")/mib, file.Size()/mib, serverOf(s).rss()/mib, serverOf(s).memory("RssAnon")/mib)
}

func strippedSize(b *testing.B) float64 {
	path := filepath.Join(b.TempDir(), "a2a-sidecar")
	if output, err := exec.CommandContext(b.Context(), "go", "build", "-ldflags=-s -w", "-o", path, harness.Root("cmd", "a2a-sidecar")).CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	info, err := os.Stat(path)
	if err != nil {
		b.Fatal(err)
	}
	return float64(info.Size())
}
