package main

import (
	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/adapter/builtin"
	"github.com/a2a-sidecar/a2a-sidecar/internal/config"
)

func newAdapter(c *config.Config) (adapter.Adapter, error) {
	vars := map[string]string{}
	for _, pair := range c.MappingVars {
		vars[pair.Name] = pair.Value
	}
	agent, err := builtin.New(builtin.Options{Name: c.Adapter, URL: string(c.AgentURL), Header: c.AgentHeader(), DataKeys: c.DataKeys, Vars: vars})
	if checker, ok := agent.(adapter.PinChecker); ok && len(c.PinnedFields) > 0 {
		err = checker.CheckPins()
	}
	return agent, err
}
