//go:build servers

package balancers

import (
	"fmt"
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"golang.org/x/sync/errgroup"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
	"github.com/a2a-sidecar/a2a-sidecar/test/replicas"
)

// conversation is a stock client's: it sends no hint. Each of its texts ends with its name.
type conversation struct {
	harness.Client
	number    int
	contextID string
	paused    *a2a.Task
}

func (c *conversation) message(text string, options ...func(*a2a.Message)) *a2a.Message {
	return harness.Message(fmt.Sprint(text, " #", c.number), append(options, harness.In(c.contextID))...)
}

// open leaves a paused task behind. Half of the conversations choose their own id.
func (c *conversation) open() (err error) {
	if c.number%2 == 0 {
		c.contextID = fmt.Sprint("chat-", c.number)
	}
	if c.paused, err = c.TrySend(c.message("ask"), nil); err == nil {
		c.contextID = c.paused.ContextID
	}
	return expect(a2a.TaskStateInputRequired)(c.paused, err)
}

// finish takes one more turn, in one of five ways, and then settles the paused task.
func (c *conversation) finish() error {
	completes, cancels := expect(a2a.TaskStateCompleted), expect(a2a.TaskStateCanceled)
	async := &a2a.SendMessageConfig{ReturnImmediately: true}
	var (
		task *a2a.Task
		err  error
	)
	switch c.number % 5 {
	case 0:
		message := c.message("twice")
		if err = completes(c.TrySend(message, nil)); err == nil {
			err = completes(c.TrySend(message, nil))
		}
	case 1:
		err = completes(last(c.Events("SendStreamingMessage", a2a.SendMessageRequest{Message: c.message("stream")}), nil))
	case 2:
		for task, err = c.TrySend(c.message("sleep 0.03"), async); err == nil && !task.Status.State.Terminal(); time.Sleep(10 * time.Millisecond) {
			task, err = c.TryGet(task.ID)
		}
		err = completes(task, err)
	case 3:
		if task, err = c.TrySend(c.message("hold forever"), async); err == nil {
			err = cancels(c.TryCancel(task.ID))
		}
		if err == nil {
			return cancels(c.TryCancel(c.paused.ID))
		}
	case 4:
		return completes(last(c.Events("SubscribeToTask", a2a.SubscribeToTaskRequest{ID: c.paused.ID}), c.resume))
	}
	if err != nil {
		return err
	}
	return c.resume()
}

func (c *conversation) resume() error {
	return expect(a2a.TaskStateCompleted)(c.TrySend(c.message("resume", harness.To(c.paused)), nil))
}

// last returns a stream's task with its last status. Once the stream is open, it calls opened.
func last(events iter.Seq2[a2a.Event, error], opened func() error) (task *a2a.Task, _ error) {
	for event, err := range events {
		switch event := event.(type) {
		case *a2a.Task:
			if task = event; opened != nil {
				err = opened()
			}
		case *a2a.TaskStatusUpdateEvent:
			task.Status = event.Status
		}
		if err != nil {
			return nil, err
		}
	}
	return task, nil
}

func expect(state a2a.TaskState) func(*a2a.Task, error) error {
	return func(task *a2a.Task, err error) error {
		if err == nil && (task == nil || task.Status.State != state) {
			return fmt.Errorf("got the task %+v, want it %s", task, state)
		}
		return err
	}
}

func TestAThousandConversationsWhileAReplicaJoins(t *testing.T) {
	const total, wave = 1000, 200
	t.Parallel()
	c := replicas.New(t, 4, nil)
	for slot := range 3 {
		c.Fill(slot)
	}
	url, _ := startNginx(t, c)

	// Each wave opens new conversations and finishes those of the wave before.
	conversations := make([]*conversation, total)
	for first := 0; first <= total; first += wave {
		done := make(chan error, 1)
		go func() {
			var callers errgroup.Group
			callers.SetLimit(16)
			for n := first; n < first+wave; n++ {
				if n < total {
					conversations[n] = &conversation{Client: harness.Client{T: t, URL: url, Header: replicas.Alice}, number: n}
					callers.Go(conversations[n].open)
				}
				if n >= wave {
					callers.Go(conversations[n-wave].finish)
				}
			}
			done <- callers.Wait()
		}()
		if first == 2*wave {
			c.Fill(3)
		}
		if err := <-done; err != nil {
			t.Fatal(err)
		}
	}

	agentOf, runs := map[string]*replicas.Replica{}, map[string]int{}
	for replica, calls := range c.Calls() {
		replica.Agent.Release("forever")
		for _, call := range calls {
			_, name, _ := strings.Cut(call.Text(), "#")
			if earlier := agentOf[name]; earlier != nil && earlier != replica {
				t.Errorf("conversation %s was split between agents", name)
			}
			if agentOf[name], runs[call.Text()] = replica, runs[call.Text()]+1; runs[call.Text()] > 1 {
				t.Errorf("%q ran twice", call.Text())
			}
		}
		if t.Logf("replica %s ran %d turns", replica.Node, len(calls)); len(calls) == 0 {
			t.Error("a replica got no work")
		}
	}
	if len(agentOf) != total {
		t.Errorf("the agents saw %d conversations", len(agentOf))
	}
	t.Logf("%d turns; %v calls forwarded", len(runs), replicas.Forwarded(c.Running()))
}
