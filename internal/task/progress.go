package task

import (
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

const (
	maxTextBytes = 16 << 20

	milestoneKey = "framework_event"
	payloadKey   = "framework_payload"
)

// emit shows watchers an adapter's progress. None of it is stored until the turn ends.
func (e *Engine) emit(t *live, turn *turn, event adapter.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if value, ok := event.(adapter.Remember); ok {
		turn.remember(value)
		return
	}
	if t.turn != turn {
		return // Late output cannot change a canceled task.
	}
	if !turn.heard {
		turn.heard = true
		telemetry.FirstEvent.Observe(time.Since(turn.arrived).Seconds())
	}

	switch event := event.(type) {
	case adapter.Milestone:
		e.milestone(t, event)
	case adapter.Delta:
		t.appendText(string(event))
	case adapter.Snapshot:
		added, grew := strings.CutPrefix(string(event), turn.text.String())
		if !grew {
			turn.text.Reset()
		}
		t.appendText(added)
	}
}

func (e *Engine) milestone(t *live, milestone adapter.Milestone) {
	t.turn.milestone = milestone.Name
	t.turn.span.AddEvent(milestone.Name)
	event := a2a.NewStatusUpdateEvent(&t.record.Task, a2a.TaskStateWorking, nil)
	event.Metadata = map[string]any{milestoneKey: milestone.Name}
	if e.NativeDetails && len(milestone.Payload) > 0 {
		event.Metadata[payloadKey] = milestone.Payload
	}
	t.publish(update{event: event}, len(milestone.Payload))
}

func (t *live) appendText(added string) {
	text := &t.turn.text
	switch {
	case added == "":
	case text.Len()+len(added) > maxTextBytes:
		t.turn.cancel(errAnswerLimit)
	default:
		t.publishChunk(a2a.ContentParts{a2a.NewTextPart(added)}, text.Len() > 0, false)
		text.WriteString(added)
	}
}
