package remote

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/meter"
)

func tryLater(status int, text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(status)
		fmt.Fprint(w, text)
	}
}

func expectFailure(t *testing.T, err error, kind string, notSent bool) {
	t.Helper()
	if failure, ok := errors.AsType[*adapter.Error](err); !ok || failure.Kind != kind || failure.NotSent != notSent {
		t.Errorf("got %#v, want the kind %s with NotSent %t", err, kind, notSent)
	}
}

func TestABusyAgentIsNotSentOnlyIfItCannotHaveTakenTheMessage(t *testing.T) {
	const fromSidecar = `{"error":{"code":-32000,"message":"try again"}}`
	for name, c := range map[string]struct {
		thread  Thread
		call    step
		notSent bool
	}{
		"429":                      {Thread{}, step{"SendMessage", tryLater(429, fromSidecar)}, true},
		"503 from a proxy":         {Thread{}, step{"SendMessage", tryLater(503, "no upstream")}, true},
		"503 from the agent":       {Thread{}, step{"SendMessage", tryLater(503, fromSidecar)}, false},
		"503 ahead of the message": {Thread{Paused: "t"}, step{"GetTask", tryLater(503, fromSidecar)}, true},
	} {
		t.Run(name, func(t *testing.T) {
			outcome, _, err := send(t.Context(), play(t, pollingCard, c.call), c.thread)
			expectFailure(t, err, adapter.Busy, c.notSent)
			if outcome.Thread != c.thread {
				t.Errorf("the thread became %+v", outcome.Thread)
			}
		})
	}
}

func TestARefusedPollSaysNothingOfTheMessage(t *testing.T) {
	limit := outageLimit
	outageLimit = 0
	t.Cleanup(func() { outageLimit = limit })
	busy := tryLater(http.StatusTooManyRequests, "")
	agent := play(t, pollingCard, step{"SendMessage", result(opening("WORKING", ""))}, step{"GetTask", busy}, step{"CancelTask", busy})
	_, _, err := send(t.Context(), agent, Thread{})
	expectFailure(t, err, adapter.Busy, false)
}

func TestAnAgentThatIsDownIsUnreachable(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	agent, err := New(Options{URL: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	_, _, err = send(t.Context(), agent, Thread{})
	expectFailure(t, err, adapter.Unreachable, true)
}

func TestATurnThatHasEndedIsNotSent(t *testing.T) {
	agent := play(t, pollingCard)
	if err := agent.Ready(t.Context()); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, _, err := send(ctx, agent, Thread{})
	expectFailure(t, err, "connection", true)
}

func TestALastEventNeedsNoBlankLine(t *testing.T) {
	expectText(t, play(t, streamingCard, step{"SendStreamingMessage", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", eventStream)
		fmt.Fprint(w, "data: {\"result\":\ndata: "+opening("COMPLETED", holding("whole"))+"}")
	}}), Thread{}, "whole")
}

func TestWhatATurnHoldsIsCharged(t *testing.T) {
	const kib = 1 << 10
	text := strings.Repeat("x", 100*kib)
	poll := step{"GetTask", result(task("WORKING", holding(text)))}
	chunks := slices.Concat([]string{opening("WORKING", "")}, slices.Repeat([]string{chunk("a", text, true)}, 10), []string{completed})
	objects := `{"message":{"parts":[{"data":[` + strings.Repeat("{},", 10*kib) + `{}]}]}}`
	for name, c := range map[string]struct {
		card        string
		steps       []step
		least, most int
	}{
		"polls, as one":     {pollingCard, []step{{"SendMessage", result(opening("WORKING", ""))}, poll, poll, {"GetTask", result(task("COMPLETED", holding(text)))}}, 200 * kib, 400 * kib},
		"chunks, summed":    {streamingCard, []step{{"SendStreamingMessage", stream(chunks...)}}, 1100 * kib, 1300 * kib},
		"many small values": {pollingCard, []step{{"SendMessage", result(objects)}}, 1000 * kib, 1300 * kib},
	} {
		charged := 0
		ctx := meter.With(t.Context(), func(_ context.Context, bytes int) error {
			charged += bytes
			return nil
		})
		if _, _, err := send(ctx, play(t, c.card, c.steps...), Thread{}); err != nil || charged < c.least || charged > c.most {
			t.Errorf("%s: %d bytes were charged, with the error %v", name, charged, err)
		}
	}
}
