package proxy

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

const (
	healthyInterval  = 2 * time.Second
	watchfulInterval = 200 * time.Millisecond
	describeInterval = 30 * time.Second
	probeLimit       = 5 * time.Second
	// A busy agent is slow to answer. Taking it out of service would only load the others.
	slowProbesAllowed = 2
)

// monitor looks for the agent in the background, and remembers what it last said.
type monitor struct {
	agent   adapter.Adapter
	stop    context.CancelFunc
	stopped chan struct{}
	wake    chan struct{}
	// probed closes after the first look.
	probed chan struct{}

	mu          sync.Mutex
	description adapter.Description
	problem     error
	// onReturn, if set, runs once: when the agent is back after an absence, or at giveUp.
	onReturn func()
	giveUp   time.Time
}

var errNotProbed = errors.New("it has not answered yet")

func startMonitor(agent adapter.Adapter) *monitor {
	ctx, stop := context.WithCancel(context.Background())
	m := &monitor{agent: agent, stop: stop, stopped: make(chan struct{}), wake: make(chan struct{}, 1), probed: make(chan struct{}), problem: errNotProbed}
	go m.run(ctx)
	return m
}

func (m *monitor) run(ctx context.Context) {
	defer close(m.stopped)
	var described time.Time
	for slowProbes, first := 0, true; ctx.Err() == nil; first = false {
		probe, cancel := context.WithTimeout(ctx, probeLimit)
		err := m.agent.Ready(probe)
		if err == nil && (!m.ready() || time.Since(described) > describeInterval) {
			described, err = time.Now(), m.describe(probe)
		}
		if slowProbes++; probe.Err() == nil {
			slowProbes = 0
		}
		cancel()

		interval := watchfulInterval
		if ctx.Err() == nil && (slowProbes == 0 || slowProbes > slowProbesAllowed) {
			interval = m.record(err)
		}
		if first {
			close(m.probed)
		}
		select {
		case <-time.After(interval):
		case <-m.wake:
		case <-ctx.Done():
		}
	}
}

func (m *monitor) describe(ctx context.Context) error {
	description, err := m.agent.Describe(ctx)
	m.mu.Lock()
	defer m.mu.Unlock()
	if err == nil {
		m.description = description
	}
	return err
}

// record notes a probe's result, and returns the time until the next.
func (m *monitor) record(problem error) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	returned := problem == nil && m.problem != nil
	switch {
	case returned:
		slog.Info("the agent is ready", "skills", len(m.description.Skills))
		telemetry.AgentReady.Set(1)
	case problem != nil && (m.problem == nil || errors.Is(m.problem, errNotProbed)):
		slog.Warn("the agent is not ready; looking again in the background", "reason", problem)
		telemetry.AgentReady.Set(0)
	}
	m.problem = problem
	if m.onReturn != nil && (returned || time.Now().After(m.giveUp)) {
		m.onReturn()
		m.onReturn = nil
	}
	if problem != nil || m.onReturn != nil {
		return watchfulInterval
	}
	return healthyInterval
}

// awaitReturn watches closely for the agent to go away and come back.
func (m *monitor) awaitReturn(limit time.Duration, onReturn func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.onReturn, m.giveUp = onReturn, time.Now().Add(limit)
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// describeAgent waits a moment for the first look, since some clients keep their first card for good.
func (m *monitor) describeAgent() adapter.Description {
	select {
	case <-m.probed:
	case <-time.After(time.Second):
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.description
}

func (m *monitor) whyNotReady() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.problem
}

func (m *monitor) ready() bool { return m.whyNotReady() == nil }

func (m *monitor) close() {
	m.stop()
	<-m.stopped
}
