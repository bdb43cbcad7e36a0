package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

var smallStore = harness.With(twoCallers, harness.Env{"A2A_STORE_MAX_BYTES": "128KiB"})

// overfill stores more answers than a small store holds.
func overfill(caller harness.Client) {
	for range 12 {
		caller.Send("big 10000")
	}
}

func TestAnothersLoadEvictsNothingOfMine(t *testing.T) {
	t.Parallel()
	_, s := harness.Pair(t, smallStore)
	a, b := s.As("X-Api-Key", "key-a"), s.As("X-Api-Key", "key-b")
	mine, theirs := a.Send("pay", withID("payment")), b.Send("hi")
	overfill(b)
	harness.ExpectError(t, errorOf(b.TryGet(theirs.ID)), -32001)
	same(t, "the retry's task", a.Send("pay", withID("payment")), mine)
	s.AwaitLog(`"WARN","msg":"evicted before their time, to make room in the store","principal":"b"`)
}

func TestTheRetryOfAnEvictedTaskIsToldSoAndDoesNotRun(t *testing.T) {
	t.Parallel()
	agent, s := harness.Pair(t, smallStore)
	a, payment := s.As("X-Api-Key", "key-a"), harness.Message("pay")
	task := must(a.TrySend(payment, nil))
	overfill(a)
	calls := len(agent.Calls())
	harness.ExpectError(t, errorOf(a.TrySend(payment, nil)), -32001, string(task.ID), "not run again")
	s.Kill()
	s.Restart()
	harness.ExpectError(t, errorOf(a.TrySend(payment, nil)), -32001, string(task.ID), "not run again")
	same(t, "the number of calls", len(agent.Calls()), calls)
}

func TestOneCallersPausedTasksLockOutNobodyElse(t *testing.T) {
	t.Parallel()
	_, s := harness.Pair(t, smallStore)
	a, b := s.As("X-Api-Key", "key-a"), s.As("X-Api-Key", "key-b")
	oldest, question := a.Send("ask"), "ask "+strings.Repeat("x", 4000)
	var err error
	for tries := 0; err == nil && tries < 100; tries++ {
		_, err = a.TrySend(harness.Message(question), nil)
	}
	requireOverloaded(t, err, "A2A_STORE_MAX_BYTES")
	harness.Expect(t, b.Send("42", harness.To(b.Send(question))), completed, "echo: 42")
	harness.Expect(t, a.Get(oldest.ID), inputRequired, "Which order?")
}

func TestWebhooksCannotTakeTheStorePastItsCap(t *testing.T) {
	t.Parallel()
	_, s := harness.Pair(t, harness.With(smallStore, harness.Env{"A2A_PUSH_ALLOWED_HOSTS": "127.0.0.1"}))
	a := s.As("X-Api-Key", "key-a")
	paused := []*a2a.Task{a.Send("ask"), a.Send("ask")}
	var err error
	for n := 0; err == nil && n < 20; n++ {
		config := &a2a.PushConfig{TaskID: paused[n%2].ID, URL: fmt.Sprint(s.AdminURL, "/", n), Token: strings.Repeat("x", 15_000)}
		err = a.Call("CreateTaskPushNotificationConfig", config, nil)
	}
	requireOverloaded(t, err, "A2A_STORE_MAX_BYTES")
}

func TestOneCallersStreamsLockOutNobodyElse(t *testing.T) {
	t.Parallel()
	_, s := harness.Pair(t, harness.With(twoCallers, harness.Env{"A2A_MAX_TURNS": "4", "A2A_MAX_SUBSCRIBERS": "2000"}))
	a, b := s.As("X-Api-Key", "key-a"), s.As("X-Api-Key", "key-b")
	subscribe := fmt.Sprintf("GET /a2a/rest/tasks/%s:subscribe HTTP/1.1\r\nHost: localhost\r\nX-Api-Key: key-a\r\n\r\n", a.Send("ask").ID)
	for status := ""; !strings.Contains(status, "429"); {
		status = must(bufio.NewReader(dial(s, subscribe)).ReadString('\n'))
	}
	requireOverloaded(t, errorOf(a.TryGet(unknownTask)), "too many calls and streams")
	same(t, "the other's answer", b.Stream("hi").Rest().Text, "echo: hi")
}

func TestOneCallersDeadWebhookDelaysNobodyElseOnItsHost(t *testing.T) {
	t.Parallel()
	_, s := harness.Pair(t, harness.With(twoCallers, pushAllowed, harness.Env{"A2A_STORE": "memory"}))
	a, b, host := s.As("X-Api-Key", "key-a"), s.As("X-Api-Key", "key-b"), startReceiver(t, 0)
	const tasks, hooks = 15, 10 // More than one caller may have under way to one host.
	for range tasks {
		id := a.Send("hi").ID
		for n := range hooks {
			check(a.Call("CreateTaskPushNotificationConfig", &a2a.PushConfig{TaskID: id, URL: fmt.Sprint(host.URL, deadPath, n)}, nil))
		}
	}
	must(b.TrySend(harness.Message("hi"), &a2a.SendMessageConfig{PushConfig: &a2a.PushConfig{URL: host.URL}}))
	_, states := host.await(t, 2, "task.status.state")
	same(t, "the other's notifications", states, []string{string(working), string(completed)})
}

func TestTheRateLimitBehindAProxyIsEachAddressesOwn(t *testing.T) {
	t.Parallel()
	agent, behindProxy := harness.Pair(t, harness.Env{"A2A_RATE_LIMIT": "1", "A2A_TRUSTED_PROXIES": "127.0.0.1,10.0.0.0/8"})
	direct := harness.Start(t, agent.URL, harness.Env{"A2A_RATE_LIMIT": "1"})
	for _, c := range []struct {
		name         string
		sidecar      *harness.Sidecar
		forwardedFor string
		limited      bool
	}{
		{"many callers", behindProxy, "192.0.2.%d", false},
		{"many callers, through two proxies", behindProxy, "198.51.100.%d:5000, 10.0.0.1", false},
		{"one caller who claims many addresses", behindProxy, "192.0.2.1%d, 203.0.113.1", true},
		{"one caller who claims to be a proxy", behindProxy, "192.0.2.2%d, 10.0.0.1, 203.0.113.2", true},
		{"one caller and no proxy", direct, "192.0.2.%d", true},
	} {
		limited := false
		for n := range 10 {
			reply := rpc(c.sidecar, harness.Header{"X-Forwarded-For": fmt.Sprintf(c.forwardedFor, n)}, "GetTask", `{"id":"x"}`)
			limited = limited || reply.Status == http.StatusTooManyRequests
		}
		same(t, "whether the limit stops "+c.name, limited, c.limited)
	}
}
