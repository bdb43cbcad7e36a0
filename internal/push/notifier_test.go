package push

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/edge/dialect"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine/enginetest"
	"github.com/a2a-sidecar/a2a-sidecar/internal/node"
	"github.com/a2a-sidecar/a2a-sidecar/internal/push/allow"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
	"github.com/a2a-sidecar/a2a-sidecar/internal/task"
)

const (
	receiverURL = "http://first.example/hook"
	neighborURL = "http://first.example/neighbor"
	farURL      = "http://second.example/hook"
)

// sidecar is an engine and its notifier.
type sidecar struct {
	enginetest.Client
	*receivers
	options engine.Options
	stop    func()
}

func withSidecar(t *testing.T, test func(*testing.T, *sidecar)) {
	synctest.Test(t, func(t *testing.T) {
		s := &sidecar{Client: enginetest.Client{T: t, Principal: "alice"}, receivers: newReceivers(), options: enginetest.Options(enginetest.Echo)}
		s.start()
		defer func() { s.stop() }()
		test(t, s)
	})
}

func (s *sidecar) start() {
	allowed, _ := allow.Parse([]string{"*.example"})
	sender := NewSender(allowed, dialect.Notification)
	sender.client.Transport = s.receivers
	e := engine.New(s.options)
	n := Start(Options{Telemetry: s.options.Telemetry, Feed: e.Feed(), Sender: sender, Budget: s.options.Budget})
	s.Service, s.Budget = e, s.options.Budget
	s.stop = func() {
		e.Shutdown(s.T.Context())
		n.Close()
		e.Close()
		if held := len(n.deliveries) + len(n.byReceiver) + enginetest.Read(s.options.Metrics.BytesInFlight); held != 0 || !n.kept.HasRoom("", maxKeptBytes) || !n.places.HasRoom("", maxOutboxes) {
			s.T.Error("the closed notifier still holds something")
		}
	}
}

func (s *sidecar) restart() {
	s.stop()
	s.start()
}

// watched sends a message, and then gives its task a webhook.
func watched(c enginetest.Client, text, url string) a2a.TaskID {
	id := c.Send(enginetest.Message(text)).ID
	setWebhook(c, id, url)
	return id
}

func setWebhook(c enginetest.Client, id a2a.TaskID, url string) {
	webhook := &task.Webhook{Config: a2a.PushConfig{ID: "hook", URL: url, Auth: &a2a.PushAuthInfo{Scheme: "Bearer"}}, Dialect: string(a2a.Version)}
	changeWebhooks(c, call.WebhookChange{Task: id, Set: webhook})
}

func changeWebhooks(c enginetest.Client, change call.WebhookChange) {
	if err := c.ChangeWebhooks(change); err != nil {
		c.T.Fatal(err)
	}
	synctest.Wait()
}

// expect checks the states that a URL has taken.
func (s *sidecar) expect(url string, want ...string) {
	s.T.Helper()
	var got []string
	taken, _ := s.at(url)
	for _, posted := range taken {
		got = append(got, task.StateName(posted.Status.State))
	}
	if !slices.Equal(got, want) {
		s.T.Fatalf("%s has taken %q, want %q", url, got, want)
	}
}

func TestStatesArriveInOrderThroughAnOutage(t *testing.T) {
	withSidecar(t, func(t *testing.T, s *sidecar) {
		s.answer(receiverURL, http.StatusServiceUnavailable)
		id := watched(s.Client, "ask", receiverURL)
		s.Send(enginetest.AnswerTo(id, "ask"))
		s.Send(enginetest.AnswerTo(id, "that one"))
		time.Sleep(10 * time.Second)
		s.answer(receiverURL, http.StatusOK)
		time.Sleep(longestPause)
		s.expect(receiverURL, "input_required", "working", "input_required", "working", "completed")
	})
}

func TestAStateIsDeliveredAcrossARestartUntilItHasArrived(t *testing.T) {
	withSidecar(t, func(t *testing.T, s *sidecar) {
		s.answer(receiverURL, silence)
		watched(s.Client, "hi", receiverURL)
		s.answer(receiverURL, http.StatusOK)
		for range 2 {
			s.restart()
			time.Sleep(longestPause)
			s.expect(receiverURL, "completed")
		}
	})
}

func TestWhatFormatOneLeftUndeliveredIsDelivered(t *testing.T) {
	withSidecar(t, func(t *testing.T, s *sidecar) {
		id := node.NewID(s.options.Node)
		body := fmt.Appendf(nil, `{"task":{"id":%q,"status":{"state":"TASK_STATE_COMPLETED","timestamp":"2000-01-01T00:00:00Z"}},
			"hooks":[{"config":{"id":"hook","url":%q},"version":"1.0"}],"undelivered":true}`, id, receiverURL)
		old := &store.Task{ID: a2a.TaskID(id), State: a2a.TaskStateCompleted, Updated: time.Now(), Version: 1, Busy: true, Body: body}
		if err := s.options.Store.Commit(t.Context(), store.Change{Task: old}); err != nil {
			t.Fatal(err)
		}
		s.restart()
		s.expect(receiverURL, "completed")
	})
}

func TestANotificationIsGivenUp(t *testing.T) {
	for status, want := range map[int]int{http.StatusNotFound: 1, http.StatusTooManyRequests: maxAttempts, http.StatusBadGateway: maxAttempts} {
		withSidecar(t, func(t *testing.T, s *sidecar) {
			s.answer(receiverURL, status)
			watched(s.Client, "hi", receiverURL)
			time.Sleep(maxAttempts * longestPause)
			s.restart()
			if _, attempts := s.at(receiverURL); attempts != want {
				t.Errorf("HTTP %d is tried %d times, want %d", status, attempts, want)
			}
		})
	}
}

func TestATroubledReceiverDelaysNoOther(t *testing.T) {
	const backlog = maxOutboxes + 10
	for _, trouble := range []int{silence, http.StatusServiceUnavailable} {
		withSidecar(t, func(t *testing.T, s *sidecar) {
			s.answer(receiverURL, trouble)
			for range backlog {
				watched(s.Client, "hi", receiverURL)
			}
			time.Sleep(3 * resumeInterval)
			watched(s.As("bob"), "hi", neighborURL)
			s.expect(neighborURL, "completed")
			watched(s.Client, "hi", farURL)
			s.expect(farURL, "completed")

			s.answer(receiverURL, http.StatusOK)
			time.Sleep(longestPause)
			s.expect(receiverURL, slices.Repeat([]string{"completed"}, backlog)...)
		})
	}
}

func TestALargeTaskIsReadAnewAndNeverGoesBack(t *testing.T) {
	withSidecar(t, func(t *testing.T, s *sidecar) {
		s.answer(receiverURL, http.StatusServiceUnavailable)
		id, large := watched(s.Client, "ask", receiverURL), strings.Repeat("x", 1<<20)
		s.Send(enginetest.AnswerTo(id, large))
		synctest.Wait()
		if held := enginetest.Read(s.options.Metrics.BytesInFlight); held != 0 {
			t.Errorf("%d bytes wait for the receiver", held)
		}
		s.answer(receiverURL, http.StatusOK)
		time.Sleep(longestPause)
		s.expect(receiverURL, "input_required", "completed")
		if taken, _ := s.at(receiverURL); enginetest.TextOf(taken[1].Artifacts...) != large {
			t.Error("the answer is not whole")
		}
	})
}

func TestADeletedWebhookIsTriedNoMore(t *testing.T) {
	withSidecar(t, func(t *testing.T, s *sidecar) {
		s.answer(receiverURL, http.StatusServiceUnavailable)
		changeWebhooks(s.Client, call.WebhookChange{Task: watched(s.Client, "hi", receiverURL), Delete: "hook"})
		time.Sleep(longestPause)
		s.restart()
		if _, attempts := s.at(receiverURL); attempts != 1 {
			t.Errorf("the receiver was tried %d times", attempts)
		}
	})
}

func TestAReplacedWebhookDoesNotWaitForItsOldReceiver(t *testing.T) {
	withSidecar(t, func(t *testing.T, s *sidecar) {
		s.answer(receiverURL, http.StatusServiceUnavailable)
		setWebhook(s.Client, watched(s.Client, "hi", receiverURL), farURL)
		s.expect(farURL, "completed")
		time.Sleep(longestPause)
		if _, attempts := s.at(receiverURL); attempts != 1 {
			t.Errorf("the old receiver was tried %d times", attempts)
		}
	})
}
