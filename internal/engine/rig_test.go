package engine_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"go.uber.org/goleak"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine/enginetest"
	"github.com/a2a-sidecar/a2a-sidecar/internal/task"
	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

// These tests run on synctest's clock, so a sleep takes no time.

const (
	submitted = a2a.TaskStateSubmitted
	working   = a2a.TaskStateWorking
	asking    = a2a.TaskStateInputRequired
	completed = a2a.TaskStateCompleted
	failed    = a2a.TaskStateFailed
	canceled  = a2a.TaskStateCanceled

	timeout = enginetest.Timeout
	// aRound is enough for the janitor to come by, and for a broken commit to be tried again.
	aRound = 2 * time.Second
)

var (
	message   = enginetest.Message
	messageIn = enginetest.MessageIn
	answerTo  = enginetest.AnswerTo
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is one process: an engine, its way to the store, and a client.
type rig struct {
	enginetest.Client
	engine  *engine.Engine
	options engine.Options
	store   *faultyStore
}

// start checks at the end of the test that the engine has let go of everything.
func start(t *testing.T, options engine.Options) *rig {
	return startOn(t, options, &faultyStore{Store: options.Store})
}

func startOn(t *testing.T, options engine.Options, faulty *faultyStore) *rig {
	r := &rig{options: options, store: faulty}
	options.Store = faulty
	r.engine = engine.New(options)
	r.Client = enginetest.Client{T: t, Service: r.engine, Budget: options.Budget}
	t.Cleanup(func() {
		r.stop()
		r.expectIdle()
	})
	return r
}

func (r *rig) stop() {
	enginetest.Stop(r.engine)
	synctest.Wait()
}

// crash returns the next process.
func (r *rig) crash() *rig {
	synctest.Wait()
	r.store.kill()
	r.stop()
	return start(r.T, r.options)
}

func (r *rig) bytesInFlight() int { return enginetest.Read(r.options.Metrics.BytesInFlight) }

func (r *rig) expectIdle() {
	r.T.Helper()
	synctest.Wait()
	if held, bytes := r.engine.Holdings(), r.bytesInFlight(); held != 0 || bytes != 0 {
		r.T.Errorf("the idle engine holds %d things and %d bytes", held, bytes)
	}
}

// expect checks a task once nothing more happens.
func (r *rig) expect(id a2a.TaskID, state a2a.TaskState, says verdict) {
	r.T.Helper()
	synctest.Wait()
	if got := viewOf(r.T, r.Get(id)); got.state != state || got.verdict != says {
		r.T.Fatalf("the task is %s %s, want %s %s", got.state, got.verdict, state, says)
	}
}

func expectError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got the error %v, want %v", got, want)
	}
}

func pass(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

// verdict is what a task says of whether its last message ran.
type verdict string

const (
	noVerdict  verdict = ""
	neverRan   verdict = "never got"
	mayHaveRun verdict = "may have done"
)

// view is what tests compare of a task.
type view struct {
	state   a2a.TaskState
	text    string
	verdict verdict
}

// viewOf also checks that the task's words and metadata give the same verdict.
func viewOf(t *testing.T, got *a2a.Task) view {
	t.Helper()
	v := view{state: got.Status.State, text: enginetest.TextOf(got.Artifacts...)}
	flag, hasVerdict := got.Metadata[task.MayHaveRunKey].(bool)
	if !hasVerdict {
		return v
	}
	v.verdict = map[bool]verdict{false: neverRan, true: mayHaveRun}[flag]
	said := got.Status.Message
	if len(said.Parts) != 2 || !strings.Contains(said.Parts[1].Text(), string(v.verdict)) || wire.Plain(said.Metadata[task.MayHaveRunKey]) != flag {
		t.Fatalf("the task's metadata says %q, and its status message is %+v", v.verdict, said)
	}
	return v
}

// withPuppet runs a test on an engine before a puppet, after any changes to its options.
func withPuppet(t *testing.T, test func(*testing.T, *rig, *puppet), changes ...func(*engine.Options)) {
	synctest.Test(t, func(t *testing.T) {
		agent := newPuppet(t)
		options := enginetest.Options(agent)
		for _, change := range changes {
			change(&options)
		}
		test(t, start(t, options), agent)
	})
}

// withAgent is [withPuppet] for an agent that acts by itself.
func withAgent(t *testing.T, agent adapter.Adapter, test func(*testing.T, *rig), changes ...func(*engine.Options)) {
	changes = append(changes, func(o *engine.Options) { o.Adapter = agent })
	withPuppet(t, func(t *testing.T, r *rig, _ *puppet) { test(t, r) }, changes...)
}

// pause returns a task of the conversation that waits for an answer, having remembered k as 1.
func (r *rig) pause(agent *puppet, contextID string) a2a.TaskID {
	first := messageIn(contextID, "hi")
	id := r.Start(first).ID
	j := agent.jobFor(first)
	j.remember("k", "1")
	j.finish(asking)
	return id
}
