package gateway

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/meter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

const (
	connected = "connected {}"
	ourStart  = `flow.start {"message_id":"ours"}`
	ourEnd    = `flow.end {"message_id":"ours"}`
)

// frames takes events as a name, a space and data.
func frames(events ...string) (stream string) {
	for _, event := range events {
		name, data, _ := strings.Cut(event, " ")
		stream += "event: " + name + "\ndata: " + data + "\n\n"
	}
	return stream
}

func relayed(ctx context.Context, stream string) (milestones []adapter.Milestone) {
	newSubscription(nil).relay(ctx, &http.Response{Body: io.NopCloser(strings.NewReader(stream))}, "ours", func(event adapter.Event) {
		milestone, _ := event.(adapter.Milestone)
		milestones = append(milestones, milestone)
	})
	return milestones
}

func TestAnotherTurnsEventsAreNeverShown(t *testing.T) {
	const step, quoting = `step {}`, `step {"message_id":null,"metadata":7,"earlier":{"message_id":"old"}}`
	for name, c := range map[string]struct{ stream, want []string }{
		"an earlier turn that still runs": {
			[]string{connected, ourStart, `step {"message_id":"old"}`, `message.responded {"metadata":{"message_id":"old"}}`, `flow.end {"message_id":"old"}`, step, ourEnd, step},
			[]string{ourStart, step, ourEnd},
		},
		"an earlier turn's broken JSON": {[]string{connected, ourStart, `step {"message_id":"old","text":"`}, []string{ourStart}},
		"an id that is only quoted":     {[]string{connected, ourStart, quoting}, []string{ourStart, quoting}},
		"a later turn":                  {[]string{connected, ourStart, `flow.start {"message_id":"new"}`, step}, []string{ourStart}},
		"offers that the agent refused": {[]string{ourStart, ourEnd, connected, ourStart, ourStart, step}, []string{ourStart, step}},
	} {
		var got []string
		for _, milestone := range relayed(t.Context(), frames(c.stream...)) {
			got = append(got, milestone.Name+" "+string(milestone.Payload))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// Whatever the agent streams, a caller gets at most one flow, which is ours, with payloads that can be encoded.
func FuzzEvents(f *testing.F) {
	f.Add("event: flow.start\ndata: {\"message_id\":\"old\"}\n\nevent: flow.end\ndata: {}\n\nevent: connected\ndata: {}\n\n" +
		": keepalive\n\nid: 9\nevent: flow.start\ndata: {\"message_id\":\"ours\"}\n\nevent: step\ndata: {\"a\":\"\ndata: \"}\n\nevent: flow.start\ndata: {}\n\n")
	f.Fuzz(func(t *testing.T, stream string) {
		for i, milestone := range relayed(t.Context(), stream) {
			_, err := wire.Marshal(milestone.Payload)
			if err != nil || !strings.Contains(stream, "ours") || (milestone.Name == "flow.start") != (i == 0) {
				t.Fatalf("event %d is %s with %q, which encodes with the error %v", i, milestone.Name, milestone.Payload, err)
			}
		}
	})
}

// listen relays events from a stream that then stays open.
func listen(ctx context.Context, t *testing.T, emit func(adapter.Event), events ...string) *subscription {
	rest, agent := io.Pipe()
	s := newSubscription(func() { agent.Close() })
	t.Cleanup(s.close)
	go func() {
		defer close(s.ended)
		stream := io.MultiReader(strings.NewReader(frames(events...)), rest)
		s.relay(ctx, &http.Response{Body: io.NopCloser(stream)}, "ours", emit)
	}()
	return s
}

func TestOnlyAMissingEndIsWaitedFor(t *testing.T) {
	for replayed, want := range map[bool]time.Duration{false: answerGrace, true: 0} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			listen(t.Context(), t, func(adapter.Event) {}, connected, ourStart, "message.responded {}").drain(answerGrace, replayed)
			if time.Since(began) != want {
				t.Errorf("the wait on the test's own clock was %v, want %v", time.Since(began), want)
			}
		})
	}
}

func TestWaitingForMemoryCostsNoEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		scarce := meter.With(t.Context(), func(context.Context, int) error {
			time.Sleep(time.Minute)
			return nil
		})
		emitted := make(chan adapter.Event, 2)
		s := listen(scarce, t, func(event adapter.Event) {
			time.Sleep(time.Minute)
			emitted <- event
		}, connected, ourStart, ourEnd)
		if !s.await(s.connected, connectLimit) {
			t.Error("the connect limit ran out")
		}
		if s.drain(answerGrace, false); len(emitted) != 2 {
			t.Errorf("the grace ran out after %d events", len(emitted))
		}
	})
}
