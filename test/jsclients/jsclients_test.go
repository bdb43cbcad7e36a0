//go:build servers

// Package jsclients drives the built sidecar with the official JavaScript clients.
package jsclients

import (
	"os"
	"os/exec"
	"testing"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestTheOfficialJavaScriptClientsWork(t *testing.T) {
	node := harness.Tool(t, "node")
	if _, err := os.Stat("node_modules"); err != nil {
		harness.Missing(t, "@a2a-js/sdk")
	}
	agent, s := harness.Pair(t, harness.Env{"A2A_AUTH_MODE": "api_key", "A2A_AUTH_API_KEYS": "caller=key"})
	defer agent.Release("never")
	for script, version := range map[string]string{"current.js": "1.0", "legacy.js": "0.3"} {
		for transport, binding := range map[string]string{"JSONRPC": "jsonrpc", "HTTP+JSON": "rest"} {
			t.Run(transport+" "+version, func(t *testing.T) {
				if code := harness.Run(t, exec.CommandContext(t.Context(), node, script, s.URL, transport), nil).Wait(); code != 0 {
					t.Fatalf("the client's exit code is %d", code)
				}
				if s.Metric(`a2a_requests_total{binding="`+binding+`",code="OK",method="CancelTask",version="`+version+`"}`) != 1 {
					t.Error("the client used another binding or version")
				}
			})
		}
	}
}
