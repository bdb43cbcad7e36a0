package main

import (
	"errors"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/adapter/remote"
	"github.com/a2a-sidecar/a2a-sidecar/internal/config"
)

func newRemote(c *config.Config) (adapter.Adapter, error) {
	if len(c.PinnedFields) > 0 {
		return nil, errors.New("A2A_PINNED_FIELDS cannot be enforced with A2A_ADAPTER=a2a, which passes messages on whole")
	}
	return remote.New(remote.Options{URL: string(c.AgentURL), Header: c.AgentHeader()})
}
