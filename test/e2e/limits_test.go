package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

func TestOverloadIsRefusedAndMakesNoTask(t *testing.T) {
	t.Parallel()
	agent, s := harness.Pair(t, harness.With(twoCallers, harness.Env{
		"A2A_MAX_TURNS": "4", "A2A_MAX_TURNS_PER_PRINCIPAL": "3", "A2A_MAX_QUEUED_TURNS": "1", "A2A_MAX_SUBSCRIBERS": "1",
	}))
	a, b := s.As("X-Api-Key", "key-a"), s.As("X-Api-Key", "key-b")
	first := a.Stream("hold on", harness.In("c"))
	a.Async("queued", harness.In("c"))
	refused := harness.Message("hi", harness.In("c"))
	requireOverloaded(t, errorOf(a.TrySend(refused, nil)), "(A2A_MAX_QUEUED_TURNS)")
	a.Async("hold on")
	requireOverloaded(t, errorOf(a.TrySend(harness.Message("hi"), nil)), "(A2A_MAX_TURNS_PER_PRINCIPAL)")
	b.Async("hold on")
	requireOverloaded(t, errorOf(b.TrySend(harness.Message("hi"), nil)), "(A2A_MAX_TURNS)")
	requireOverloaded(t, a.Call("SubscribeToTask", &a2a.SubscribeToTaskRequest{ID: first.Task.ID}, nil), "(A2A_MAX_SUBSCRIBERS)")
	same(t, "the number of tasks", at(rpc(s, a.Header, "ListTasks", `{}`).Body, "result.totalSize"), "3")

	agent.Release("on")
	turnsEnded(s, 4)
	harness.Expect(t, must(a.TrySend(refused, nil)), completed, "echo: hi")
}

// withoutEvents keeps a turn as large as its message. An event that echoed it would take the
// turn into the budget's overdraft, and so make room for one more.
var withoutEvents = harness.Mapped

func TestLargeMessagesShareABudget(t *testing.T) {
	t.Parallel()
	agent, s := harness.Pair(t, harness.With(withoutEvents, harness.Env{"A2A_MAX_BYTES_IN_FLIGHT": "150KiB"}))
	large := func(gate string) string { return "hold " + gate + " " + strings.Repeat("x", 100_000) }
	requireFull := func() {
		requireOverloaded(t, errorOf(s.TrySend(harness.Message(large("never")), nil)), "A2A_MAX_BYTES_IN_FLIGHT")
		harness.Expect(t, s.Send("small"), completed, "echo: small")
	}
	stream := s.Stream(large("on"))
	requireFull()
	stream.Close() // The request has ended, but its turn still holds the message.
	harness.Eventually(t, "the stream has ended", func() bool { return s.Metric(`a2a_requests_total{binding="jsonrpc",code="CANCELLED"`) == 1 })
	requireFull()
	agent.Release("on")
	s.Await(stream.Task.ID)
	harness.Eventually(t, "there is room again", func() bool { return errorOf(s.TrySend(harness.Message(large("on")), nil)) == nil })
}

func TestGRPCMessagesAreBoundedBeforeTheyAreDecoded(t *testing.T) {
	t.Parallel()
	_, s := harness.Pair(t, harness.With(twoCallers, harness.Env{"A2A_MAX_BODY_BYTES": "1MiB"}))
	client := dialGRPC(s)
	text := func(size int) []*a2apb.Part {
		return []*a2apb.Part{{Content: &a2apb.Part_Text{Text: strings.Repeat("x", size)}}}
	}
	deep := structpb.NewNullValue()
	for range 200 {
		deep = structpb.NewListValue(&structpb.ListValue{Values: []*structpb.Value{deep}})
	}
	for _, c := range []struct {
		key   string
		parts []*a2apb.Part
		want  string
	}{
		{"key-a", text(100_000), "<nil>"},
		{"key-a", text(1 << 20), "A2A_MAX_BODY_BYTES"},
		{"key-a", make([]*a2apb.Part, 300_000), "more than 250000 values"},
		{"key-a", []*a2apb.Part{{Content: &a2apb.Part_Data{Data: deep}}}, "64 levels"},
		{"key-a", []*a2apb.Part{{Content: &a2apb.Part_Data{Data: structpb.NewNullValue()}}}, "part 0 holds no"},
		{"key-a", []*a2apb.Part{{Content: &a2apb.Part_Data{Data: structpb.NewNumberValue(1)}}}, "must be a JSON object"},
		{"wrong", text(1 << 20), "Unauthenticated"},
	} {
		for _, compressor := range []string{"identity", gzip.Name} {
			request := &a2apb.SendMessageRequest{Message: &a2apb.Message{MessageId: compressor, Role: a2apb.Role_ROLE_USER, Parts: c.parts}}
			_, err := client.SendMessage(metadata.AppendToOutgoingContext(t.Context(), "x-api-key", c.key), request, grpc.UseCompressor(compressor))
			harness.ExpectWords(t, fmt.Sprint(err), c.want)
		}
	}
}

func TestTheRateLimitIsEachCallersOwn(t *testing.T) {
	t.Parallel()
	_, s := harness.Pair(t, harness.With(twoCallers, harness.Env{"A2A_RATE_LIMIT": "2"}))
	var err error
	harness.Eventually(t, "the caller is refused", func() bool {
		err = errorOf(s.As("X-Api-Key", "key-a").TryGet(unknownTask))
		return harness.Code(err) != -32001
	})
	requireOverloaded(t, err, "A2A_RATE_LIMIT")
	harness.Expect(t, s.As("X-Api-Key", "key-b").Send("hi"), completed, "echo: hi")
}

func TestAFullStoreEvictsFinishedTasksAndThenRefuses(t *testing.T) {
	t.Parallel()
	_, s := harness.Pair(t, harness.Env{"A2A_STORE_MAX_BYTES": "64KiB"})
	paused, oldest := s.Send("ask"), s.Send("hi")
	var err error
	for tries := 0; err == nil && tries < 100; tries++ {
		_, err = s.TrySend(harness.Message("ask "+strings.Repeat("x", 4000)), nil)
	}
	requireOverloaded(t, err, "A2A_STORE_MAX_BYTES")
	harness.ExpectError(t, errorOf(s.TryGet(oldest.ID)), -32001)
	same(t, "the number of evictions", s.Metric("a2a_store_evicted_tasks_total"), 1)
	harness.Expect(t, s.Send("42", harness.To(paused)), completed, "echo: 42") // Answers are what makes room.
}

func TestSlowCallersAreCutOff(t *testing.T) {
	t.Parallel()
	_, s := harness.Pair(t, harness.Env{"A2A_CLIENT_TIMEOUT_SECONDS": "1"})
	const start = "POST /a2a HTTP/1.1\r\nHost: localhost\r\n"
	headers, body := dial(s, start), dial(s, start+"Content-Type: application/json\r\nContent-Length: 100\r\n\r\n{")
	huge := dial(s, start+"Content-Type: application/json\r\nContent-Length: 99999999999\r\n\r\n")
	same(t, "the reply to slow headers", string(must(io.ReadAll(headers))), "")
	harness.ExpectWords(t, string(must(io.ReadAll(body))), "A2A_CLIENT_TIMEOUT_SECONDS")
	harness.ExpectWords(t, string(must(io.ReadAll(huge))), "413", "A2A_MAX_BODY_BYTES")
}

func TestAClientThatSendsEverythingBeforeItReadsHearsItsRefusal(t *testing.T) {
	t.Parallel()
	agent, full := harness.Pair(t, harness.With(twoCallers, withoutEvents, harness.Env{"A2A_MAX_BYTES_IN_FLIGHT": "1MiB"}))
	defer agent.Release("on")
	full.As("X-Api-Key", "key-a").Async("hold on " + strings.Repeat("x", 600_000))
	strict := harness.Start(t, agent.URL, harness.Env{"A2A_MAX_BODY_BYTES": "64KiB"})
	const size = 8 << 20
	for _, c := range []struct {
		sidecar *harness.Sidecar
		key     string
		size    int
		want    string
	}{
		{full, "key-a", size, "429"},
		{full, "wrong", size, "401"},
		{full, "key-a", size + 1, "413"},
		{strict, "", size, "413"},
	} {
		for _, path := range []string{"/a2a", "/a2a/rest/message:send"} {
			head := fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nX-Api-Key: %s\r\nContent-Length: %d\r\n\r\n", path, c.key, c.size)
			conn := dial(c.sidecar, head)
			if _, err := conn.Write(make([]byte, c.size)); err != nil {
				t.Fatalf("before the %s of %s: %v", c.want, path, err)
			}
			harness.ExpectWords(t, must(bufio.NewReader(conn).ReadString('\n')), c.want)
		}
	}
}

func TestAnOversizedAnswerFailsItsTask(t *testing.T) {
	t.Parallel()
	_, s := harness.Pair(t, nil)
	harness.Expect(t, s.Send("big 17000000"), failed, "The agent's answer was too large")
}

func TestWebPagesCannotUseAnOpenLoopbackListener(t *testing.T) {
	t.Parallel()
	agent, s := harness.Pair(t, nil)
	const params = `{"message":{"messageId":"m","role":"ROLE_USER","parts":[{"text":"hi"}]}}`
	for name, header := range map[string]harness.Header{
		"a cross-origin post":   {"Origin": "https://page.example", "Sec-Fetch-Site": "cross-site", "Content-Type": "text/plain"},
		"an older browser":      {"Origin": "https://page.example"},
		"another local port":    {"Origin": "http://127.0.0.1:3000", "Sec-Fetch-Site": "same-site"},
		"a rebound name's post": {"Host": "page.example:8420", "Origin": "http://page.example:8420", "Sec-Fetch-Site": "same-origin"},
	} {
		reply := rpc(s, header, "SendMessage", params)
		same(t, name, []string{http.StatusText(reply.Status), reply.Header.Get("Access-Control-Allow-Origin")}, []string{"Forbidden", ""})
		same(t, name+" to /drain", harness.Fetch(t, "GET", s.AdminURL+"/drain", header, "").Status, http.StatusForbidden)
	}
	same(t, "a rebound name's read", fetchCard(s, harness.Header{"Host": "page.example"}).Status, http.StatusForbidden)
	same(t, "the number of calls", len(agent.Calls()), 0)
	same(t, "the sidecar's own page", rpc(s, harness.Header{"Origin": s.URL, "Sec-Fetch-Site": "same-origin"}, "SendMessage", params).Status, http.StatusOK)
}
