package main

import (
	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/adapter/remote"
	"github.com/a2a-sidecar/a2a-sidecar/internal/config"
)

func newRemote(c *config.Config) (adapter.Adapter, error) {
	return remote.New(remote.Options{URL: string(c.AgentURL), Header: c.AgentHeader()})
}
