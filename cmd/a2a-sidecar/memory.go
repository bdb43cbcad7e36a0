package main

import (
	"os"
	"runtime/debug"

	"github.com/a2a-sidecar/a2a-sidecar/internal/config"
)

// What the limits allow to be in use at once. With the default limits, the sum is 320 MiB.
const (
	baseBytes    = 48 << 20
	bytesPerTurn = 64 << 10
	// budgetWeight counts the copies that the budget does not.
	budgetWeight = 3
)

// limitMemory keeps garbage from doubling the memory that the limits allow. A lower
// GOMEMLIMIT stays, and so does "off".
func limitMemory(c *config.Config) {
	limit := baseBytes + int64(c.MaxTurns)*bytesPerTurn + int64(c.MaxBytesInFlight)*budgetWeight
	if c.UsesMemory() {
		limit += int64(c.StoreMaxBytes) * 3 / 2
	}
	if os.Getenv("GOMEMLIMIT") != "off" {
		debug.SetMemoryLimit(min(limit, debug.SetMemoryLimit(-1)))
	}
}
