package proxy

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/config"
)

// mirror answers with the parts that it was sent.
type mirror struct{}

func (mirror) Ready(context.Context) error                { return nil }
func (mirror) Check(context.Context, *adapter.Turn) error { return nil }
func (mirror) Describe(context.Context) (adapter.Description, error) {
	return adapter.Description{}, nil
}

func (mirror) Run(_ context.Context, turn *adapter.Turn, _ func(adapter.Event)) (adapter.Answer, error) {
	return adapter.Answer{Parts: turn.Message.Parts}, nil
}

// No request gets a panic, an internal error or a reply that is not JSON.
func FuzzRequests(f *testing.F) {
	const message = `{"message":{"messageId":"m","role":"ROLE_USER","contextId":"c","parts":[{"text":"hi"},{"data":{"a":[1]}}],"metadata":{"tenant_id":"t"}}}`
	f.Add(true, "", `{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":`+message+`}`)
	f.Add(true, "", `{"jsonrpc":"2.0","id":"1","method":"message/stream","params":{"message":{"messageId":"m","role":"user","parts":[{"file":{"bytes":"aGk="}}]}}}`)
	f.Add(true, "", `{"jsonrpc":"2.0","id":null,"method":"tasks/pushNotificationConfig/set","params":{"taskId":"t","pushNotificationConfig":{"authentication":{"schemes":[]}}}}`)
	f.Add(true, "/rest/north/message:stream", message)
	f.Add(true, "/rest/v1/message:send", `{"message":{"messageId":"m","role":"ROLE_USER","content":[{"file":{"fileWithUri":"u"}}]},"configuration":{"blocking":true}}`)
	f.Add(true, "/rest/v1/tasks/t/pushNotificationConfigs", `{"config":{"name":"tasks/t/pushNotificationConfigs/p","pushNotificationConfig":{"url":"u"}}}`)
	f.Add(false, "/rest/tasks?contextId=c&pageSize=2&pageToken=MSB4&status=TASK_STATE_WORKING&statusTimestampAfter=2026-01-01T00:00:00Z", "")
	f.Add(false, "/rest/v1/tasks/%2F?historyLength=1", "")

	slog.SetDefault(slog.New(slog.DiscardHandler))
	c, _ := config.Parse(map[string]string{"A2A_STORE": "memory", "A2A_STORE_MAX_BYTES": "8MiB"})
	stored, _ := openStore(c, "")
	r := &replica{engine: newEngine(c, mirror{}, stored), monitor: startMonitor(mirror{})}
	defer r.close()
	server, _ := newEdgeServer(c, r.engine, r.monitor, stored.node)

	f.Fuzz(func(t *testing.T, posts bool, path, body string) {
		request := httptest.NewRequest(map[bool]string{true: "POST", false: "GET"}[posts], "http://localhost", strings.NewReader(body))
		request.Header.Set("Content-Type", "application/json")
		if request.URL, _ = url.ParseRequestURI("/a2a" + path); request.URL == nil {
			return
		}
		response := httptest.NewRecorder()
		server.Handler.ServeHTTP(response, request)
		if strings.HasPrefix(response.Header().Get("Content-Type"), "text/plain") {
			return // No such page.
		}
		for line := range strings.SplitSeq(strings.TrimSpace(response.Body.String()), "\n\n") {
			var reply struct{ Error struct{ Code int } }
			if json.Unmarshal([]byte(strings.TrimPrefix(line, "data: ")), &reply) != nil || reply.Error.Code == -32603 || response.Code >= http.StatusInternalServerError {
				t.Fatalf("HTTP %d: %s", response.Code, line)
			}
		}
	})
}
