package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/a2a-sidecar/a2a-sidecar/internal/node"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store/local"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store/postgres"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

// openedStore is the configured store, and the node id that goes with it.
type openedStore struct {
	store.Store
	// local is the same store, or nil if it is PostgreSQL.
	local *local.Store
	name  string
	node  string
}

func storeOptions(c *Config) store.Options {
	t := telemetry.Discard()
	t.Log, t.Metrics.StoreBytes, t.Metrics.Evictions = slog.Default(), telemetry.StoreBytes, telemetry.Evictions
	return store.Options{MaxBytes: int64(c.StoreMaxBytes), Telemetry: t}
}

func openStore(c *Config, port string) (*openedStore, error) {
	telemetry.StoreMaxBytes.Set(float64(c.StoreMaxBytes))
	opened := &openedStore{node: cmp.Or(c.NodeID, node.New())}
	var err error
	switch {
	case c.SharedStore():
		opened.name = "postgres"
		opened.Store, err = postgres.Open(c.Store, c.StoreScope, storeOptions(c))
	case strings.EqualFold(c.Store, "memory"):
		opened.name, opened.local = "memory", local.Memory(storeOptions(c))
		opened.Store = opened.local
	default:
		err = opened.openFile(c, port)
	}
	if err != nil {
		return nil, fmt.Errorf("A2A_STORE: %w", err)
	}
	return opened, nil
}

func (o *openedStore) openFile(c *Config, port string) (err error) {
	if o.name, err = c.StorePath(port); err != nil {
		return err
	}
	if o.local, err = local.Open(o.name, storeOptions(c)); err != nil {
		return err
	}
	o.Store = o.local
	kept, err := o.local.NodeID(o.node)
	if err != nil {
		return errors.Join(err, o.Close())
	}
	o.node = cmp.Or(c.NodeID, kept)
	return nil
}
