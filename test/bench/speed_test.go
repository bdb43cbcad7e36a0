package bench

import (
	"fmt"
	"testing"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

// BenchmarkTasks takes the contenders in turn within each round, so that noise hits them alike.
func BenchmarkTasks(b *testing.B) {
	agent := startRival(b, "agent")
	file := func() server { return serverOf(harness.Start(b, agent.url, nil)) }
	memory := func() server { return serverOf(harness.Start(b, agent.url, harness.Env{"A2A_STORE": "memory"})) }
	baseline := func() server { return startRival(b, "baseline", agent.url) }
	contenders := []struct {
		name  string
		start func() server
		job   func(url string) error
	}{
		{"Send, file store", file, send}, {"Send, memory store", memory, send}, {"Send, baseline", baseline, send},
		{"Stream, file store", file, stream}, {"Stream, memory store", memory, stream}, {"Stream, baseline", baseline, stream},
		{"Floor", func() server { return startRival(b, "floor", agent.url) }, nativeTurn},
	}

	columns := make([]struct{ cpu, rate, p50, p99, rss samples }, len(contenders))
	for range rounds {
		for n, contender := range contenders {
			s := contender.start()
			s.load(b, 200, contender.job)
			r, c := s.load(b, 2000, contender.job), &columns[n]
			c.cpu, c.rate, c.rss = append(c.cpu, r.cpuMicros), append(c.rate, r.perSecond), append(c.rss, r.rssMiB)
			c.p50, c.p99 = append(c.p50, r.p50Millis), append(c.p99, r.p99Millis)
			s.Stop()
		}
	}

	fmt.Print("\n| | CPU per task, µs | Tasks per second | p50, ms | p99, ms | RSS, MiB |\n|---|---|---|---|---|---|\n")
	for n, c := range columns {
		fmt.Printf("| %s | %v | %v | %v | %v | %v |\n", contenders[n].name, c.cpu, c.rate, c.p50, c.p99, c.rss)
	}
	fmt.Println()
	for _, goal := range []struct{ sidecar, baseline, times int }{{0, 2, 3}, {3, 5, 3}, {1, 2, 5}, {4, 5, 4}} {
		share := columns[goal.sidecar].cpu.median() / columns[goal.baseline].cpu.median()
		target(contenders[goal.sidecar].name+", share of the baseline's CPU", share, 1/float64(goal.times))
	}
}

// BenchmarkGrowth compares a job with one ten times its size.
func BenchmarkGrowth(b *testing.B) {
	agent := startRival(b, "agent")
	compare := func(what string, limit float64, measure func(large bool) result) {
		var small, large samples
		for range rounds {
			small, large = append(small, measure(false).cpuMicros), append(large, measure(true).cpuMicros)
		}
		target(fmt.Sprintf("%s, %v µs against %v, ratio", what, large, small), large.median()/small.median(), limit)
	}
	fmt.Println()

	chat := serverOf(harness.Start(b, agent.url, harness.Env{"A2A_ADAPTER": "openai"}))
	compare("10,000 deltas against 1,000", 12, func(large bool) result {
		deltas := map[bool]int{false: 1000, true: 10_000}[large]
		return chat.load(b, 160_000/deltas, func(url string) error {
			return expect(url, message("SendStreamingMessage", fmt.Sprint(deltas), ""), map[string]int{"word": deltas, "TASK_STATE_COMPLETED": 1})
		})
	})

	// All tasks have one owner, whose list is therefore the whole store.
	stores, oldest := map[bool]server{}, map[bool]string{}
	for large, tasks := range map[bool]int{false: 2000, true: 20_000} {
		s := harness.Start(b, agent.url, harness.Env{"A2A_AUTH_MODE": "api_key", "A2A_AUTH_API_KEYS": "caller=key"})
		stores[large], oldest[large] = serverOf(s), string(s.As("X-Api-Key", "key").Send("hi").ID)
		stores[large].load(b, tasks, send)
	}
	compare("GetTask among 20,000 tasks against 2,000", 1.5, func(large bool) result {
		return stores[large].load(b, 5000, func(url string) error {
			return expect(url, rpc("GetTask", `{"id":"`+oldest[large]+`"}`), map[string]int{"TASK_STATE_COMPLETED": 1})
		})
	})
	compare("ListTasks among 20,000 tasks against 2,000", 1.5, func(large bool) result {
		return stores[large].load(b, 500, func(url string) error {
			return expect(url, rpc("ListTasks", `{}`), map[string]int{"TASK_STATE_COMPLETED": 50})
		})
	})
}
