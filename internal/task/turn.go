package task

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/uuid"
	"go.opentelemetry.io/otel/trace"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

const retryInterval = 500 * time.Millisecond

// failure is a reason that callers may read. The agent's own words never become one.
type failure string

func (f failure) Error() string { return string(f) }

const (
	errFailed      failure = "Agent processing failed"
	errTimedOut    failure = "Processing timed out"
	errShutdown    failure = "Processing was interrupted by a shutdown"
	errRestart     failure = "Processing was interrupted by a restart"
	errUnanswered  failure = "No answer came in time"
	errAnswerLimit failure = "The agent's answer was too large"
)

// turn is one message's way through the agent. It belongs to its task, not to a connection.
type turn struct {
	adapter.Turn
	owner     string
	asksHuman bool
	// before is the task as the message found it, and size that of the two together.
	before *record
	size   int
	// start closes when no earlier turn of the conversation is left.
	start  chan struct{}
	cancel context.CancelCauseFunc
	span   trace.Span

	arrived  time.Time
	queued   time.Duration
	inAgent  time.Duration
	launched bool // The adapter's Run was called.

	// The task's lock guards the rest, which is what the adapter has emitted.
	text       strings.Builder
	milestone  string
	heard      bool
	remembered map[string]json.RawMessage
}

func newTurn(before *record, s *submission, message *a2a.Message) *turn {
	caller := s.caller
	return &turn{
		Turn: adapter.Turn{
			ID: uuid.NewString(), Session: before.session(), Target: before.Target, Message: message,
			Resumes: before.paused(), Pinned: caller.Pinned, Header: caller.Header,
		},
		owner: caller.Owner, asksHuman: slices.Contains(caller.Extensions, HumanInTheLoop),
		before: before, size: before.size + s.size, start: make(chan struct{}), arrived: time.Now(), remembered: before.Memory,
	}
}

// launch runs an accepted turn. It takes the caller's trace along, and nothing else of the call.
func (e *Engine) launch(request context.Context, t *live, turn *turn) {
	ctx := trace.ContextWithSpanContext(e.turnsAllowed, trace.SpanContextFromContext(request))
	ctx, turn.span = telemetry.Tracer.Start(ctx, "a2a.turn", trace.WithTimestamp(turn.arrived))
	ctx, turn.cancel = context.WithCancelCause(ctx)
	t.turn = turn
	e.acquire(t.id)
	e.turns.Go(func() {
		defer e.release(t)
		defer turn.cancel(nil)
		answer, err := e.perform(ctx, t, turn)
		e.conclude(t, turn, answer, err)
	})
}

func (e *Engine) perform(ctx context.Context, t *live, turn *turn) (answer adapter.Answer, err error) {
	waitBegan := time.Now()
	select {
	case <-turn.start:
	case <-ctx.Done():
	}
	turn.queued = time.Since(waitBegan)

	ctx, cancel := context.WithTimeoutCause(ctx, e.Timeout, errTimedOut)
	defer cancel()
	if err := persist(ctx, func() error { return e.markWorking(ctx, t, turn) }); err != nil {
		return answer, cmp.Or(context.Cause(ctx), err)
	}

	began := time.Now()
	defer func() {
		turn.inAgent = time.Since(began)
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the adapter panicked: %v\n%s", cause, debug.Stack())
		}
	}()
	answer, err = e.Adapter.Run(ctx, &turn.Turn, func(event adapter.Event) { e.emit(t, turn, event) })
	if cause := context.Cause(ctx); cause != nil && err != nil || errors.Is(cause, errAnswerLimit) {
		err = errors.Join(cause, err)
	}
	return answer, err
}

// markWorking is the last step before the agent. A task that is still stored as
// submitted has therefore provably never reached it.
func (e *Engine) markWorking(ctx context.Context, t *live, turn *turn) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	// A shutdown reaches the turns one by one, and the end of one lets the next begin.
	if cause := cmp.Or(context.Cause(e.turnsAllowed), ctx.Err()); cause != nil {
		return cause
	}
	if err := e.recall(turn); err != nil {
		return err
	}
	if t.record.state() == a2a.TaskStateSubmitted {
		if err := e.transition(t, t.record.moved(a2a.TaskStateWorking, "")); err != nil {
			return err
		}
	}
	turn.launched = true
	return nil
}

// conclude stores the outcome, however long the store is away, and then announces it.
func (e *Engine) conclude(t *live, turn *turn, answer adapter.Answer, cause error) {
	var outcome *record
	err := persist(e.turnsAllowed, func() error {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.turn == turn {
			if err := e.storeOutcome(t, turn, answer, cause); err != nil {
				return err
			}
		} else if notes := memoryNotes(turn); len(notes) > 0 {
			// Canceled. A session that the agent opened meanwhile is still worth knowing.
			_ = e.write(store.Change{Notes: notes})
		}
		outcome = t.record
		return nil
	})
	if err != nil {
		// The store has the task as running, so recovery will fail it.
		t.mu.Lock()
		t.turn, outcome, cause = nil, t.record, errors.Join(cause, err)
		t.mu.Unlock()
	}
	e.lanes.leave(turn)
	turn.report(outcome, cause)
}

func (e *Engine) storeOutcome(t *live, turn *turn, answer adapter.Answer, cause error) error {
	var next *record
	reason, _ := errors.AsType[failure](cause)
	native, _ := errors.AsType[*adapter.Error](cause)
	if native != nil && native.Kind == adapter.TooLarge {
		reason = errAnswerLimit
	}
	switch reachedAgent := turn.launched && (native == nil || !native.NotSent); {
	case cause == nil:
		next = e.answered(t.record, turn, answer)
	case !reachedAgent && turn.before.paused():
		next = t.record.undone(turn.before)
	default:
		next = t.record.ended(a2a.TaskStateFailed, string(cmp.Or(reason, errFailed)), reachedAgent)
	}

	err := e.commit(t, next, store.Change{Notes: memoryNotes(turn)})
	if errors.Is(err, store.ErrConflict) {
		// Either an earlier attempt did commit, or the task was changed elsewhere.
		if err = e.load(t); err == nil && t.record.running() {
			return errStoreAway
		}
	} else if err == nil {
		e.lanes.leave(turn) // Before anyone hears, so that their next message finds the lane free.
		t.announce(turn.text.String())
	}
	if err == nil {
		t.turn = nil
		e.notify(t, t.record.Hooks)
	}
	return err
}

// answered is the record of a task whose agent has answered.
func (e *Engine) answered(before *record, turn *turn, answer adapter.Answer) *record {
	text := cmp.Or(answer.Text, turn.text.String())
	state, question := a2a.TaskStateCompleted, ""
	pauses := slices.Contains(store.PausedStates, answer.State)
	switch {
	case !e.TaskMode:
		text = cmp.Or(answer.Question, text)
		turn.notePause(pauses)
	case pauses:
		state, question = answer.State, cmp.Or(answer.Question, text, "The agent is waiting for your answer")
	case answer.State == a2a.TaskStateRejected:
		state = answer.State
	}

	var parts a2a.ContentParts
	if text != "" || len(answer.Parts) == 0 {
		parts = append(parts, a2a.NewTextPart(text))
	}
	parts = append(parts, answer.Parts...)
	hasNative := e.NativeDetails && len(answer.Native) > 0
	if hasNative {
		parts = append(parts, a2a.NewDataPart(answer.Native))
	}

	next := before.ended(state, question, true)
	if state == a2a.TaskStateCompleted || text != "" || len(answer.Parts) > 0 || hasNative {
		next.Task.Artifacts = []*a2a.Artifact{response(parts)}
	}
	next.Direct = answer.Direct && state == a2a.TaskStateCompleted && !turn.Resumes
	if next.paused() {
		next.Memory = turn.remembered
	}
	if state == a2a.TaskStateInputRequired && turn.asksHuman {
		askHuman(next.Task.Status.Message)
	}
	return next
}

// persist repeats an attempt while the store is away and the context lasts.
func persist(ctx context.Context, attempt func() error) error {
	for {
		err := attempt()
		if !errors.Is(err, errStoreAway) {
			return err
		}
		select {
		case <-time.After(retryInterval):
		case <-ctx.Done():
			return err
		}
	}
}
