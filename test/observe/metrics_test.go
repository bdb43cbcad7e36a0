package observe

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
	"github.com/a2a-sidecar/a2a-sidecar/test/replicas"
)

func scrape(t *testing.T, sidecar *harness.Sidecar) string {
	t.Helper()
	return harness.Fetch(t, "GET", sidecar.AdminURL+"/metrics", nil, "").Body
}

// expectMetric waits, because a call is counted only after it has been answered.
func expectMetric(t *testing.T, sidecar *harness.Sidecar, series string, want float64) {
	t.Helper()
	harness.ExpectWords(t, scrape(t, sidecar), strings.Split(series, "{")[0])
	harness.Eventually(t, fmt.Sprint(series, " is ", want), func() bool { return sidecar.Metric(series) == want })
}

func TestTurnsAndTasks(t *testing.T) {
	t.Parallel()
	agent, sidecar := harness.Pair(t, nil)
	harness.ExpectWords(t, scrape(t, sidecar), `a2a_turns_total{outcome="failed"} 0`, `a2a_push_attempts_total{outcome="abandoned"} 0`, "a2a_agent_ready 1")

	running := sidecar.Async("hold turns", harness.In("one"))
	queued, withdrawn := sidecar.Async("sleep 0.5", harness.In("one")), sidecar.Async("never", harness.In("one"))
	expectMetric(t, sidecar, "a2a_running_turns", 1)
	expectMetric(t, sidecar, "a2a_queued_turns", 2)
	sidecar.Cancel(withdrawn.ID)
	agent.Release("turns")
	sidecar.Await(running.ID)
	sidecar.Await(queued.ID)
	sidecar.Cancel(sidecar.Send("ask").ID)
	sidecar.Cancel(withdrawn.ID) // A repeat is not counted.

	for series, want := range map[string]float64{
		`a2a_turns_total{outcome="completed"}`: 2, `a2a_turns_total{outcome="canceled"}`: 1, `a2a_turns_total{outcome="input_required"}`: 1,
		`a2a_tasks_total{outcome="completed"}`: 2, `a2a_tasks_total{outcome="canceled"}`: 2, "a2a_failures_total": 0,
		"a2a_running_turns": 0, "a2a_queued_turns": 0, "a2a_store_max_bytes": 512 << 20,
		"a2a_turn_agent_seconds_count": 3, "a2a_turn_first_event_seconds_count": 3, "a2a_turn_sidecar_seconds_count": 4,
	} {
		expectMetric(t, sidecar, series, want)
	}
	for series, least := range map[string]float64{
		"a2a_turn_agent_seconds_sum": 0.5, "a2a_turn_queue_seconds_sum": 1e-4, "a2a_turn_sidecar_seconds_sum": 1e-6,
		"a2a_store_bytes": 1000, "a2a_store_commit_seconds_count": 8,
	} {
		if got := sidecar.Metric(series); got < least {
			t.Errorf("%s is %v, want at least %v", series, got, least)
		}
	}
}

func TestTheAgentsTimeIsNotTheSidecars(t *testing.T) {
	t.Parallel()
	_, sidecar := harness.Pair(t, harness.Env{"A2A_STORE": "memory"})
	sidecar.Send("sleep 2")
	expectMetric(t, sidecar, "a2a_turns_total", 1)
	inAgent, inSidecar, toFirst := sidecar.Metric("a2a_turn_agent_seconds_sum"), sidecar.Metric("a2a_turn_sidecar_seconds_sum"), sidecar.Metric("a2a_turn_first_event_seconds_sum")
	if inAgent < 2 || inSidecar >= 2 || toFirst >= 2 {
		t.Errorf("%v s in the agent, %v s in the sidecar, %v s to the first event", inAgent, inSidecar, toFirst)
	}
}

func TestRequestsOnEveryBinding(t *testing.T) {
	t.Parallel()
	_, sidecar := harness.Pair(t, nil)
	names := map[a2a.TransportProtocol]string{a2a.TransportProtocolJSONRPC: "jsonrpc", a2a.TransportProtocolHTTPJSON: "rest", a2a.TransportProtocolGRPC: "grpc"}
	for _, binding := range harness.Bindings {
		client := binding.Dial(t, sidecar.URL, nil)
		if _, err := client.SendMessage(t.Context(), &a2a.SendMessageRequest{Message: harness.Message("hello")}); err != nil {
			t.Fatal(binding, err)
		}
		_, _ = client.GetTask(t.Context(), &a2a.GetTaskRequest{ID: "missing"})
		const series = `a2a_requests_total{binding=%q,code=%q,method=%q,version=%q}`
		expectMetric(t, sidecar, fmt.Sprintf(series, names[binding.Protocol], "OK", "SendMessage", binding.Version), 1)
		expectMetric(t, sidecar, fmt.Sprintf(series, names[binding.Protocol], "TASK_NOT_FOUND", "GetTask", binding.Version), 1)
	}
}

func TestNothingThatACallerWritesBecomesALabel(t *testing.T) {
	t.Parallel()
	_, sidecar := harness.Pair(t, harness.Env{"A2A_AUTH_MODE": "api_key", "A2A_AUTH_API_KEYS": private + "=key"})
	caller := sidecar.As("x-api-key", "key")
	caller.Send(private, harness.In(private), harness.Meta("tenant_id", private))
	_, _ = caller.TrySend(harness.Message(private, harness.Meta("agent_id", private)), nil)
	_ = caller.Call(private, nil, nil)
	harness.Fetch(t, "GET", sidecar.URL+"/a2a/rest/"+private, caller.Header, "")
	harness.Fetch(t, "GET", sidecar.URL+"/a2a/rest/"+private+"/tasks/"+private, caller.As("A2A-Version", private).Header, "")
	expectMetric(t, sidecar, "a2a_requests_total", 5)
	expectAbsent(t, scrape(t, sidecar), private)
}

func TestRefusalsByReason(t *testing.T) {
	t.Parallel()
	agent, sidecar := harness.Pair(t, harness.Env{
		"A2A_AUTH_MODE": "api_key", "A2A_AUTH_API_KEYS": "alice=a,bob=b,carol=c", "A2A_MAX_BODY_BYTES": "2000",
		"A2A_MAX_TURNS": "3", "A2A_MAX_TURNS_PER_PRINCIPAL": "2", "A2A_MAX_QUEUED_TURNS": "0", "A2A_MAX_SUBSCRIBERS": "1",
	})
	defer agent.Release("refusals")
	alice, bob, carol := sidecar.As("x-api-key", "a"), sidecar.As("x-api-key", "b"), sidecar.As("x-api-key", "c")
	refused := func(reason string, client harness.Client, message *a2a.Message) {
		t.Helper()
		if _, err := client.TrySend(message, nil); err == nil {
			t.Errorf("nothing was refused for %s", reason)
		}
		expectMetric(t, sidecar, `a2a_refusals_total{reason="`+reason+`"}`, 1)
	}
	refused("authentication", sidecar.Client, harness.Message("hello"))
	refused("body_size", alice, harness.Message(strings.Repeat("x", 2000)))
	refused("web_page", alice.As("Sec-Fetch-Site", "cross-site"), harness.Message("hello"))
	watched := alice.Stream("hold refusals", harness.In("one"))
	_ = alice.Call("SubscribeToTask", &a2a.SubscribeToTaskRequest{ID: watched.Task.ID}, nil)
	expectMetric(t, sidecar, `a2a_refusals_total{reason="subscribers"}`, 1)
	refused("queued_turns", alice, harness.Message("hello", harness.In("one")))
	alice.Async("hold refusals")
	refused("turns_per_principal", alice, harness.Message("hello"))
	bob.Async("hold refusals")
	refused("turns", carol, harness.Message("hello"))
	expectMetric(t, sidecar, "a2a_refusals_total", 7)
}

func TestPushOutcomesAndEvictions(t *testing.T) {
	t.Parallel()
	_, sidecar := harness.Pair(t, harness.Env{"A2A_PUSH_ALLOWED_HOSTS": "127.0.0.1", "A2A_STORE_MAX_BYTES": "65536"})
	hooks := http.NewServeMux()
	hooks.HandleFunc("/there", func(http.ResponseWriter, *http.Request) {})
	receiver, _ := harness.Serve(t, "127.0.0.1:0", hooks)
	for path, outcomes := range map[string][]string{"/there": {"delivered"}, "/gone": {"failed", "abandoned"}} {
		if _, err := sidecar.TrySend(harness.Message("hello"), &a2a.SendMessageConfig{PushConfig: &a2a.PushConfig{URL: receiver + path}}); err != nil {
			t.Fatal(err)
		}
		for _, outcome := range outcomes {
			harness.Eventually(t, "a push is "+outcome, func() bool { return sidecar.Metric(`a2a_push_attempts_total{outcome="`+outcome+`"}`) > 0 })
		}
	}
	expectMetric(t, sidecar, "a2a_store_evicted_tasks_total", 0)
	harness.Eventually(t, "a task is evicted", func() bool {
		sidecar.Send("big 5000")
		return sidecar.Metric("a2a_store_evicted_tasks_total") > 0
	})
}

func TestPeersByState(t *testing.T) {
	t.Parallel()
	_, pair := replicas.Start(t, 2, nil)
	leaving, staying := pair[0], pair[1]
	expectMetric(t, staying.Sidecar, `a2a_peers{state="reachable"}`, 1)
	leaving.Kill()
	expectMetric(t, staying.Sidecar, `a2a_peers{state="unreachable"}`, 1)
	expectMetric(t, staying.Sidecar, `a2a_peers{state="reachable"}`, 0)
}
