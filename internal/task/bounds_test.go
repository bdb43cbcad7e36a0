package task

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
)

func TestHistoryKeepsTheNewestMessagesThatFit(t *testing.T) {
	for _, c := range []struct{ messages, bytes, kept int }{
		{maxHistory + 10, 1, maxHistory},
		{10, maxHistoryBytes/4 - 1000, 4},
		{3, maxHistoryBytes + 1, 2},
	} {
		var history []*a2a.Message
		var newest *a2a.Message
		text := strings.Repeat("x", c.bytes)
		for range c.messages {
			newest = userMessage(text)
			history = withMessage(history, newest)
		}
		if len(history) != c.kept || history[len(history)-1] != newest {
			t.Errorf("%+v keeps %d", c, len(history))
		}
	}
}

func TestAnAnswerIsMeasuredAsItWouldBeStored(t *testing.T) {
	for unit, want := range map[string]bool{"xx": false, "é": false, "x\n": false, "x\xff": true, "x\x00": true} {
		text := strings.Repeat(unit, MaxTextBytes/2)
		for _, answer := range []adapter.Answer{{Text: text}, {Question: text}, {Native: []byte(text)}, {Parts: a2a.ContentParts{nil, a2a.NewTextPart(text)}}} {
			if got := IsTooLarge(answer); got != want {
				t.Errorf("for an answer full of %q, too large is %v", unit, got)
			}
		}
	}
}

func TestATaskKeepsItsNewestMilestonesWithShortNames(t *testing.T) {
	current := after(newTask(), Accepted{At: epoch, Message: userMessage("hi")}, Dispatched{At: epoch})
	for range maxMilestones + 10 {
		current = after(current, Milestone{At: epoch, Name: strings.Repeat("€", maxMilestoneName)})
	}
	newest := current.Milestones[len(current.Milestones)-1]
	if len(current.Milestones) != maxMilestones || newest.Generation != current.Generation {
		t.Errorf("the task keeps %d milestones, up to entry %d", len(current.Milestones), newest.Generation)
	}
	if want := strings.Repeat("€", maxMilestoneName/len("€")); newest.Name != want {
		t.Errorf("the name is %q", newest.Name)
	}
}

func TestWebhooksAreReplacedAndBounded(t *testing.T) {
	at := func(url string) Webhook { return Webhook{Config: a2a.PushConfig{URL: url}} }
	full := newTask()
	for n := range maxWebhooks {
		full = must(full.WithWebhook(at(fmt.Sprint(n)), fmt.Sprint("id", n)))
	}
	if _, err := full.WithWebhook(at("another"), "fresh"); !errors.Is(err, ErrTooManyWebhooks) {
		t.Errorf("one more gives %v", err)
	}
	replaced := must(full.WithWebhook(at("0"), "fresh"))
	if len(replaced.Webhooks) != maxWebhooks || replaced.Webhooks[maxWebhooks-1].Config.ID != "id0" || full.Webhooks[0].Config.ID != "id0" {
		t.Errorf("the same URL again gives %+v", replaced.Webhooks)
	}
}
