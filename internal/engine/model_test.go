package engine_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine/enginetest"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
	"github.com/a2a-sidecar/a2a-sidecar/internal/task"
)

// TestTheEngineFollowsItsRules takes random steps, in any of which an operation on the
// store may break or kill the process. After each, it compares every task, every stream and
// the agent with a model. This file has the steps, and rules_test.go the comparison.
func TestTheEngineFollowsItsRules(t *testing.T) {
	for seed := range uint64(120) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := newModel(t, seed)
				steps := []func(){
					m.send, m.send, m.send, m.send, m.answer, m.answer, m.answer, m.retry, m.retry, m.cancel, m.subscribe, m.subscribe,
					m.speak, m.speak, m.speak, m.finish, m.finish, m.finish, m.finish, m.finish, m.upsetAgent, m.wait, m.endProcess,
				}
				for range 70 {
					m.maybeArm(m.process.store)
					pick(m, steps...)()
					m.settle()
				}
				m.windDown()
			})
		})
	}
}

type model struct {
	*testing.T
	random  *rand.Rand
	options engine.Options
	agent   *puppet
	process *rig
	// restarts counts the processes that have ended.
	restarts int

	tasks []*modelTask
	// open are the tasks with a turn, in the order of arrival.
	open []*modelTask
}

type modelTask struct {
	view
	id                 a2a.TaskID
	principal, context string
	// last is the newest message, or nil if that has been sent again and made another task.
	last *a2a.Message
	turn *modelTurn
	// job is nil unless the last message had reached the agent when its turn ended, or has by now.
	job *job
	// maybeCanceled is true after a cancel that gave an error.
	maybeCanceled bool
	streams       []*stream
}

type modelTurn struct {
	accepted time.Time
	// before is the task as the message found it.
	before view
	// declined is true if the sender got an error.
	declined bool
	// interrupted is true if the process has ended, and leftDispatched if the store then had the turn as dispatched.
	interrupted, leftDispatched bool
}

type stream struct {
	*viewer
	// isSender is true if the stream ends with its turn.
	isSender bool
	// mayJump is true once a commit has broken, after which a stream catches up with the store.
	mayJump bool
}

func newModel(t *testing.T, seed uint64) *model {
	m := &model{T: t, random: rand.New(rand.NewPCG(seed, 0)), agent: newPuppet(t)}
	m.options = enginetest.Options(m.agent)
	m.options.AgentConcurrency = pick(m, 0, 1, 2)
	m.boot(&faultyStore{Store: m.options.Store})
	return m
}

func (m *model) boot(faulty *faultyStore) {
	m.agent.change(func() { m.agent.isCutOff = faulty.isDead })
	m.process = startOn(m.T, m.options, faulty)
}

func pick[T any](m *model, choices ...T) T { return choices[m.random.IntN(len(choices))] }

func (m *model) oneIn(n int) bool { return m.random.IntN(n) == 0 }

func (m *model) maybeArm(faulty *faultyStore) {
	if !m.oneIn(3) {
		return
	}
	f := fault{after: m.random.IntN(4), commitsOnly: m.oneIn(2), takesEffect: m.oneIn(2), kills: m.oneIn(3)}
	if f.commitsOnly {
		f.after /= 2
	}
	faulty.arm(f)
}

// settle lets the engine, or its successor, get over a fault, and then compares.
func (m *model) settle() {
	synctest.Wait()
	for fired := m.process.store.disarm(); fired || m.process.store.isDead(); fired = m.process.store.disarm() {
		if m.process.store.isDead() {
			m.restart()
			continue
		}
		for _, t := range m.tasks {
			for _, s := range t.streams {
				s.mayJump = true
			}
		}
		pass(aRound)
	}
	m.compare()
}

// restart may arm a fault for the next process's recovery.
func (m *model) restart() {
	m.process.stop()
	m.process.expectIdle()
	m.restarts++
	for _, t := range m.open {
		stored, err := m.options.Store.Task(m.Context(), t.id, store.AnySize)
		expectError(m.T, err, nil)
		left, err := task.Decode(stored.Body, stored.Principal)
		expectError(m.T, err, nil)
		t.turn.interrupted = true
		t.turn.leftDispatched = t.turn.leftDispatched || left.Dispatched()
	}
	for _, t := range m.tasks {
		t.streams = nil
	}
	next := &faultyStore{Store: m.options.Store}
	m.maybeArm(next)
	m.boot(next)
}

func (m *model) client(t *modelTask) enginetest.Client { return m.process.As(t.principal) }

// withTask takes a step on one of the newest tasks that pass a filter, and now and then on any.
func (m *model) withTask(fits func(*modelTask) bool, step func(*modelTask)) {
	tasks := slices.Clone(m.tasks)
	if !m.oneIn(5) {
		tasks = slices.DeleteFunc(tasks, func(t *modelTask) bool { return !fits(t) })
	}
	if len(tasks) > 0 {
		step(pick(m, tasks[max(len(tasks)-6, 0):]...))
	}
}

func isPaused(t *modelTask) bool     { return task.IsPaused(t.state) }
func isUnfinished(t *modelTask) bool { return !t.state.Terminal() }

func (m *model) text() string { return pick(m, "hi", "linger") }

func (m *model) send() {
	n := m.random.IntN(4)
	m.begin(&modelTask{principal: fmt.Sprint("user", n%2), context: fmt.Sprint(n), last: messageIn(fmt.Sprint(n), m.text())})
}

// begin sends a task's first message until it is taken.
func (m *model) begin(t *modelTask) {
	restarts := m.restarts
	got, err := m.submit(t, t.last)
	if errors.Is(err, call.ErrUnavailable) {
		m.settle()
		if m.agent.jobFor(t.last) != nil {
			m.Fatal("a message ran although its sender got an error")
		}
		got, err = m.submit(t, t.last)
	}
	expectError(m.T, err, nil)
	if slices.ContainsFunc(m.tasks, func(other *modelTask) bool { return other.id == got.ID }) {
		m.Fatal("a message that has never run was taken for a retry")
	}
	t.id = got.ID
	m.tasks = append(m.tasks, t)
	if m.restarts > restarts && got.Status.State == failed {
		t.view = view{state: failed, verdict: mayHaveRun} // The first attempt was stored as the process died.
	} else {
		m.openTurn(t)
	}
}

func (m *model) submit(t *modelTask, sent *a2a.Message) (*a2a.Task, error) {
	reply := pick(m, call.Acceptance, call.Stream)
	v := follow(m.client(t).Submit(sent, reply))
	got := v.now()
	if got.first == nil {
		return nil, got.err
	}
	if reply == call.Stream {
		t.streams = append(t.streams, &stream{viewer: v, isSender: true})
	}
	return got.first, nil
}

func (m *model) openTurn(t *modelTask) {
	t.turn = &modelTurn{accepted: time.Now(), before: t.view}
	t.view, t.job = view{state: submitted}, nil
	m.open = append(m.open, t)
}

func (m *model) answer() {
	m.withTask(isPaused, func(t *modelTask) {
		if isPaused(t) {
			m.resume(t, answerTo(t.id, m.text()))
		} else if _, err := m.submit(t, answerTo(t.id, "hi")); !errors.Is(err, call.ErrUnavailable) {
			expectError(m.T, err, a2a.ErrUnsupportedOperation)
		}
	})
}

func (m *model) resume(t *modelTask, answer *a2a.Message) {
	_, err := m.submit(t, answer)
	t.last = answer
	m.openTurn(t)
	if err != nil {
		t.turn.declined = true
		expectError(m.T, err, call.ErrUnavailable)
	}
}

// retry must give a turn to a message that never ran, and to no other.
func (m *model) retry() {
	m.withTask(func(t *modelTask) bool { return t.verdict != noVerdict }, func(t *modelTask) {
		switch {
		case t.last == nil:
		case t.turn != nil || t.verdict == mayHaveRun || t.job != nil:
			if got, err := m.submit(t, t.last); !errors.Is(err, call.ErrUnavailable) && (err != nil || got.ID != t.id) {
				m.Fatalf("a retry did not get its task, and has the error %v", err)
			}
		case isPaused(t):
			m.resume(t, m.resend(t))
		case t.verdict == neverRan:
			m.begin(&modelTask{principal: t.principal, context: t.context, last: m.resend(t)})
		}
	})
}

func (m *model) resend(t *modelTask) *a2a.Message {
	again := t.last
	t.last = nil
	m.agent.change(func() { delete(m.agent.refused, again.ID) })
	return again
}

func (m *model) cancel() {
	m.withTask(isUnfinished, func(t *modelTask) {
		_, err := m.client(t).TryCancel(t.id)
		switch {
		case errors.Is(err, call.ErrUnavailable):
			t.maybeCanceled = isUnfinished(t)
		case t.state.Terminal() && t.state != canceled:
			expectError(m.T, err, a2a.ErrTaskNotCancelable)
		default:
			expectError(m.T, err, nil)
			m.move(t, view{state: canceled})
		}
	})
}

func (m *model) subscribe() {
	m.withTask(isUnfinished, func(t *modelTask) {
		v := follow(m.client(t).Watch(t.id))
		switch err := v.now().err; {
		case errors.Is(err, call.ErrUnavailable):
		case t.state.Terminal():
			expectError(m.T, err, a2a.ErrUnsupportedOperation)
		default:
			t.streams = append(t.streams, &stream{viewer: v})
		}
	})
}

// withJob takes a step on one of the agent's turns, which may be an abandoned one.
func (m *model) withJob(step func(*job)) {
	jobs := m.agent.working()
	slices.SortFunc(jobs, func(a, b *job) int { return strings.Compare(a.Message.ContextID, b.Message.ContextID) })
	if len(jobs) > 0 {
		step(pick(m, jobs...))
	}
}

func (m *model) speak() {
	m.withJob(func(j *job) {
		t := &modelTask{} // What an abandoned turn says goes nowhere.
		if at := slices.IndexFunc(m.open, func(t *modelTask) bool { return t.last.ID == j.Message.ID }); at >= 0 {
			t = m.open[at]
		}
		word := fmt.Sprint(m.random.IntN(100), " ")
		event := pick[adapter.Event](m, adapter.Delta(word), adapter.Snapshot(t.text+word), adapter.Snapshot(word), adapter.Milestone{Name: word})
		j.emit(event)
		j.remember("word", strconv.Quote(word))
		switch event := event.(type) {
		case adapter.Delta:
			t.text += word
		case adapter.Snapshot:
			t.text = string(event)
		}
	})
}

func (m *model) finish() {
	m.withJob(func(j *job) {
		j.finish(pick(m, completed, asking, asking, a2a.TaskStateAuthRequired, failed, a2a.TaskStateRejected))
	})
}

func (m *model) upsetAgent() { m.agent.refuse(pick(m, nil, nil, nil, agentDown, agentBusy)) }

func (m *model) wait() { pass(pick(m, time.Second, 11*time.Second, timeout+time.Millisecond)) }

// endProcess is a crash, or a shutdown that has no time for the turns.
func (m *model) endProcess() {
	if m.oneIn(2) {
		m.process.store.kill()
	}
	m.restart()
}

// windDown has a healthy agent finish everything, which must leave the engine empty.
func (m *model) windDown() {
	m.agent.refuse(nil)
	pass(agentBusy.RetryAfter)
	m.settle()
	for len(m.agent.working()) > 0 {
		m.agent.working()[0].finish(completed)
		m.settle()
	}
	for _, t := range m.tasks {
		if isPaused(t) {
			m.client(t).Cancel(t.id)
		}
	}
	m.process.expectIdle()
}
