package engine_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine/enginetest"
)

var (
	agentDown = &adapter.Error{Kind: adapter.Unreachable, NotSent: true}
	agentBusy = &adapter.Error{Kind: adapter.Busy, NotSent: true, RetryAfter: 10 * time.Second}
)

// puppet is an agent whose turns last until the test ends them. It works on at a message
// with the text "linger" after the engine has hung up. It fails the test if it gets a
// message twice, or two of one conversation at once.
type puppet struct {
	enginetest.Agent
	t *testing.T

	mu sync.Mutex
	// refusal, if set, is given to every turn.
	refusal *adapter.Error
	// isCutOff, if set, says whether the engine that calls has died.
	isCutOff func() bool
	// jobs and refused are by message id.
	jobs      map[string]*job
	refused   map[string]bool
	atWork    []*job
	abandoned []*adapter.Turn
}

// job is a turn that the agent has taken.
type job struct {
	*adapter.Turn
	ctx    context.Context
	emit   func(adapter.Event)
	began  time.Time
	ending chan a2a.TaskState
	// answer is how the test has ended the job. Only the test's goroutine uses it.
	answer a2a.TaskState
}

func newPuppet(t *testing.T) *puppet {
	return &puppet{t: t, jobs: map[string]*job{}, refused: map[string]bool{}}
}

func (p *puppet) change(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}

func (p *puppet) refuse(refusal *adapter.Error) { p.change(func() { p.refusal = refusal }) }

func (p *puppet) Run(ctx context.Context, turn *adapter.Turn, emit func(adapter.Event)) (adapter.Answer, error) {
	j := &job{Turn: turn, ctx: ctx, emit: emit, began: time.Now(), ending: make(chan a2a.TaskState)}
	if err := p.take(j); err != nil {
		return adapter.Answer{}, err
	}
	state, answered := j.await(ctx)
	if !answered {
		emit(adapter.Delta("too late"))
	}
	if !answered && turn.Text() == "linger" {
		return adapter.Answer{}, &adapter.Error{Kind: "connection", Linger: func(ctx context.Context) {
			j.await(ctx)
			p.drop(j)
		}}
	}
	p.drop(j)
	if !answered || state == failed {
		return adapter.Answer{}, errors.New("no answer")
	}
	return adapter.Answer{State: state}, nil
}

func (p *puppet) take(j *job) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch id := j.Message.ID; {
	case p.isCutOff != nil && p.isCutOff():
		return errBroken
	case p.refusal != nil:
		p.refused[id] = true
		return p.refusal
	case p.jobs[id] != nil:
		p.t.Error("the agent got a message twice")
	case slices.ContainsFunc(p.atWork, func(other *job) bool { return other.Session == j.Session }):
		p.t.Error("the agent got two turns of one conversation at once")
	}
	p.jobs[j.Message.ID] = j
	p.atWork = append(p.atWork, j)
	return nil
}

func (p *puppet) drop(j *job) {
	p.change(func() { p.atWork = slices.DeleteFunc(p.atWork, func(other *job) bool { return other == j }) })
}

func (p *puppet) Abandon(_ context.Context, turn *adapter.Turn) {
	p.change(func() { p.abandoned = append(p.abandoned, turn) })
}

// jobFor returns nil if the agent has not taken the message.
func (p *puppet) jobFor(m *a2a.Message) (j *job) {
	synctest.Wait()
	p.change(func() { j = p.jobs[m.ID] })
	return j
}

func (p *puppet) hasRefused(m *a2a.Message) (refused bool) {
	p.change(func() { refused = p.refused[m.ID] })
	return refused
}

// working returns the jobs that have not ended, oldest first.
func (p *puppet) working() (jobs []*job) {
	synctest.Wait()
	p.change(func() { jobs = slices.Clone(p.atWork) })
	return jobs
}

func (p *puppet) only() *job {
	p.t.Helper()
	jobs := p.working()
	if len(jobs) != 1 {
		p.t.Fatalf("the agent has %d turns, want 1", len(jobs))
	}
	return jobs[0]
}

func (p *puppet) notices() (turns []*adapter.Turn) {
	synctest.Wait()
	p.change(func() { turns = slices.Clone(p.abandoned) })
	return turns
}

func (j *job) await(ctx context.Context) (state a2a.TaskState, answered bool) {
	select {
	case state = <-j.ending:
		return state, true
	case <-ctx.Done():
		return state, false
	}
}

func (j *job) finish(state a2a.TaskState) {
	if j.ctx.Err() == nil {
		j.answer = state
	}
	j.ending <- state
	synctest.Wait()
}

func (j *job) remember(key, value string) { j.emit(adapter.Remember{Key: key, Value: []byte(value)}) }

func (j *job) timedOut() bool { return errors.Is(context.Cause(j.ctx), context.DeadlineExceeded) }
