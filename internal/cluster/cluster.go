// Package cluster says which replica serves a call. Its three topologies are [Alone],
// package peers for replicas with stores of their own, and package postgres for replicas
// that share one.
package cluster

import (
	"context"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
)

// Cluster serves a call on whichever replica holds its task or conversation.
type Cluster interface {
	call.Service
	// Leave follows the engine's shutdown. It gives the other replicas what they will need,
	// and waits for one that can take it only while patience lasts.
	Leave(patience context.Context)
	// Close ends forwarded subscriptions. Other forwarded calls run to their end.
	Close()
}

// Alone is a replica that has no peers: its engine serves everything.
type Alone struct{ call.Service }

// Leave has nobody to tell.
func (Alone) Leave(context.Context) {}

// Close has nothing to end.
func (Alone) Close() {}
