package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

// The file was left by a killed sidecar of the first release, after one turn. Never make it again.
func TestAConversationOfTheFirstFormatIsRemembered(t *testing.T) {
	t.Parallel()
	path := unpack(t, "format-1-memory.db.gz")
	agent, _ := harness.Serve(t, harness.FreeAddress(t), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Messages []struct{ Content string } }
		_ = json.NewDecoder(r.Body).Decode(&request) // A health check has no body.
		fmt.Fprintf(w, `{"choices":[{"message":{"content":"%v"},"finish_reason":"stop"}]}`, request.Messages)
	}))
	s := harness.Start(t, agent, harness.With(twoCallers, harness.Env{"A2A_STORE": path, "A2A_ADAPTER": "openai", "A2A_RETENTION_SECONDS": "2000000000"}))
	harness.Expect(t, s.As("X-Api-Key", "key-a").Send("who am I?", harness.In("chat")), completed, "[{my name is Alice} {re: my name is Alice} {who am I?}]")
}
