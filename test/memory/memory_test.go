//go:build servers && linux

// Package memory loads a sidecar up to its default limits, and watches its anonymous memory.
package memory

import (
	"fmt"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/uuid"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

const (
	mib   = 1 << 20
	bound = 400 * mib
	// huge is near the largest answer, and is stored twice: as text and as the native reply.
	huge = 15 * mib
)

func TestMain(m *testing.M) { harness.Main(m) }

var principals = harness.Env{"A2A_AUTH_MODE": "api_key", "A2A_AUTH_API_KEYS": "a=a,b=b,c=c,d=d,e=e"}

func byID(id a2a.TaskID) string { return fmt.Sprintf(`{"id":%q}`, id) }

func (l *load) hugeTask(key string) a2a.TaskID {
	ended := l.Metric("a2a_turns_total")
	id := l.As("X-Api-Key", key).Async(fmt.Sprint(huge, " now")).ID
	l.awaitMetric("a2a_turns_total", int(ended)+1)
	return id
}

func TestAMixOfEverythingStaysWithinTheBound(t *testing.T) {
	agent, release := startAgent(t)
	l := startLoad(t, agent, harness.With(principals, harness.Env{"A2A_STORE_MAX_BYTES": "4GiB"}))
	stored := l.hugeTask("e")

	// Nearly all turns and calls are taken by streams that only wait.
	for _, key := range []string{"a", "b", "c", "d"} {
		l.start(450, func() call { return send(key, "SendStreamingMessage", 100, "later", 0) })
	}
	for range 4 {
		watched := l.As("X-Api-Key", "e").Async(fmt.Sprint(5*mib, " later")).ID
		l.start(16, func() call { return rpc("e", "SubscribeToTask", byID(watched), 5*mib) })
		l.start(16, func() call { return rpc("e", "tasks/resubscribe", byID(watched), 5*mib) })
	}
	l.start(64, func() call { return send("e", "SendMessage", mib, "later", 0) })
	l.awaitMetric("a2a_running_turns", 4*450+4+64)

	l.start(4, func() call { return send("a", "SendMessage", huge, "now", 0) })
	l.start(4, func() call { return send("b", "SendStreamingMessage", huge, "now", 0) })
	l.start(12, func() call { return send("c", "SendMessage", 100, "now", 8*mib-1000) })
	l.start(4, func() call { return rpc("e", "GetTask", byID(stored), 2*huge) })
	l.start(4, func() call { return rpc("e", "tasks/get", byID(stored), 2*huge) })
	l.start(4, func() call { return grpcGet("e", stored, 2*huge) })
	l.start(4, func() call {
		return rpc("e", "ListTasks", `{"includeArtifacts":true,"status":"TASK_STATE_COMPLETED"}`, 1)
	})
	l.awaitMetric("a2a_turns_total", 1+4+4+12)
	release()
	l.finish()
}

// Waiting turns take all of the budget and nearly all places, so that each answer needs the overdraft.
func TestHugeAnswersBesideTheMostThatCanWaitStayWithinTheBound(t *testing.T) {
	agent, release := startAgent(t)
	l := startLoad(t, agent, nil)
	const large, small, idle = 46, 1990, 500
	const retried = `{"message":{"messageId":"m","contextId":"c","role":"ROLE_USER","parts":[{"text":"100 later"}]}}`
	l.start(large, func() call { return send("", "SendMessage", 100, "later", mib) })
	l.awaitMetric("a2a_running_turns", large)
	l.start(small, func() call { return send("", "SendStreamingMessage", 100, "later", 1500) })
	l.awaitMetric("a2a_running_turns", large+small)
	for range idle {
		l.stall(rpc("", "SendMessage", retried, 0))
	}
	l.start(6, func() call { return send("", "SendStreamingMessage", huge, "now", 0) })
	l.awaitMetric("a2a_turns_total", 6)
	release()
	l.finish()
}

func TestTheMostTurnsWithMiddlingSizesStayWithinTheBound(t *testing.T) {
	agent, release := startAgent(t)
	l := startLoad(t, agent, nil)
	l.start(2048, func() call { return send("", "SendStreamingMessage", 30_000, "later", 30_000) })
	l.awaitMetric(`a2a_refusals_total{reason="bytes_in_flight"}`, 1)
	l.awaitMetric("a2a_running_turns", 800)
	release()
	l.finish()
}

func TestStreamedAnswersThatTogetherExceedTheBudgetAllFinish(t *testing.T) {
	agent, release := startAgent(t)
	l := startLoad(t, agent, harness.Env{"A2A_ADAPTER": "openai"})
	l.start(128, func() call { return send("", "SendStreamingMessage", 2*mib, "later", 0) })
	l.start(4, func() call { return send("", "SendMessage", huge, "later", 0) })
	l.awaitMetric("a2a_running_turns", 132)
	release()
	l.finish()
}

func TestManyHeadersCountAgainstTheBudget(t *testing.T) {
	agent, release := startAgent(t)
	l := startLoad(t, agent, nil)
	l.start(600, func() call {
		c := send("", "SendStreamingMessage", 100, "later", 0)
		c.headers = 5000
		return c
	})
	l.awaitMetric(`a2a_refusals_total{reason="bytes_in_flight"}`, 600)
	release()
	l.finish()
}

func TestRequestsOfManySmallValuesCountAsTheyAreDecoded(t *testing.T) {
	var keys strings.Builder
	for n := range 100_000 {
		fmt.Fprintf(&keys, `"%x":1,`, n)
	}
	objects := `{"data":{"k":[` + strings.Repeat(`{"a":1},`, 100_000) + `1]}}`
	for name, c := range map[string]struct {
		adapter, parts string
		callers        int
	}{
		"metadata":        {"gateway", `{"text":"","metadata":{` + keys.String() + `"last":1}}`, 16},
		"parts":           {"gateway", strings.Repeat(`{"text":"","metadata":{"a":1}},`, 998) + `{"text":""}`, 900},
		"data":            {"gateway", objects, 40},
		"data in mapping": {"openai", objects, 20},
	} {
		t.Run(name, func(t *testing.T) {
			agent, release := startAgent(t)
			l := startLoad(t, agent, harness.Env{"A2A_ADAPTER": c.adapter, "A2A_DATA_KEYS": "k"})
			l.start(c.callers, func() call {
				const params = `{"message":{"messageId":%q,"role":"ROLE_USER","parts":[{"text":"100 later "},%s]},"configuration":{"historyLength":0}}`
				return rpc("", "SendMessage", fmt.Sprintf(params, uuid.NewString(), c.parts), 300)
			})
			l.awaitMetric(`a2a_refusals_total{reason="bytes_in_flight"}`, c.callers/2)
			release()
			l.finish()
		})
	}
}

func TestRetriesInMessageModeShareOneAnswer(t *testing.T) {
	agent, release := startAgent(t)
	l := startLoad(t, agent, harness.Env{"A2A_TASK_MODE": "false"})
	retried := send("", "SendMessage", 8*mib, "later", 0)
	l.start(60, func() call { return retried })
	l.awaitMetric("a2a_bytes_in_flight", 60*len(retried.body))
	release()
	l.finish()
}

func TestStalledReadersKeepNoOtherPrincipalFromItsAnswer(t *testing.T) {
	agent, _ := startAgent(t)
	l := startLoad(t, agent, harness.With(principals, harness.Env{"A2A_CLIENT_TIMEOUT_SECONDS": "600"}))
	stored := l.hugeTask("b")
	for range 20 {
		l.stall(rpc("b", "GetTask", byID(stored), 0))
	}
	l.awaitMetric("a2a_bytes_in_flight", 2*huge)

	l.start(1, func() call { return send("a", "SendMessage", huge, "now", 0) })
	l.awaitMetric("a2a_turns_total", 2)
	l.callers.Wait()
	if l.Metric("a2a_dropped_subscribers_total") == 0 {
		t.Error("no stalled reader was cut off")
	}
}
