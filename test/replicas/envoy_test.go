package replicas

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/a2a-sidecar/a2a-sidecar/internal/envoy"
	"github.com/a2a-sidecar/a2a-sidecar/internal/node"
	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

func withProcessors(t *testing.T, size int) []*Replica {
	c := New(t, size, WithPush)
	for i, slot := range c.Slots {
		slot["A2A_EXT_PROC_LISTEN"] = harness.FreeAddress(t)
		c.Fill(i)
	}
	return c.Running()
}

func TestTheProcessorFindsTheOwnerOnEveryBinding(t *testing.T) {
	t.Parallel()
	all := withProcessors(t, 3)
	ExpectNoForwarding(t, all, newDriver(t, all).serve())
}

func TestTheProcessorNamesOnlyKnownReplicas(t *testing.T) {
	t.Parallel()
	all := withProcessors(t, 2)
	d, owner, other := newDriver(t, all[1:]), all[0], all[1]
	id, address := string(owner.Send("hi", owner.Conversation()).ID), owner.Env["A2A_LISTEN"]
	const getTask = "/lf.a2a.v1.A2AService/GetTask"
	for name, c := range map[string]struct{ path, hint, body, want string }{
		"a hint":                     {"/a2a", strings.ToUpper(owner.Node), "{}", address},
		"a task against a hint":      {"/a2a", other.Node, `{"params":{"id":"` + id + `"}}`, address},
		"a prefix and a query":       {"/orders/a2a/rest/acme/tasks/" + id + "?historyLength=1", "", "", address},
		"snake case and a BOM":       {"/a2a", "", "\ufeff" + `{"id":1,"params":{"message":{"task_id":"` + id + `"}}}`, address},
		"an id after a large part":   {"/a2a", "", `{"params":{"message":{"parts":[{"text":"` + strings.Repeat("x", 8<<20-200) + `"}],"taskId":"` + id + `"}}}`, address},
		"an id in the text":          {"/a2a", "", `{"params":{"message":{"parts":[{"text":"` + id + `"}]}}}`, ""},
		"an unknown node":            {"/a2a/rest/tasks/" + node.NewID("00000000"), "", "", ""},
		"an address as the hint":     {"/a2a", address, "", ""},
		"broken JSON":                {"/a2a", "", `{"params":{"id":"` + id, ""},
		"a gRPC message":             {getTask, "", "\x00\x00\x00\x00\x26\x12\x24" + id, address},
		"a gRPC message cut short":   {getTask, "", "\x00\x00\x00\x00\x26\x12\x24" + id[:20], ""},
		"a compressed gRPC message":  {getTask, "", "\x01\x00\x00\x00\x26\x12\x24" + id, ""},
		"another service's gRPC one": {"/lf.other.Service/GetTask", "", "\x00\x00\x00\x00\x26\x12\x24" + id, ""},
	} {
		header := http.Header{}
		header.Set(node.Header, c.hint)
		header.Set(envoy.EndpointHeader, other.Env["A2A_LISTEN"]) // A caller's own copy never counts.
		if strings.HasPrefix(c.path, "/lf.") {
			header.Set("Content-Type", "application/grpc+proto")
		}
		if got, err := d.process(t.Context(), c.path, header, []byte(c.body)); got != c.want || err != nil {
			t.Errorf("%s gave %q and the error %v, want %q", name, got, err, c.want)
		}
	}

	owner.Stop()
	if got, err := d.process(t.Context(), "/a2a/rest/tasks/"+id, http.Header{}, nil); got != other.Env["A2A_LISTEN"] {
		t.Errorf("after the handover, the task is at %q, with the error %v", got, err)
	}
}

func TestEnvoyConfigCommand(t *testing.T) {
	t.Parallel()
	command := exec.CommandContext(t.Context(), harness.Binary(t, "cmd/a2a-sidecar"), "envoy-config", "--replicas", "first, second", "--listen=0.0.0.0:80", "--port=9000", "--max-body-bytes=1MiB")
	harness.ExpectWords(t, string(must(command.Output())(t)), `"second", port_value: 9000`, `"first", port_value: 8423`, `"0.0.0.0", port_value: 80`, fmt.Sprint(1<<20+64<<10))

	for argument, complaint := range map[string]string{
		"--port=8420": "--replicas is required", "--replicas=orders:8422": "with no port", "--replicas=a}]": "host name",
		"--listen=nowhere": "--listen", "--max-body-bytes=much": "--max-body-bytes", "orders": "unexpected argument",
	} {
		harness.ExpectWords(t, harness.Refused(t, nil, "envoy-config", argument), complaint)
	}
	harness.ExpectWords(t, harness.Refused(t, harness.Env{"A2A_EXT_PROC_LISTEN": harness.FreeAddress(t)}), "A2A_EXT_PROC_LISTEN needs A2A_PEERS")
}
