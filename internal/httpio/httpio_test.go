package httpio

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/a2a-sidecar/a2a-sidecar/internal/budget"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

func TestARequestIsPaidForWhetherOrNotItsSizeIsKnown(t *testing.T) {
	const limit = 1 << 20
	for name, c := range map[string]struct {
		length, size int64
		taken        int
		want         error
	}{
		"known":                  {limit, limit, 0, nil},
		"unknown":                {limit, -1, 0, nil},
		"too large":              {0, limit + 1, 0, ErrTooLarge},
		"too large, and unknown": {limit + 1, -1, 0, ErrTooLarge},
		"cut short":              {10, 20, 0, io.ErrUnexpectedEOF},
		"no room":                {limit, limit, 8 * limit, budget.ErrNoRoom},
		"no room, and unknown":   {limit, -1, 8 * limit, budget.ErrNoRoom},
	} {
		pool := budget.New(8*limit, telemetry.Discard().Metrics)
		pool.Open("").Force(c.taken)
		share := pool.Open("")
		body, err := ReadAll(strings.NewReader(strings.Repeat("x", int(c.length))), c.size, limit, share)
		if !errors.Is(err, c.want) || err == nil && (len(body) != limit || share.Size() < limit) {
			t.Errorf("%s: %d bytes for %d of memory, and the error %v; want %v", name, len(body), share.Size(), err, c.want)
		}
	}
}
