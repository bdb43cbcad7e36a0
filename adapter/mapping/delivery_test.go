package mapping_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/meter"
)

var hello = a2a.ContentParts{a2a.NewTextPart("hello")}

func TestABusyAgentIsNotSentOnlyIfNoCallDeliveredTheMessage(t *testing.T) {
	const answer = "\nrules: [{text: '${ .text }'}]"
	const session = "session: {rules: {remember: {id: '${ .id }'}}}\nrequest: {}" + answer
	busy := reply(http.StatusTooManyRequests, "text/plain", "later")
	for _, c := range []struct {
		source  string
		replies []http.HandlerFunc
		want    string
	}{
		{"request: {}" + answer, []http.HandlerFunc{busy}, "failed: busy, not sent"},
		{session, []http.HandlerFunc{busy}, "failed: busy, not sent"},
		{session, []http.HandlerFunc{whole(`{"id":1}`), busy}, "failed: busy, not sent"},
		{"request: [{}, {}]" + answer, []http.HandlerFunc{whole(`{}`), busy}, "failed: busy"},
		{"request: {}\nrules: {status: 429, reject: '${ . }', end: true}", []http.HandlerFunc{busy}, "rejected: later"},
		{"request: {}\nrules: {status: 429, fail: true}", []http.HandlerFunc{busy}, "failed: agent, not sent"},
	} {
		answer, err := converse(t, c.source).run(t.Context(), hello, c.replies...)
		got := summary(answer, err)
		if failure, ok := errors.AsType[*adapter.Error](err); ok && failure.NotSent {
			got += ", not sent"
		}
		same(t, got, c.want)
	}
}

func TestWhatATurnHoldsIsCharged(t *testing.T) {
	const kib = 1 << 10
	chunks := slices.Repeat([]string{fmt.Sprintf(`{"text":%q}`, strings.Repeat("x", 10*kib))}, 100)
	for name, c := range map[string]struct {
		rule        string
		reply       http.HandlerFunc
		least, most int
	}{
		"streamed text, which emit charges": {"delta: '${ .text }'", sse(chunks...), 10 * kib, 20 * kib},
		"parts":                             {"data: '${ . }'", sse(chunks...), 1000 * kib, 1100 * kib},
		"$run":                              {"set: {all: '${ $run.all + [.text] }'}, text: ok", sse(chunks...), 850 * kib, 1100 * kib},
		"many small values":                 {"text: ok", whole("[" + strings.Repeat("{},", 10*kib) + "{}]"), 1000 * kib, 1300 * kib},
	} {
		charged := 0
		ctx := meter.With(t.Context(), func(_ context.Context, bytes int) error {
			charged += bytes
			return nil
		})
		_, err := converse(t, "request: {}\nrules: {"+c.rule+"}").run(ctx, hello, c.reply)
		if err != nil || charged < c.least || charged > c.most {
			t.Errorf("%s: %d bytes were charged, with the error %v", name, charged, err)
		}
	}
}

func TestValuesThatNoBudgetCouldHoldAreTooLarge(t *testing.T) {
	c := converse(t, "request: {}\nrules: {text: ok}")
	same(t, c.say("hello", whole("["+strings.Repeat("{},", 1<<20)+"{}]")), "failed: too_large")
}
