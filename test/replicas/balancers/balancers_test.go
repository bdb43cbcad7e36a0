//go:build servers

// Package balancers runs the examples in examples/balancers with the real programs.
package balancers

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/node"
	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
	"github.com/a2a-sidecar/a2a-sidecar/test/replicas"
)

func TestMain(m *testing.M) { harness.Main(m) }

// example writes a copy of an example, with the test's addresses in place of its own.
func example(t *testing.T, name string, c *replicas.Cluster, replacements ...string) string {
	t.Helper()
	for i, slot := range c.Slots[:3] {
		_, adminPort, _ := net.SplitHostPort(slot["A2A_ADMIN_LISTEN"])
		replacements = append(replacements, fmt.Sprint("127.0.0.1:", 8430+10*i), slot["A2A_LISTEN"], fmt.Sprint("port ", 8431+10*i), "port "+adminPort)
	}
	text, err := os.ReadFile(harness.Root("examples", "balancers", name))
	if err != nil {
		t.Fatal(err)
	}
	return write(t, name, strings.NewReplacer(replacements...).Replace(string(text)))
}

func write(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func run(t *testing.T, address, program string, args ...string) {
	t.Helper()
	process := harness.Run(t, exec.CommandContext(t.Context(), harness.Tool(t, program), args...), nil)
	harness.Eventually(t, program+" listens", func() bool {
		if process.Exited() {
			t.Fatalf("%s stopped", program)
		}
		connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		return err == nil && connection.Close() == nil
	})
}

// startNginx balances over all of the cluster's slots, filled or not.
func startNginx(t *testing.T, c *replicas.Cluster) (url, grpcURL string) {
	t.Helper()
	address, grpcAddress, more := harness.FreeAddress(t), harness.FreeAddress(t), ""
	for _, slot := range c.Slots[3:] {
		more += fmt.Sprintf("server %s fail_timeout=1s; ", slot["A2A_LISTEN"])
	}
	site := example(t, "nginx.conf", c, "127.0.0.1:8080", address, "127.0.0.1:8081", grpcAddress, "keepalive ", more+"keepalive ")
	main := write(t, "main.conf", `daemon off; master_process off; pid nginx.pid; events {}
		http { access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .; include "`+site+`"; }`)
	run(t, grpcAddress, "nginx", "-p", t.TempDir(), "-e", "stderr", "-c", main)
	return "http://" + address, "http://" + grpcAddress
}

func TestEveryBindingWorksBehindNginx(t *testing.T) {
	t.Parallel()
	c, all := replicas.Start(t, 3, replicas.WithPush)
	url, grpcURL := startNginx(t, c)
	for _, binding := range harness.Bindings {
		t.Run(binding.String(), func(t *testing.T) {
			target, in := url, all[0].Conversation()
			if binding.Protocol == a2a.TransportProtocolGRPC {
				target = grpcURL
			}
			replicas.UseEveryTaskMethod(t, binding.Dial(t, target, replicas.Alice), all[0], all[0].Send("ask", in), all[0].Send("ask", in))
		})
	}
	harness.ExpectWords(t, harness.Fetch(t, "GET", url+"/.well-known/agent-card.json", nil, "").Body, url+"/a2a")
}

func TestHAProxyFindsTheOwner(t *testing.T) {
	t.Parallel()
	c := replicas.New(t, 3, replicas.WithPush)
	for i, id := range []string{"0000000a", "0000000b", "0000000c"} {
		c.Slots[i]["A2A_NODE_ID"] = id
		c.Fill(i)
	}
	all, address := c.Running(), harness.FreeAddress(t)
	run(t, address, "haproxy", "-db", "-f", example(t, "haproxy.cfg", c, "127.0.0.1:8080", address))
	replicas.ExpectNoForwarding(t, all, "http://"+address)

	client, in := harness.Client{T: t, URL: "http://" + address, Header: replicas.Alice}, all[1].Conversation()
	before := replicas.Forwarded(all)
	for range all {
		client.As(node.Header, all[1].Node).Send("more", in)
	}
	if forwarded := replicas.Forwarded(all) - before; forwarded != 0 {
		t.Errorf("%v calls with a hint were forwarded", forwarded)
	}

	// What HAProxy cannot route, the sidecars do.
	paused := client.Send("ask", in)
	long := strings.Repeat("x", 200_000)
	harness.Expect(t, client.Send(long, harness.To(paused)), a2a.TaskStateCompleted, "echo: "+long)
	all[1].Stop()
	harness.Eventually(t, "the heir answers", func() bool { _, err := client.TryGet(paused.ID); return err == nil })
}
