package task

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

const maxWebhooks = 10

// ErrTooManyWebhooks refuses one more webhook.
var ErrTooManyWebhooks = fmt.Errorf("a task can have at most %d push configurations", maxWebhooks)

// Webhook is where a task's states are pushed. Changing a task's webhooks is no entry,
// because no stream shows it.
type Webhook struct {
	Config a2a.PushConfig `json:"config"`
	// Dialect is how the receiver reads a task. Only package push looks at it.
	Dialect string `json:"version"`
	// Owed is true until the receiver has been tried with this paused or final state.
	Owed bool `json:"owed,omitempty"`
}

// WithWebhook replaces the webhook that has the same id or, without an id, the same URL.
// The new one is the last, and gets freshID if it has no other.
func (t Task) WithWebhook(webhook Webhook, freshID string) (Task, error) {
	config := &webhook.Config
	if same := slices.IndexFunc(t.Webhooks, func(w Webhook) bool { return w.Config.URL == config.URL }); same >= 0 {
		freshID = t.Webhooks[same].Config.ID
	}
	config.TaskID, config.ID = t.ID(), cmp.Or(config.ID, freshID)
	next := t.WithoutWebhook(config.ID)
	if len(next.Webhooks) >= maxWebhooks {
		return t, ErrTooManyWebhooks
	}
	// A caller who registers just after a quick turn would otherwise wait for ever.
	webhook.Owed = t.Paused() || t.Finished()
	next.Webhooks = append(next.Webhooks, webhook)
	next.Undelivered = webhook.Owed
	return next, nil
}

// WithoutWebhook removes the webhook with the id, if there is one.
func (t Task) WithoutWebhook(id string) Task {
	t.Webhooks = slices.DeleteFunc(slices.Clone(t.Webhooks), func(w Webhook) bool { return w.Config.ID == id })
	t.Undelivered = slices.ContainsFunc(t.Webhooks, func(w Webhook) bool { return w.Owed })
	return t
}

// Delivered returns the task with nothing owed to any webhook.
func (t Task) Delivered() Task {
	t.owe(false)
	return t
}

func (t *Task) owe(owed bool) {
	t.Webhooks = slices.Clone(t.Webhooks)
	for i := range t.Webhooks {
		t.Webhooks[i].Owed = owed
	}
	t.Undelivered = owed && len(t.Webhooks) > 0
}
