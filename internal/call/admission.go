package call

import (
	"github.com/a2a-sidecar/a2a-sidecar/internal/budget"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

// Admission bounds the calls that are open on a replica, from callers and from peers,
// since even an idle stream takes memory.
type Admission struct {
	Budget  *budget.Budget
	metrics *telemetry.Metrics
	calls   budget.Quota
}

// NewAdmission allows so many open calls.
func NewAdmission(maxCalls int, memory *budget.Budget, metrics *telemetry.Metrics) *Admission {
	return &Admission{Budget: memory, metrics: metrics, calls: budget.Quota{Limit: maxCalls}}
}

// Admit returns the memory of a call that may go on. Even beside an error, done must be called.
func (a *Admission) Admit(principal string) (share *budget.Share, done func(), err error) {
	if !a.calls.Take(principal, 1) {
		return nil, func() {}, Overloaded(a.metrics, "calls", "too many calls and streams are open; their limit follows A2A_MAX_TURNS")
	}
	share = a.Budget.Open(principal)
	return share, func() {
		share.Release()
		a.calls.GiveBack(principal, 1)
	}, nil
}
