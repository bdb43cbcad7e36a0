package proxy

import (
	"github.com/a2a-sidecar/a2a-sidecar/adapter"
)

func withDelegates(_ *Config, _ *servers, agent adapter.Adapter, _ *openedStore) (adapter.Adapter, error) {
	return agent, nil
}
