package main

import (
	"errors"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/config"
)

func newRemote(*config.Config) (adapter.Adapter, error) { return nil, errors.ErrUnsupported }
