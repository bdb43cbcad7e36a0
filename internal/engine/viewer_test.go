package engine_test

import (
	"sync"
	"testing/synctest"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine/enginetest"
)

// viewer reads a call's events in the background.
type viewer struct {
	mu   sync.Mutex
	seen seen
}

// seen is what a viewer has made of its events.
type seen struct {
	first *a2a.Task
	state a2a.TaskState
	text  string
	// jumps counts the events whose generation was not the next.
	generation int64
	jumps      int

	ended bool
	err   error
}

func follow(events call.Events) *viewer {
	v := &viewer{}
	go func() {
		for event, err := range events {
			v.change(func() { v.seen.add(event, err) })
		}
		v.change(func() { v.seen.ended = true })
	}()
	synctest.Wait()
	return v
}

func (v *viewer) change(do func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	do()
}

// now returns what the viewer has once nothing more happens.
func (v *viewer) now() (s seen) {
	synctest.Wait()
	v.change(func() { s = v.seen })
	return s
}

func (s *seen) add(event *call.Event, err error) {
	if err != nil {
		s.err = err
		return
	}
	if s.first != nil && event.Generation != s.generation+1 {
		s.jumps++
	}
	s.generation = event.Generation
	switch event := event.Value.(type) {
	case *a2a.Task:
		s.first, s.state, s.text = event, event.Status.State, enginetest.TextOf(event.Artifacts...)
	case *a2a.TaskStatusUpdateEvent:
		s.state = event.Status.State
	case *a2a.TaskArtifactUpdateEvent:
		if !event.Append {
			s.text = ""
		}
		s.text += enginetest.TextOf(event.Artifact)
	}
}
