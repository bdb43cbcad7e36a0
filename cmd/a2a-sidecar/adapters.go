package main

import (
	"fmt"
	"strings"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/adapter/gateway"
	"github.com/a2a-sidecar/a2a-sidecar/adapter/mapping"
	"github.com/a2a-sidecar/a2a-sidecar/internal/config"
)

func newAdapter(c *config.Config) (adapter.Adapter, error) {
	switch strings.ToLower(c.Adapter) {
	case "gateway":
		return gateway.New(gateway.Options{URL: c.AgentURL.Base(), Header: c.AgentHeader(), DataKeys: c.DataKeys}), nil
	case "a2a":
		return newRemote(c)
	default:
		return newMapping(c)
	}
}

func newMapping(c *config.Config) (adapter.Adapter, error) {
	source, isPreset := mapping.Preset(c.Adapter)
	if !isPreset {
		var err error
		if source, err = config.ReadText(c.Adapter); err != nil {
			return nil, fmt.Errorf("A2A_ADAPTER is %q: it must be gateway, %s, a2a, or the path of a mapping file (%w)", c.Adapter, strings.Join(mapping.Presets(), ", "), err)
		}
	}
	vars := map[string]string{}
	for _, pair := range c.MappingVars {
		vars[pair.Name] = pair.Value
	}
	return mapping.New(mapping.Options{
		URL: c.AgentURL.Base(), Header: c.AgentHeader(), Name: c.Adapter, Source: source, Vars: vars, Pins: len(c.PinnedFields) > 0,
	})
}
