package main

import (
	"fmt"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/adapter/gateway"
	"github.com/a2a-sidecar/a2a-sidecar/internal/config"
)

func newAdapter(c *config.Config) (adapter.Adapter, error) {
	switch c.Adapter {
	case "gateway":
		return gateway.New(gateway.Options{URL: c.AgentURL.Base(), Header: c.AgentHeader(), DataKeys: c.DataKeys}), nil
	case "a2a":
		return newRemote(c)
	default:
		return nil, fmt.Errorf("A2A_ADAPTER is %q: it must be gateway", c.Adapter)
	}
}
