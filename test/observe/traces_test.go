package observe

import (
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
	"github.com/a2a-sidecar/a2a-sidecar/test/replicas"
	"github.com/a2a-sidecar/a2a-sidecar/test/scripted"
)

// The caller's trace.
const (
	traceID     = "0123456789abcdef0123456789abcdef"
	callerSpan  = "00000000000000aa"
	traceparent = "00-" + traceID + "-" + callerSpan + "-01"
)

func TestATraceRunsThroughAForwardingReplicaIntoTheAgent(t *testing.T) {
	t.Parallel()
	receiver := startReceiver(t)
	cluster := replicas.New(t, 2, harness.Env{"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, "OTEL_BSP_SCHEDULE_DELAY": "20"})
	cluster.Slots[0]["OTEL_SERVICE_NAME"], cluster.Slots[1]["OTEL_SERVICE_NAME"] = "entry", "owner"
	cluster.Slots[1]["OTEL_EXPORTER_OTLP_PROTOCOL"] = "grpc"
	entry, owner := cluster.Fill(0), cluster.Fill(1)

	task := entry.As("traceparent", traceparent).As("tracestate", "vendor=7").Stream(private, owner.Conversation()).Rest().Task
	arrival := receiver.child(t, callerSpan, "entry", "SendStreamingMessage")
	hop := receiver.child(t, arrival.id(), "entry", "a2a.forward")
	served := receiver.child(t, hop.id(), "owner", "Submit")
	turn := receiver.child(t, served.id(), "owner", "a2a.turn")

	calls := owner.Agent.Calls()
	if native := calls[len(calls)-1].Header; native.Get("traceparent") != "00-"+traceID+"-"+turn.id()+"-01" || native.Get("tracestate") != "vendor=7" {
		t.Errorf("the agent got the headers %v, want the span %s as its parent", native, turn.id())
	}
	var events []string
	for _, event := range turn.Events {
		events = append(events, event.Name)
	}
	if !slices.Equal(events, scripted.Milestones) {
		t.Errorf("the span's events are %v, want %v", events, scripted.Milestones)
	}
	for key, want := range map[string]string{"a2a.task.id": string(task.ID), "a2a.context.id": task.ContextID, "a2a.task.state": "completed", "a2a.agent.id": "contas"} {
		if got := attribute(turn.Attributes, key); got != want {
			t.Errorf("%s is %q, want %q", key, got, want)
		}
	}
	if line := awaitLine(t, owner.Sidecar, "turn ended", task); line.TraceID != traceID {
		t.Errorf("the log has the trace %q", line.TraceID)
	}
	expectAbsent(t, receiver.received(), private, "alice-key")
	if entry.Metric(`a2a_forwarded_calls_total{outcome="answered"}`) != 1 {
		t.Error("the forwarded call was not counted")
	}
}

func TestATraceRunsOnToADelegateThoughTheAgentDropsIt(t *testing.T) {
	t.Parallel()
	receiver, door := startReceiver(t), harness.FreeAddress(t)
	tracing := harness.Env{"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, "OTEL_BSP_SCHEDULE_DELAY": "20"}
	_, child := harness.Pair(t, harness.With(tracing, harness.Env{"OTEL_SERVICE_NAME": "child"}))
	agent, parent := harness.Pair(t, harness.With(tracing, harness.Env{
		"OTEL_SERVICE_NAME": "parent", "A2A_DELEGATE_LISTEN": door, "A2A_DELEGATES": writeFile(t, "delegates.yaml", "delegates: {orders: {url: '"+child.URL+"'}}"),
	}))

	parent.As("traceparent", traceparent).Async("hold it")
	session := agent.AwaitCalls(t, 1)[0].Session()
	harness.Fetch(t, "POST", "http://"+door+"/tools/call", nil, `{"tool_name":"orders","arguments":{"query":"`+private+`","session_id":"`+session+`"}}`)
	agent.Release("it")

	turn := receiver.child(t, receiver.child(t, callerSpan, "parent", "SendMessage").id(), "parent", "a2a.turn")
	call := receiver.child(t, turn.id(), "parent", "a2a.delegate")
	receiver.child(t, call.id(), "child", "SendStreamingMessage")
	if call.Kind != tracepb.Span_SPAN_KIND_CLIENT || attribute(call.Attributes, "a2a.delegate") != "orders" {
		t.Errorf("the span is %v", call.Span)
	}
	expectAbsent(t, receiver.received(), private)
}

func TestAFailedTurnsSpanIsFlushedAtShutdown(t *testing.T) {
	t.Parallel()
	receiver := startReceiver(t)
	_, sidecar := harness.Pair(t, harness.Env{"OTEL_TRACES_EXPORTER": "OTLP", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": receiver.url + "/v1/traces", "OTEL_BSP_SCHEDULE_DELAY": "600000"})
	client := harness.Binding{Protocol: a2a.TransportProtocolGRPC, Version: a2a.Version}.Dial(t, sidecar.URL, harness.Header{"traceparent": traceparent})
	if _, err := client.SendMessage(t.Context(), &a2a.SendMessageRequest{Message: harness.Message("fail " + private)}); err != nil {
		t.Fatal(err)
	}
	sidecar.Stop()
	turn := receiver.child(t, receiver.child(t, callerSpan, "a2a-sidecar", "SendMessage").id(), "a2a-sidecar", "a2a.turn")
	if turn.Status.Code != tracepb.Status_STATUS_CODE_ERROR || attribute(turn.Attributes, "error.type") != "status" {
		t.Errorf("the span is %v", turn.Span)
	}
	expectAbsent(t, receiver.received(), private, scripted.Secret)
}

func TestWithTracesOffTheCallersTraceStillReachesTheAgent(t *testing.T) {
	t.Parallel()
	receiver := startReceiver(t)
	for _, env := range []harness.Env{
		nil,
		{"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, "OTEL_SDK_DISABLED": "TRUE"},
		{"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, "OTEL_TRACES_EXPORTER": "none"},
	} {
		agent, sidecar := harness.Pair(t, env)
		sidecar.As("traceparent", traceparent).Send("traced")
		sidecar.Send("not traced")
		sidecar.Stop()
		if calls := agent.Calls(); calls[0].Header.Get("traceparent") != traceparent || calls[1].Header.Get("traceparent") != "" {
			t.Errorf("with %v, the agent got %v and %v", env, calls[0].Header, calls[1].Header)
		}
	}
	if text := receiver.received(); text != "" {
		t.Errorf("spans were exported: %.500s", text)
	}
}

func TestABrokenCollectorCostsNoTurnAndLeaksNoCredential(t *testing.T) {
	t.Parallel()
	receiver := startReceiver(t)
	_, sidecar := harness.Pair(t, harness.Env{
		"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url + "/wrong", "OTEL_BSP_SCHEDULE_DELAY": "20", "A2A_LOG_LEVEL": "debug",
		"OTEL_EXPORTER_OTLP_HEADERS": "Authorization: Bearer collector-secret,x-key=other-secret",
	})
	harness.Expect(t, sidecar.Send("hello"), a2a.TaskStateCompleted, "echo: hello")
	harness.Eventually(t, "the failure is logged", func() bool { return len(logged(t, sidecar, "traces were not exported")) > 0 })
	harness.ExpectWords(t, sidecar.Output(), "OpenTelemetry: parse headers")
	expectAbsent(t, sidecar.Output(), "collector-secret", "other-secret")
}

func TestABadTraceSettingStopsStartUp(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{
		"OTEL_TRACES_EXPORTER=zipkin", "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/json", "OTEL_EXPORTER_OTLP_ENDPOINT=localhost:4317", "OTEL_RESOURCE_ATTRIBUTES=no-value",
	} {
		name, value, _ := strings.Cut(setting, "=")
		env := harness.With(harness.Env{"OTEL_EXPORTER_OTLP_ENDPOINT": "http://" + harness.FreeAddress(t)}, harness.Env{name: value})
		harness.ExpectWords(t, harness.Refused(t, env), name, value)
	}
}
