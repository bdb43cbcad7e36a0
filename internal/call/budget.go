package call

import (
	"golang.org/x/sync/semaphore"

	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

// Budget bounds the bytes of the large requests that one listener has under way.
type Budget struct {
	limit int64
	taken *semaphore.Weighted
}

// NewBudget returns a budget of so many bytes.
func NewBudget(limit int64) Budget { return Budget{limit, semaphore.NewWeighted(limit)} }

// Take returns a request's share, which must be given back. A request that is larger than
// the budget takes all of it, so that it can pass alone.
func (b Budget) Take(size int64) (share int64, err error) {
	if share = min(size, b.limit); !b.taken.TryAcquire(share) {
		telemetry.Refusals.WithLabelValues("bytes_in_flight").Inc()
		return 0, Errorf(ErrOverloaded, "too many large requests are under way (A2A_MAX_BYTES_IN_FLIGHT)")
	}
	return share, nil
}

// GiveBack returns a share, or a part of one.
func (b Budget) GiveBack(bytes int64) { b.taken.Release(bytes) }
