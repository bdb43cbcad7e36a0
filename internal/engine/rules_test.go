package engine_test

import (
	"slices"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/internal/task"
)

// compare moves each task of the model on to what the engine shows, if the rules allow that.
func (m *model) compare() {
	for _, t := range m.tasks {
		m.noteJob(t)
		got, allowed := viewOf(m.T, m.client(t).Get(t.id)), m.allowedFor(t)
		if !slices.Contains(allowed, got) {
			m.Fatalf("a task that was %+v is %+v, want one of %+v", t.view, got, allowed)
		}
		m.move(t, got)
		m.compareJob(t)
		m.compareStreams(t)
	}
	m.compareQueues()
}

func (m *model) move(t *modelTask, to view) {
	t.view, t.maybeCanceled = to, false
	if !task.IsRunning(to.state) {
		t.turn = nil
		m.open = slices.DeleteFunc(m.open, func(other *modelTask) bool { return other == t })
	}
}

func (m *model) noteJob(t *modelTask) {
	if t.last == nil || t.job != nil {
		return
	}
	t.job = m.agent.jobFor(t.last)
	if t.job != nil && (t.turn == nil || t.turn.declined) {
		m.Fatalf("a message ran after it was declined or had ended, in a task that is %+v", t.view)
	}
}

func (m *model) allowedFor(t *modelTask) []view {
	allowed := []view{t.view}
	if t.turn != nil {
		allowed = m.allowedForTurn(t)
	}
	if t.maybeCanceled {
		allowed = append(allowed, view{state: canceled})
	}
	return allowed
}

func (m *model) allowedForTurn(t *modelTask) []view {
	turn, job := t.turn, t.job
	cutShort, unsent := view{state: failed, verdict: mayHaveRun}, view{state: failed, verdict: neverRan}
	if task.IsPaused(turn.before.state) {
		unsent.state, unsent.text = turn.before.state, turn.before.text
	}
	isOld := time.Since(turn.accepted) >= timeout

	switch {
	case turn.leftDispatched:
		return []view{cutShort}
	case turn.declined:
		return []view{turn.before, unsent}
	case job == nil && turn.interrupted:
		return []view{unsent}
	case job == nil && m.agent.hasRefused(t.last):
		return []view{{state: working}, unsent}
	case job == nil && isOld:
		return []view{{state: submitted}, unsent}
	case job == nil:
		return []view{{state: submitted}}
	case job.answer != "" && job.answer != failed:
		return []view{{state: job.answer, text: t.text}}
	case job.answer == failed || turn.interrupted || isOld && job.timedOut() || time.Since(job.began) >= timeout:
		return []view{cutShort}
	default:
		return []view{{state: working, text: t.text}}
	}
}

func (m *model) compareJob(t *modelTask) {
	if t.job != nil && (t.job.ctx.Err() == nil) != (t.state == working) {
		m.Fatalf("the task is %s, and its call to the agent has the error %v", t.state, t.job.ctx.Err())
	}
}

func (m *model) compareStreams(t *modelTask) {
	t.streams = slices.DeleteFunc(t.streams, func(s *stream) bool {
		got := s.now()
		shouldEnd := t.state.Terminal() || s.isSender && t.turn == nil
		// A stream cannot take text back, and is not sent the old text again when an answer is withdrawn.
		hasText := got.text == t.text || t.text == "" || t.verdict == neverRan
		if got.state != t.state || !hasText || got.ended != shouldEnd || got.err != nil || got.jumps > 0 && !s.mayJump {
			m.Fatalf("the task is %+v, and a stream has %+v", t.view, got)
		}
		return got.ended
	})
}

// compareQueues checks that a turn waits if, and only if, something holds it back.
func (m *model) compareQueues() {
	jobs := m.agent.working()
	places := len(jobs)
	// A turn between offers may keep its place.
	isHeld := slices.ContainsFunc(m.open, func(t *modelTask) bool { return t.state == working && t.job == nil })
	limit := m.options.AgentConcurrency
	if limit > 0 && places > limit {
		m.Fatalf("%d turns are with the agent, whose limit is %d", places, limit)
	}
	for at, t := range m.open {
		isBehind := slices.ContainsFunc(m.open[:at], func(earlier *modelTask) bool { return earlier.context == t.context })
		agentHasOne := slices.ContainsFunc(jobs, func(j *job) bool { return j.Message.ContextID == t.context })
		switch {
		case t.state == working && isBehind:
			m.Fatal("a turn has overtaken an earlier one of its conversation")
		case t.state == submitted && !isBehind && !agentHasOne && (limit == 0 || places < limit && !isHeld):
			m.Fatal("a turn waits for nothing")
		}
	}
}
