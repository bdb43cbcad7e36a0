package task

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store/local"
)

// TestTheEngineFollowsItsStateMachine makes random calls, and after each compares every
// task, every subscriber and the agent with a model of the rules.
func TestTheEngineFollowsItsStateMachine(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := &model{T: t, random: rand.New(rand.NewPCG(seed, 0)), store: local.Memory(1 << 30), started: make(chan *agentTurn, 100)}
				m.engine = New(optionsFor(m.run, m.store))
				defer func() { stop(m.engine) }()
				steps := []func(){m.send, m.send, m.send, m.answer, m.answer, m.retry, m.cancel, m.subscribe, m.speak, m.speak, m.finish, m.finish, m.finish, m.disturb}
				for range 80 {
					steps[m.random.IntN(len(steps))]()
					synctest.Wait()
					m.verify()
				}
			})
		})
	}
}

type model struct {
	*testing.T
	random  *rand.Rand
	store   store.Store
	engine  *Engine
	started chan *agentTurn

	tasks []*modelTask
	// turns are the tasks with a turn, in the order of arrival.
	turns []*modelTask
}

type modelTask struct {
	id      a2a.TaskID
	context string
	state   a2a.TaskState
	text    string
	request *a2a.SendMessageRequest
	// before is the paused task that the latest message answers.
	before *modelTask
	// agent is set once the latest message has reached the agent.
	agent   *agentTurn
	viewers []*viewer
}

func (t *modelTask) paused() bool { return slices.Contains(store.PausedStates, t.state) }

type agentTurn struct {
	messageID string
	ctx       context.Context
	emit      func(adapter.Event)
	outcome   chan a2a.TaskState
}

// viewer is what a subscriber has made of its events.
type viewer struct {
	mu    sync.Mutex
	state a2a.TaskState
	text  string
	ended bool
}

func (m *model) run(ctx context.Context, turn *adapter.Turn, emit func(adapter.Event)) (adapter.Answer, error) {
	running := &agentTurn{turn.Message.ID, ctx, emit, make(chan a2a.TaskState)}
	m.started <- running
	select {
	case state := <-running.outcome:
		if state == a2a.TaskStateFailed {
			return adapter.Answer{}, errors.New("failed")
		}
		return adapter.Answer{State: state}, nil
	case <-ctx.Done():
		emit(adapter.Delta("too late"))
		return adapter.Answer{}, ctx.Err()
	}
}

// choose runs a step on a random task, if there is one.
func (m *model) choose(tasks []*modelTask, step func(*modelTask)) {
	if len(tasks) > 0 {
		step(tasks[len(tasks)-1-m.random.IntN(min(len(tasks), 6))])
	}
}

func (m *model) expect(what string, got, want error) bool {
	m.Helper()
	if !errors.Is(got, want) {
		m.Fatalf("%s gives %v, want %v", what, got, want)
	}
	return got == nil
}

func refusedIf(refused bool, err error) error {
	if refused {
		return err
	}
	return nil
}

func (m *model) submit(t *modelTask) error {
	next := request("hi")
	next.Message.ContextID, next.Message.TaskID, next.Config = t.context, t.id, &a2a.SendMessageConfig{ReturnImmediately: true}
	result, err := m.engine.SendMessage(m.Context(), next)
	if err == nil {
		if t.before = nil; t.paused() {
			t.before = new(*t)
		}
		t.id, t.state, t.text, t.request, t.agent = result.TaskInfo().TaskID, a2a.TaskStateSubmitted, "", next, nil
		m.turns = append(m.turns, t)
	}
	return err
}

func (m *model) end(t *modelTask, state a2a.TaskState) {
	if t.state = state; state == a2a.TaskStateFailed || state == a2a.TaskStateCanceled {
		t.text = ""
	}
	m.turns = slices.DeleteFunc(m.turns, func(other *modelTask) bool { return other == t })
}

func (m *model) working() []*modelTask {
	return slices.DeleteFunc(slices.Clone(m.turns), func(t *modelTask) bool { return t.state != a2a.TaskStateWorking })
}

func (m *model) send() {
	m.tasks = append(m.tasks, &modelTask{context: fmt.Sprint(m.random.IntN(3))})
	m.expect("a new message", m.submit(m.tasks[len(m.tasks)-1]), nil)
}

func (m *model) answer() {
	m.choose(m.tasks, func(t *modelTask) {
		want := refusedIf(!t.paused(), a2a.ErrUnsupportedOperation)
		m.expect("an answer", m.submit(t), want)
	})
}

func (m *model) retry() {
	m.choose(m.tasks, func(t *modelTask) {
		if (t.agent != nil || !t.state.Terminal()) && send(m.T, m.engine, t.request).ID != t.id {
			m.Fatal("a retry made a second task")
		}
	})
}

func (m *model) cancel() {
	m.choose(m.tasks, func(t *modelTask) {
		_, err := m.engine.CancelTask(m.Context(), &a2a.CancelTaskRequest{ID: t.id})
		if m.expect("a cancel", err, refusedIf(t.state.Terminal() && t.state != a2a.TaskStateCanceled, a2a.ErrTaskNotCancelable)) {
			m.end(t, a2a.TaskStateCanceled)
		}
	})
}

func (m *model) subscribe() {
	m.choose(m.tasks, func(t *modelTask) {
		v, events := &viewer{}, m.engine.SubscribeToTask(m.Context(), &a2a.SubscribeToTaskRequest{ID: t.id})
		refusal := make(chan error, 1)
		go func() {
			for event, err := range events {
				if v.apply(event); v.state == "" {
					refusal <- err
				}
			}
			v.mu.Lock()
			defer v.mu.Unlock()
			v.ended = true
		}()
		synctest.Wait()
		var failure error
		if len(refusal) > 0 {
			failure = <-refusal
		}
		if m.expect("a subscription", failure, refusedIf(t.state.Terminal(), a2a.ErrUnsupportedOperation)) {
			t.viewers = append(t.viewers, v)
		}
	})
}

func (v *viewer) apply(event a2a.Event) {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch event := event.(type) {
	case *a2a.Task:
		v.state, v.text = event.Status.State, textOf(event.Artifacts...)
	case *a2a.TaskStatusUpdateEvent:
		v.state = event.Status.State
	case *a2a.TaskArtifactUpdateEvent:
		if !event.Append {
			v.text = ""
		}
		v.text += textOf(event.Artifact)
	}
}

func textOf(artifacts ...*a2a.Artifact) (text string) {
	for _, artifact := range artifacts {
		text += artifact.Parts[0].Text()
	}
	return text
}

func (m *model) speak() {
	m.choose(m.working(), func(t *modelTask) {
		word := fmt.Sprint(m.random.IntN(100), " ")
		choice := m.random.IntN(3)
		t.agent.emit([]adapter.Event{adapter.Delta(word), adapter.Snapshot(t.text + word), adapter.Snapshot(word)}[choice])
		t.text = []string{t.text + word, t.text + word, word}[choice]
	})
}

func (m *model) finish() {
	outcomes := []a2a.TaskState{a2a.TaskStateCompleted, a2a.TaskStateInputRequired, a2a.TaskStateAuthRequired, a2a.TaskStateFailed, a2a.TaskStateRejected}
	m.choose(m.working(), func(t *modelTask) {
		m.end(t, outcomes[m.random.IntN(len(outcomes))])
		t.agent.outcome <- t.state
	})
}

// disturb lets the running turns time out, or restarts the engine.
func (m *model) disturb() {
	doomed := m.working()
	if m.random.IntN(2) == 0 {
		time.Sleep(m.engine.Timeout + time.Millisecond)
	} else {
		doomed = slices.Clone(m.turns)
		stop(m.engine)
		m.engine = New(optionsFor(m.run, m.store))
		for _, t := range m.tasks {
			t.viewers = nil
		}
	}
	for _, t := range doomed {
		if m.end(t, a2a.TaskStateFailed); t.agent == nil && t.before != nil {
			*t = *t.before // An answer that was still queued is taken back.
			t.viewers = nil
		}
	}
}

func (m *model) verify() {
	for len(m.started) > 0 {
		arrived := <-m.started
		place := slices.IndexFunc(m.turns, func(t *modelTask) bool { return t.request.Message.ID == arrived.messageID })
		if place < 0 || m.turns[place].agent != nil {
			m.Fatal("the agent got a turn that had ended, or got one twice")
		}
		m.turns[place].agent = arrived
	}
	for place, t := range m.turns {
		isFirst := slices.IndexFunc(m.turns, func(other *modelTask) bool { return other.context == t.context }) == place
		if isFirst != (t.agent != nil) {
			m.Fatalf("a turn is first in its conversation: %v; it is with the agent: %v", isFirst, !isFirst)
		} else if isFirst {
			t.state = a2a.TaskStateWorking
		}
	}

	for _, t := range m.tasks {
		got, err := m.engine.GetTask(m.Context(), &a2a.GetTaskRequest{ID: t.id})
		m.expect("GetTask", err, nil)
		if got.Status.State != t.state || textOf(got.Artifacts...) != t.text {
			m.Fatalf("the task is %s with %q, want %s with %q", got.Status.State, textOf(got.Artifacts...), t.state, t.text)
		}
		if t.agent != nil && (t.agent.ctx.Err() == nil) != (t.state == a2a.TaskStateWorking) {
			m.Fatalf("the task is %s, and its call to the agent has the error %v", t.state, t.agent.ctx.Err())
		}
		for _, v := range t.viewers {
			v.mu.Lock()
			state, text, ended := v.state, v.text, v.ended
			v.mu.Unlock()
			// A stream cannot take text back, so it may keep some where the task has none.
			if state != t.state || ended != t.state.Terminal() || text != t.text && t.text != "" {
				m.Fatalf("a subscriber has %s with %q (ended: %v), want %s with %q", state, text, ended, t.state, t.text)
			}
		}
	}
}
