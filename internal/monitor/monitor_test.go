package monitor

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

var errAway = errors.New("away")

// condition is how an agent answers.
type condition struct {
	name                string
	unready, indescript error
	isSlow              bool
}

type agent struct {
	adapter.Adapter
	condition atomic.Pointer[condition]
}

func (a *agent) Ready(ctx context.Context) error {
	if a.condition.Load().isSlow {
		<-ctx.Done()
		return ctx.Err()
	}
	return a.condition.Load().unready
}

func (a *agent) Describe(context.Context) (adapter.Description, error) {
	now := a.condition.Load()
	return adapter.Description{Name: now.name}, now.indescript
}

// stay leaves the agent in a condition for a while, on the test's own clock.
func (a *agent) stay(c condition, duration time.Duration) {
	a.condition.Store(&c)
	time.Sleep(duration)
	synctest.Wait()
}

func withMonitor(t *testing.T, first condition, test func(*testing.T, *Monitor, *agent)) {
	synctest.Test(t, func(t *testing.T) {
		a := &agent{}
		a.condition.Store(&first)
		m := Start(a, telemetry.Discard())
		defer m.Close()
		synctest.Wait()
		test(t, m, a)
	})
}

func expect(t *testing.T, m *Monitor, ready bool, name string, isCurrent bool) {
	t.Helper()
	if got, current := m.Description(); m.Ready() != ready || got.Name != name || current != isCurrent {
		t.Errorf("ready: %v, name: %q, current: %v; want %v, %q, %v", m.Ready(), got.Name, current, ready, name, isCurrent)
	}
}

func TestAnAgentThatCannotDescribeItselfIsReadyWithItsLastDescription(t *testing.T) {
	withMonitor(t, condition{indescript: errAway}, func(t *testing.T, m *Monitor, a *agent) {
		expect(t, m, true, "", false)
		a.stay(condition{name: "first"}, healthyInterval)
		expect(t, m, true, "first", true)
		a.stay(condition{indescript: errAway}, 2*describeInterval)
		expect(t, m, true, "first", false)
	})
}

func TestAnAgentThatReturnsIsDescribedAnew(t *testing.T) {
	withMonitor(t, condition{name: "first"}, func(t *testing.T, m *Monitor, a *agent) {
		var returns atomic.Int32
		m.AwaitReturn(time.Minute, func() { returns.Add(1) })
		a.stay(condition{unready: errAway}, watchfulInterval)
		expect(t, m, false, "first", false)
		whileAway := returns.Load()
		a.stay(condition{name: "second"}, watchfulInterval)
		expect(t, m, true, "second", true)
		if whileAway != 0 || returns.Load() != 1 {
			t.Errorf("a return was reported %d times before it, and %d in all", whileAway, returns.Load())
		}
	})
}

func TestASlowAgentStaysReadyForAWhile(t *testing.T) {
	withMonitor(t, condition{name: "first"}, func(t *testing.T, m *Monitor, a *agent) {
		a.stay(condition{isSlow: true}, (slowProbesAllowed+1)*probeLimit)
		expect(t, m, true, "first", true)
		a.stay(condition{isSlow: true}, probeLimit)
		expect(t, m, false, "first", false)
	})
}
