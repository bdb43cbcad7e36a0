// Package e2e drives the built sidecar as its users do. It needs only Go.
package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/go-cmp/cmp"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	submitted     = a2a.TaskStateSubmitted
	working       = a2a.TaskStateWorking
	inputRequired = a2a.TaskStateInputRequired
	authRequired  = a2a.TaskStateAuthRequired
	completed     = a2a.TaskStateCompleted
	failed        = a2a.TaskStateFailed
	canceled      = a2a.TaskStateCanceled

	unknownTask a2a.TaskID = "0badc0de-0000-4000-8000-000000000000"
)

var (
	current = harness.Header{"A2A-Version": "1.0"}
	// twoCallers are the principals "a" and "b", whose keys are "key-a" and "key-b".
	twoCallers = harness.Env{"A2A_AUTH_MODE": "api_key", "A2A_AUTH_API_KEYS": "a=key-a,b=key-b"}
)

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func lacks(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if strings.Contains(text, word) {
			t.Errorf("%.2000q mentions %q", text, word)
		}
	}
}

func requireOverloaded(t *testing.T, err error, setting string) {
	t.Helper()
	requireRetryable(t, err, http.StatusTooManyRequests, "1", setting)
}

func requireUnavailable(t *testing.T, err error, retryAfter, cause string) {
	t.Helper()
	requireRetryable(t, err, http.StatusServiceUnavailable, retryAfter, cause)
}

func requireRetryable(t *testing.T, err error, status int, retryAfter, cause string) {
	t.Helper()
	harness.ExpectError(t, err, -32000, cause)
	refusal, _ := errors.AsType[*harness.Error](err)
	same(t, "the status", refusal.Status, status)
	same(t, "Retry-After", refusal.Header.Get("Retry-After"), retryAfter)
}

// rpc posts a JSON-RPC request whose params are written as JSON.
func rpc(s *harness.Sidecar, header harness.Header, method, params string) harness.Response {
	s.T.Helper()
	return harness.Fetch(s.T, "POST", s.URL+"/a2a", header, fmt.Sprintf(`{"jsonrpc":"2.0","id":"1","method":%q,"params":%s}`, method, params))
}

// at returns the value at a dotted path in JSON text, as JSON unless it is a string, or "" if it is absent.
func at(text, path string) string {
	value := json.RawMessage(text)
	for step := range strings.SplitSeq(path, ".") {
		var (
			object map[string]json.RawMessage
			array  []json.RawMessage
		)
		if index, err := strconv.Atoi(step); err == nil && json.Unmarshal(value, &array) == nil && index < len(array) {
			value = array[index]
		} else {
			_ = json.Unmarshal(value, &object)
			value = object[step]
		}
	}
	var plain string
	if json.Unmarshal(value, &plain) == nil && string(value) != "null" {
		return plain
	}
	return string(value)
}

// frames returns the data of each server-sent event.
func frames(body string) (data []string) {
	for line := range strings.Lines(body) {
		if frame, ok := strings.CutPrefix(strings.TrimSpace(line), "data: "); ok {
			data = append(data, frame)
		}
	}
	return data
}

// turnsEnded waits until so many turns have ended, whatever their outcome.
func turnsEnded(s *harness.Sidecar, count int) {
	s.T.Helper()
	harness.Eventually(s.T, fmt.Sprint(count, " turns have ended"), func() bool { return s.Metric("a2a_turns_total") >= float64(count) })
}
