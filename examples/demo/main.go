// Command demo runs the example agent with a sidecar, and prints a request to try.
// It takes the sidecar's settings, and shows how a Go program serves an adapter.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"os/signal"
	"syscall"

	"github.com/a2a-sidecar/a2a-sidecar/adapter/gateway"
	"github.com/a2a-sidecar/a2a-sidecar/examples/orders"
	"github.com/a2a-sidecar/a2a-sidecar/proxy"
)

const invitation = `Open http://%s/console, or try:

curl -N http://%[1]s/a2a -H 'Content-Type: application/json' -H 'A2A-Version: 1.0' -d '{"jsonrpc":"2.0","id":1,"method":"SendStreamingMessage","params":{"message":{"messageId":"1","role":"ROLE_USER","parts":[{"text":"Check my order"}]}}}'

Say "slow", "refund" or "fail" to see a long task, a question or a failure.

`

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	agent := httptest.NewServer(orders.Handler())
	defer agent.Close()
	config, err := proxy.LoadConfig(append(os.Args[1:], "--agent-url", agent.URL))
	if err != nil {
		return err
	}
	config.Store = cmp.Or(config.Store, "memory")
	config.CardName = cmp.Or(config.CardName, "Orders agent")

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	fmt.Printf(invitation, config.Listen)
	return proxy.Run(ctx, config, gateway.New(gateway.Options{URL: agent.URL, DataKeys: config.DataKeys}))
}
