package proxy_test

import (
	"context"
	"log/slog"
	"os"
	"os/signal"

	"github.com/a2a-sidecar/a2a-sidecar/adapter/gateway"
	"github.com/a2a-sidecar/a2a-sidecar/proxy"
)

func ExampleServer() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	log := slog.With("component", "a2a")

	config := proxy.DefaultConfig()
	config.Listen = ":8420"
	config.Store = "/var/lib/orders/tasks.db"
	config.Auth.Mode = "api_key"
	config.Auth.APIKeys = proxy.Pairs{{Name: "shop", Value: os.Getenv("SHOP_KEY")}}

	agent := gateway.New(gateway.Options{URL: "http://127.0.0.1:8000", Logger: log})
	server := &proxy.Server{Adapter: agent, Config: config, Logger: log}
	if err := server.Serve(ctx); err != nil {
		log.Error("the server failed", "error", err)
	}
}
