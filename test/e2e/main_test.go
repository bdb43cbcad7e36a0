// Package e2e drives the built sidecar as its users do. It needs only Go.
package e2e

import (
	"testing"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
