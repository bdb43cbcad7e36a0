package delegation

import (
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/a2a-sidecar/a2a-sidecar/examples/orders"
	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
	"github.com/a2a-sidecar/a2a-sidecar/test/scripted"
)

func TestANativeSessionContinuesItsOwnPausedChildAfterACrash(t *testing.T) {
	t.Parallel()
	agent, b := harness.Pair(t, nil)
	a := startWith(t, &relay{}, fmt.Sprintf("child: {url: %q, agent_id: pedidos}", b.URL), nil)

	asked := a.knock("child", object{"message": "ask", "session_id": "s1", "selected_backend": "child"})
	expect(t, "the question", asked.Text+" "+asked.Metadata.State, "Which order? input-required")
	expect(t, "the profile", agent.Calls()[0].Agent, "pedidos")
	for _, stranger := range []object{{"session_id": "s2"}, {"session_id": "s1", "tenant_id": "other"}, {}} {
		stranger["message"] = "41"
		expect(t, fmt.Sprint("a child shared with ", stranger), a.knock("child", stranger).Metadata.ContextID == asked.Metadata.ContextID, false)
	}

	a.Kill()
	a.Restart()
	answered := a.knock("child", object{"message": "42", "session_id": "s1"})
	expect(t, "the answer", answered.Text+" "+answered.Metadata.State, "echo: 42 completed")
	expect(t, "the task", answered.Metadata.TaskID, asked.Metadata.TaskID)
	next := a.knock("child", object{"message": "thanks", "session_id": "s1"})
	expect(t, "the context", next.Metadata.ContextID, asked.Metadata.ContextID)
	expect(t, "a finished task is reused", next.Metadata.TaskID == asked.Metadata.TaskID, false)
}

func TestParallelCallsOfOneSessionShareOneChildConversation(t *testing.T) {
	t.Parallel()
	agent, b := harness.Pair(t, nil)
	a := startParent(t, b.URL, nil)

	var calls sync.WaitGroup
	for range 8 {
		calls.Go(func() { a.knock("child", object{"message": "hello", "session_id": "s1"}) })
	}
	calls.Wait()
	for _, call := range agent.AwaitCalls(t, 8) {
		expect(t, "the session", call.Session(), agent.Calls()[0].Session())
	}
}

func TestBadCallsNameTheirCauseAndReachNobody(t *testing.T) {
	t.Parallel()
	agent, b := harness.Pair(t, nil)
	entries := fmt.Sprintf("child: {url: %q}, down: {url: 'http://%s'}", b.URL, harness.FreeAddress(t))
	a := startWith(t, &relay{}, entries, harness.Env{"A2A_MAX_BODY_BYTES": "2000"})

	const path, hello = "/delegates/child/gateway/message", `{"payload":{"message":"hi"}}`
	for _, c := range []struct {
		path, body string
		header     harness.Header
		status     int
		words      string
	}{
		{"/delegates/nobody/gateway/message", hello, nil, 404, "child, down"},
		{"/delegates/down/gateway/message", hello, nil, 502, "connection refused"},
		{path, `{"payload":`, nil, 422, "not the expected JSON"},
		{path, `{"payload":[]}`, nil, 422, "/payload"},
		{path, `{"payload":{"message":7}}`, nil, 422, "must be a string"},
		{path, `{"payload":{"message":"hi","a2a_handle":"guess"}}`, nil, 404, "handle is unknown"},
		{path, strings.Repeat(" ", 2000) + hello, nil, 413, "A2A_MAX_BODY_BYTES"},
		{path, hello, harness.Header{"Origin": "https://page.example"}, 403, "web pages"},
		{path, hello, harness.Header{"Host": "rebound.example"}, 403, "web pages"},
		{"/tools/call", `{"tool_name":"nobody"}`, nil, 200, `"ok":false,"error":"there is no delegate`},
		{"/tools/call", `{"tool_name":"child","arguments":{"message":"hi"}}`, nil, 200, `query`},
	} {
		response := harness.Fetch(t, "POST", a.door+c.path, c.header, c.body)
		expect(t, c.words, response.Status, c.status)
		harness.ExpectWords(t, response.Body, c.words)
	}
	expect(t, "calls to the child's agent", len(agent.Calls()), 0)

	for name, status := range map[string]int{"child": 200, "down": 503, "nobody": 404} {
		expect(t, "the health of "+name, harness.Fetch(t, "GET", a.door+"/delegates/"+name+"/health", nil, "").Status, status)
	}
	failed := a.knock("child", object{"message": "fail"})
	expect(t, "a failed child", fmt.Sprint(failed.Status, " ", failed.Detail),
		"502 the task of child ended as failed: Agent processing failed\nThe agent may have done some or all of the work.")
}

type toolResult struct {
	Text, State string
	Handle      string     `json:"a2a_handle"`
	TaskID      a2a.TaskID `json:"task_id"`
}

func connectMCP(t *testing.T, a *parent) *mcp.ClientSession {
	t.Helper()
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil)
	session, err := client.Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: a.door + "/mcp"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	return session
}

func TestTheOfficialMCPClientCallsADelegate(t *testing.T) {
	t.Parallel()
	agent, b := harness.Pair(t, harness.Env{"A2A_CARD_DESCRIPTION": "From the card"})
	entries := fmt.Sprintf("child: {url: %q}, named: {url: %[1]q, description: From the file}, down: {url: 'http://%s'}", b.URL, harness.FreeAddress(t))
	session := connectMCP(t, startWith(t, &relay{}, entries, nil))

	var listed []string
	for tool, err := range session.Tools(t.Context(), nil) {
		if err != nil {
			t.Fatal(err)
		}
		listed = append(listed, tool.Name+": "+tool.Description)
	}
	expect(t, "the tools", strings.Join(listed, "; "), "child: From the card; down: Asks the agent down.; named: From the file")

	call := func(name string, arguments object) (toolResult, bool) {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: arguments})
		if err != nil {
			t.Fatal(err)
		}
		return decode[toolResult](t, encode(result.StructuredContent)), result.IsError
	}
	asked, _ := call("child", object{"query": "ask"})
	expect(t, "the question", asked.Text+" "+asked.State, "Which order? input-required")
	fresh, _ := call("child", object{"query": "41"})
	expect(t, "a call with no handle resumes", fresh.TaskID == asked.TaskID || agent.Calls()[1].Session() == agent.Calls()[0].Session(), false)
	_, isError := call("named", object{"query": "41", "a2a_handle": asked.Handle})
	expect(t, "a handle is refused by another delegate", isError, true)
	answered, _ := call("child", object{"query": "42", "a2a_handle": asked.Handle})
	expect(t, "the answer", answered, toolResult{"echo: 42", "completed", asked.Handle, asked.TaskID})
}

func TestAnMCPClientThatGivesUpCancelsTheChild(t *testing.T) {
	t.Parallel()
	agent, b := harness.Pair(t, nil)
	defer agent.Release("it")
	session := connectMCP(t, startParent(t, b.URL, nil))

	ctx, giveUp := context.WithCancel(t.Context())
	go func() {
		_, _ = session.CallTool(ctx, &mcp.CallToolParams{Name: "child", Arguments: object{"query": "hold it"}, Meta: mcp.Meta{"traceparent": traceparent}})
	}()
	expect(t, "the traceparent", agent.AwaitCalls(t, 1)[0].Header.Get("Traceparent"), traceparent)
	giveUp()
	harness.Eventually(t, "the child is canceled", func() bool { return b.Metric(`a2a_tasks_total{outcome="canceled"}`) == 1 })
}

func TestAShutdownCancelsTheChildOfACallThatHasNoTurn(t *testing.T) {
	t.Parallel()
	agent, b := harness.Pair(t, nil)
	defer agent.Release("it")
	a := startParent(t, b.URL, nil)

	go func() {
		if response, err := harness.HTTP.Post(a.door+"/tools/call", "application/json", strings.NewReader(`{"tool_name":"child","arguments":{"query":"hold it"}}`)); err == nil {
			response.Body.Close()
		}
	}()
	agent.AwaitCalls(t, 1)
	a.Stop()
	harness.Eventually(t, "the child is canceled", func() bool { return b.Metric(`a2a_tasks_total{outcome="canceled"}`) == 1 })
}

func TestOnlyDeclaredArgumentsLeaveTheSimpleToolDoor(t *testing.T) {
	t.Parallel()
	agent, b := harness.Pair(t, harness.Env{"A2A_DATA_KEYS": "*"})
	a := startWith(t, &relay{}, fmt.Sprintf("child: {url: %q, arguments: {order_id: The order's number}}", b.URL), nil)

	harness.ExpectWords(t, harness.Fetch(t, "GET", a.door+"/mcp/tools/list", nil, "").Body, `{"tools":[{"name":"child"`, `"input_schema"`, "The order's number")
	body := harness.Fetch(t, "POST", a.door+"/mcp/tools/call", nil, `{"tool_name":"child","arguments":{"query":"my card is ***",
		"message":"my card is 4111","order_id":9007199254740993,"session_id":"private-session","customer_key":"private-customer","session":{"user_id":"private"}}}`).Body
	harness.ExpectWords(t, body, `"ok":true`, `"text":"echo: my card is ***"`, `"count":9007199254740993`, `"none":[]`)

	payload := agent.Calls()[0].Payload
	expect(t, "the keys", strings.Join(slices.Sorted(maps.Keys(payload)), " "), "message message_id order_id session_id")
	expect(t, "the number", fmt.Sprint(payload["order_id"]), "9007199254740993")
	sent := encode(b.Get(decode[struct{ Result toolResult }](t, body).Result.TaskID))
	expect(t, "the session has leaked", strings.Contains(sent, "private") || strings.Contains(sent, "4111"), false)
}

func TestWithNoDelegatesFileNothingListens(t *testing.T) {
	t.Parallel()
	address := harness.FreeAddress(t)
	harness.Start(t, harness.StartAgent(t, &scripted.Agent{}).URL, harness.Env{"A2A_DELEGATE_LISTEN": address})
	if connection, err := net.Dial("tcp", address); err == nil {
		connection.Close()
		t.Error("the door is open")
	}
}

func TestTheExampleConciergeDelegatesARefund(t *testing.T) {
	t.Parallel()
	ordersURL, _ := harness.Serve(t, "127.0.0.1:0", orders.Handler())
	b := harness.Start(t, ordersURL, harness.Env{"A2A_AUTH_MODE": "api_key", "A2A_AUTH_API_KEYS": "concierge=" + key})
	address, door := harness.FreeAddress(t), harness.FreeAddress(t)
	harness.Run(t, exec.Command(harness.Binary(t, "examples/delegation/concierge"), "-listen", address, "-tools", "http://"+door), nil)
	example, err := os.ReadFile(harness.Root("examples/delegation/delegates.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	a := harness.Start(t, "http://"+address, harness.Env{
		"A2A_DELEGATES": writeFile(t, strings.Replace(string(example), "http://127.0.0.1:8430", b.URL, 1)), "A2A_DELEGATE_LISTEN": door, "ORDERS_KEY": key,
	})

	asked := a.Send("I want a refund")
	harness.Expect(t, asked, a2a.TaskStateInputRequired, "The orders desk says: Which order number should I refund?")
	harness.Expect(t, a.Send("42", harness.To(asked)), a2a.TaskStateCompleted, "The orders desk says: Order 42 will be refunded within three days.")
}
