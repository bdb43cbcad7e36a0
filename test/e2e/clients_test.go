package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	legacy "github.com/a2aproject/a2a-go/a2a"
	legacyclient "github.com/a2aproject/a2a-go/a2aclient"
	legacycard "github.com/a2aproject/a2a-go/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
	"github.com/a2a-sidecar/a2a-sidecar/test/scripted"
)

func TestTheOfficialClientWorksOnEveryInterfaceOfTheCard(t *testing.T) {
	t.Parallel()
	agent, s := harness.Pair(t, twoCallers)
	defer agent.Release("never")
	card := must(agentcard.DefaultResolver.Resolve(t.Context(), s.URL))
	same(t, "the number of interfaces", len(card.SupportedInterfaces), len(harness.Bindings))
	for _, endpoint := range card.SupportedInterfaces {
		t.Run(fmt.Sprint(endpoint.ProtocolBinding, endpoint.ProtocolVersion), func(t *testing.T) {
			ctx := t.Context()
			client := must(a2aclient.NewFromEndpoints(ctx, []*a2a.AgentInterface{endpoint}, harness.ClientOptions(harness.Header{"x-api-key": "key-a"})...))
			defer client.Destroy() //nolint:errcheck // It only closes a connection.
			send := func(message *a2a.Message, config *a2a.SendMessageConfig) *a2a.Task {
				task, _ := must(client.SendMessage(ctx, &a2a.SendMessageRequest{Message: message, Config: config})).(*a2a.Task)
				return task
			}

			stream := harness.Open(t, client.SendStreamingMessage(ctx, &a2a.SendMessageRequest{Message: harness.Message("auth")})).Rest()
			same(t, "the milestones", stream.Milestones, scripted.Milestones)
			harness.Expect(t, stream.Task, authRequired, "Please sign in")
			done := send(harness.Message("42", harness.To(stream.Task)), &a2a.SendMessageConfig{HistoryLength: new(2)})
			harness.Expect(t, done, completed, "echo: 42")
			same(t, "the length of the history", len(done.History), 2)
			same(t, "the length of the history", len(must(client.GetTask(ctx, &a2a.GetTaskRequest{ID: done.ID, HistoryLength: new(1)})).History), 1)

			running := send(harness.Message("hold never"), &a2a.SendMessageConfig{ReturnImmediately: true})
			watcher := harness.Open(t, client.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: running.ID}))
			harness.Expect(t, must(client.CancelTask(ctx, &a2a.CancelTaskRequest{ID: running.ID})), canceled, "")
			harness.Expect(t, watcher.Rest().Task, canceled, "")

			_, notFound := client.GetTask(ctx, &a2a.GetTaskRequest{ID: unknownTask})
			_, notCancelable := client.CancelTask(ctx, &a2a.CancelTaskRequest{ID: done.ID})
			if !errors.Is(notFound, a2a.ErrTaskNotFound) || !errors.Is(notCancelable, a2a.ErrTaskNotCancelable) {
				t.Errorf("the client does not recognize %q or %q", notFound, notCancelable)
			}
		})
	}
}

type legacyKey struct {
	legacyclient.PassthroughInterceptor
}

func (legacyKey) Before(ctx context.Context, request *legacyclient.Request) (context.Context, error) {
	request.Meta["x-api-key"] = []string{"key-a"}
	return ctx, nil
}

func TestTheOfficialClientOfVersion03Works(t *testing.T) {
	t.Parallel()
	_, s := harness.Pair(t, twoCallers)
	card := must(legacycard.DefaultResolver.Resolve(t.Context(), s.URL))
	for _, transport := range []legacy.TransportProtocol{legacy.TransportProtocolJSONRPC, legacy.TransportProtocolGRPC} {
		t.Run(string(transport), func(t *testing.T) {
			ctx := t.Context()
			client := must(legacyclient.NewFromCard(ctx, card, legacyclient.WithInterceptors(legacyKey{}),
				legacyclient.WithGRPCTransport(grpc.WithTransportCredentials(insecure.NewCredentials())),
				legacyclient.WithConfig(legacyclient.Config{PreferredTransports: []legacy.TransportProtocol{transport}})))
			defer client.Destroy() //nolint:errcheck // It only closes a connection.

			var last *legacy.TaskStatusUpdateEvent
			for event, err := range client.SendStreamingMessage(ctx, &legacy.MessageSendParams{Message: legacy.NewMessage(legacy.MessageRoleUser, legacy.TextPart{Text: "auth"})}) {
				last, _ = must(event, err).(*legacy.TaskStatusUpdateEvent)
			}
			same(t, "the last event", fmt.Sprint(last.Status.State, " ", last.Final), "auth-required true")
			must(client.SendMessage(ctx, &legacy.MessageSendParams{Message: legacy.NewMessageForTask(legacy.MessageRoleUser, last, legacy.TextPart{Text: "42"})}))
			task := must(client.GetTask(ctx, &legacy.TaskQueryParams{ID: last.TaskID}))
			answer, _ := task.Artifacts[0].Parts[0].(legacy.TextPart)
			same(t, "the task", fmt.Sprint(task.Status.State, " ", answer.Text), "completed echo: 42")
			same(t, "the extended card's skill", must(client.GetAgentCard(ctx)).Skills[1].ID, "pedidos")
		})
	}
}

func TestEachReplyIsWhollyInItsCallersVersion(t *testing.T) {
	t.Parallel()
	_, s := harness.Pair(t, nil)
	old := rpc(s, nil, "message/send", `{"message":{"kind":"message","messageId":"m","role":"user","parts":[{"kind":"text","text":"ask"}]}}`).Body
	same(t, "a 0.3 reply", []string{at(old, "result.kind"), at(old, "result.status.state"), at(old, "result.status.message.role")}, []string{"task", "input-required", "agent"})
	harness.Expect(t, s.Get(a2a.TaskID(at(old, "result.id"))), inputRequired, "Which order?")

	id := `{"id":"` + string(s.Send("hi").ID) + `"}`
	for _, c := range []struct{ version, method, path, want string }{
		{"", "tasks/get", "result.status.state", "completed"},
		{"0.3.0", "tasks/get", "result.artifacts.0.parts.0.kind", "text"},
		{"", "GetTask", "result.status.state", string(completed)},
		{"1.0.1", "GetTask", "result.history.0.role", "ROLE_USER"},
		{"9.9", "GetTask", "error.code", "-32009"},
		{"1.01", "GetTask", "error.data.0.reason", "VERSION_NOT_SUPPORTED"},
		{"1.0", "tasks/get", "error.code", "-32601"},
	} {
		same(t, c.method+" in "+c.version, at(rpc(s, harness.Header{"A2A-Version": c.version}, c.method, id).Body, c.path), c.want)
	}
	overREST := frames(harness.Fetch(t, "POST", s.URL+"/a2a/rest/v1/message:stream", nil, `{"message":{"messageId":"m","role":"ROLE_USER","content":[{"text":"auth"}]}}`).Body)
	same(t, "whether a pause is final in 0.3's REST", at(overREST[len(overREST)-1], "statusUpdate.final"), "true")
	inQuery := harness.Fetch(t, "POST", s.URL+"/a2a?A2A-Version=9.9", nil, `{"jsonrpc":"2.0","id":1,"method":"GetTask","params":`+id+`}`)
	same(t, "a version in the query", at(inQuery.Body, "error.code"), "-32009")
}

func TestRESTRepliesAreStrictProtobufJSON(t *testing.T) {
	t.Parallel()
	_, s := harness.Pair(t, nil)
	rest := func(verb, path, body string) string {
		return harness.Fetch(t, verb, s.URL+"/a2a/rest/"+path, nil, body).Body
	}
	const request = `{"message":{"messageId":"m","role":1,"parts":[{"text":"ask \u2028"}]}}`
	sent, streamed := rest("POST", "message:send", request), rest("POST", "message:stream", request)
	task := "tasks/" + at(sent, "task.id")
	harness.RequireStrict(t, "SendMessage", []byte(sent))
	harness.RequireStrict(t, "GetTask", []byte(rest("GET", task, "")))
	harness.RequireStrict(t, "CancelTask", []byte(rest("POST", task+":cancel", "")))
	same(t, "the number of events", len(frames(streamed)), 11)
	for _, event := range frames(streamed) {
		harness.RequireStrict(t, "SendStreamingMessage", []byte(event))
		lacks(t, event, "\u2028") // Some clients would end the line there.
	}
}

// The framework's gateway sends without waiting, polls, and joins the text of all artifacts.
func TestTheFrameworksGatewayCanResume(t *testing.T) {
	t.Parallel()
	_, s := harness.Pair(t, harness.Env{"A2A_DATA_KEYS": "*"})
	for version, c := range map[string]struct{ send, get, task, config, role, text, data string }{
		"1.0": {"SendMessage", "GetTask", "result.task", `"returnImmediately":true`, `"role":"ROLE_USER"`, ``, ``},
		"0.3": {"message/send", "tasks/get", "result", `"blocking":false`, `"kind":"message","role":"user"`, `"kind":"text",`, `"kind":"data",`},
	} {
		header, contextID := harness.Header{"A2A-Version": version}, "7f0e8a52-1111-4222-8333-944455566677"
		turn := func(text, taskID string) (task string) {
			ids := `"contextId":"` + contextID + `"`
			payload := fmt.Sprintf(`{"session_id":"s1","message":%q,"a2a_context_id":%q,"a2a_task_id":%q}`, text, contextID, taskID)
			if taskID != "" {
				ids += `,"taskId":"` + taskID + `"`
			}
			reply := rpc(s, header, c.send, fmt.Sprintf(`{"configuration":{%s},"message":{"messageId":%q,%s,%s,"metadata":{"agent_id":null,"tenant_id":"default"},"parts":[{%s"text":%q},{%s"data":%s}]}}`,
				c.config, harness.Message("").ID, c.role, ids, c.text, text, c.data, payload))
			task = at(reply.Body, c.task)
			same(t, "the envelope, and the answer so far", []string{at(reply.Body, "id"), at(reply.Body, "error"), at(task, "artifacts")}, []string{"1", "", ""})
			harness.Eventually(t, "the turn has ended", func() bool {
				if task = at(rpc(s, header, c.get, `{"id":"`+at(task, "id")+`"}`).Body, "result"); version == "1.0" {
					harness.RequireStrict(t, c.get, []byte(task))
				}
				state := strings.ToLower(at(task, "status.state"))
				return !strings.HasSuffix(state, "submitted") && !strings.HasSuffix(state, "working")
			})
			return task
		}
		question := turn("ask", "")
		same(t, "the question", at(question, "artifacts.0.parts.0.text"), "Which order?")
		answer := turn("", at(question, "id"))
		same(t, "the answer", []string{at(answer, "contextId"), at(answer, "artifacts.0.parts.0.text"), at(answer, "artifacts.1")}, []string{contextID, "echo: ", ""})
	}
}

// The framework's browser client sends without waiting, subscribes, and shows the last data part.
func TestTheFrameworksBrowserClientWorks(t *testing.T) {
	t.Parallel()
	const origin = "http://localhost:5173"
	agent, s := harness.Pair(t, harness.Env{"A2A_DATA_KEYS": "*", "A2A_CORS_ORIGINS": origin})
	preflight := harness.Fetch(t, "OPTIONS", s.URL+"/a2a", harness.Header{"Origin": origin, "Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "a2a-version,content-type"}, "")
	same(t, "the preflight", []string{preflight.Header.Get("Access-Control-Allow-Origin"), preflight.Header.Get("Access-Control-Allow-Headers")}, []string{origin, "a2a-version,content-type"})

	page := s.As("Origin", origin).As("Sec-Fetch-Site", "cross-site")
	data := harness.Data(`{"message_id":"m1","customer_key":"c1","business_context":{"contract_key":"k1"},"context":{"business_context":{"contract_key":"k1"}}}`)
	stream := page.Subscribe(page.Async("hold on", data).ID)
	agent.Release("on")
	same(t, "the last milestones", stream.Rest().Milestones[len(stream.Milestones)-3:], scripted.Milestones[4:])
	native, _ := page.Get(stream.Task.ID).Artifacts[0].Parts[1].Data().(map[string]any)
	same(t, "the native answer", native["text"], "echo: hold on")
	same(t, "the payload", fmt.Sprint(agent.Calls()[0].Payload["customer_key"], agent.Calls()[0].Payload["context"]), "c1map[business_context:map[contract_key:k1]]")
	harness.Expect(t, page.Cancel(page.Send("ask").ID), canceled, "")
}
