package gateway

import (
	"bytes"
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/adapter/native"
	"github.com/a2a-sidecar/a2a-sidecar/internal/tap"
	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

const (
	// connectLimit is how long a turn waits for a stream that neither connects nor ends.
	connectLimit = 3 * time.Second
	// The POST can return before its last events arrive. A failed turn sends no last
	// event, so waiting for one would only delay the failure.
	answerGrace  = 400 * time.Millisecond
	failureGrace = 50 * time.Millisecond
)

// subscription relays one turn's events. A nil subscription does nothing.
//
// It sends no cursor: the agent bounds its own replay, whereas a remembered cursor
// would silence the stream after the agent's database is reset.
type subscription struct {
	cancel    context.CancelFunc
	connected chan struct{}
	responded chan struct{}
	ended     chan struct{}
	last      chan struct{}
}

// subscribe returns nil unless the agent confirmed the subscription. Without that,
// the POST that produces events may be one that always fails.
func (a *Adapter) subscribe(ctx context.Context, known *catalog, target adapter.Target, turn *adapter.Turn, emit func(adapter.Event)) *subscription {
	if len(known.Backends) > 0 || target.Agent == "" || known.silent.Load() {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	s := &subscription{cancel: cancel, connected: make(chan struct{}), responded: make(chan struct{}), ended: make(chan struct{})}
	s.last = s.ended
	go func() {
		defer close(s.ended)
		path := "/gateway/events/" + url.PathEscape(conversationKey(target, turn.Session))
		response, err := a.client.Do(ctx, native.Request{Method: http.MethodGet, Path: path, Header: turn.Header, Repeatable: true, Last: true})
		if err != nil {
			a.log.Debug("no events for this turn", "error", err)
			return
		}
		defer response.Body.Close()
		if empty := s.relay(ctx, response, turn.ID, emit); empty && known.memoryStore && ctx.Err() == nil {
			known.silent.Store(true)
		}
	}()

	select {
	case <-s.connected:
		return s
	case <-s.ended:
	case <-time.After(connectLimit):
	}
	s.close()
	return nil
}

// relay emits the events from our flow.start to the end of that flow. Earlier turns are
// replayed both before and after "connected", and most events carry no message id.
func (s *subscription) relay(ctx context.Context, response *http.Response, messageID string, emit func(adapter.Event)) (empty bool) {
	connect := sync.OnceFunc(func() { close(s.connected) })
	respond := sync.OnceFunc(func() { close(s.responded) })
	empty, ours := true, false
	for event, err := range native.Events(ctx, response) {
		if err != nil {
			break
		}
		empty = false
		switch {
		case event.Type == "connected":
			connect()
			continue
		case event.Type == "flow.start" && ours:
			return false
		case event.Type == "flow.start":
			ours = strings.Contains(string(event.Data), messageID)
		}
		if !ours || event.Type == "" {
			continue
		}

		tap.From(ctx).Received(event.Type, string(event.Data))
		milestone := adapter.Milestone{Name: event.Type, Payload: bytes.Clone(event.Data)}
		if !wire.Valid(milestone.Payload) {
			milestone.Payload = nil // The agent splits its JSON at U+2028 and the like.
		}
		emit(milestone)
		switch event.Type {
		case "message.responded":
			respond()
		case "flow.end":
			return false
		}
	}
	return empty
}

// expectNoEnd is for replayed answers, whose last event is message.responded.
func (s *subscription) expectNoEnd() {
	if s != nil {
		s.last = s.responded
	}
}

// await gives the turn's last events a moment to arrive.
func (s *subscription) await(grace time.Duration) {
	if s == nil {
		return
	}
	select {
	case <-s.last:
	case <-s.ended:
	case <-time.After(grace):
	}
}

// close hangs up. A lingering subscriber would take half of the next turn's events.
func (s *subscription) close() {
	s.cancel()
	<-s.ended
}

var keyCleaner = strings.NewReplacer("/", "_", " ", "_")

// conversationKey is the agent's name for a session. Any other key gets a healthy, silent stream.
func conversationKey(target adapter.Target, session string) string {
	return keyCleaner.Replace(target.Tenant + ":" + strings.TrimSpace(target.Agent) + ":" + session)
}
