package replicas

import (
	"testing"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
