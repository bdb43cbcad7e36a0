package replicas

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

// The scenarios in this file hold with every kind of store.

// ExpectRetryable fails unless err is a refusal that invites another try.
func ExpectRetryable(t testing.TB, err error) {
	t.Helper()
	refusal, ok := errors.AsType[*harness.Error](err)
	if !ok || refusal.Status != http.StatusServiceUnavailable || refusal.Header.Get("Retry-After") == "" {
		t.Fatalf("got the error %v, want HTTP 503 with Retry-After", err)
	}
}

// FollowFromAnother has b follow one task of a's to its end, and cancel a second.
func FollowFromAnother(t *testing.T, a, b *Replica) {
	in := a.Conversation()
	first := a.Async("hold first", in)
	if got := b.Get(first.ID); got.Status.State != a2a.TaskStateWorking {
		t.Fatalf("the other replica has the task as %s", got.Status.State)
	}
	stream := b.Subscribe(first.ID)
	a.Agent.Release("first")
	if stream.Rest(); stream.Task.Status.State != a2a.TaskStateCompleted || stream.Text != "echo: hold first" {
		t.Fatalf("the stream ended as %s with %q", stream.Task.Status.State, stream.Text)
	}
	if b.Env["A2A_PEERS"] != "" && !slices.Contains(stream.Milestones, "flow.end") {
		t.Errorf("the stream had only the milestones %v", stream.Milestones)
	}

	before := len(a.Agent.Calls())
	second := a.Async("hold second", in)
	defer a.Agent.Release("second")
	a.Agent.AwaitCalls(t, before+1)
	stream = b.Subscribe(second.ID)
	harness.Expect(t, b.Cancel(second.ID), a2a.TaskStateCanceled, "")
	harness.Expect(t, stream.Rest().Task, a2a.TaskStateCanceled, "")
	harness.Eventually(t, "the owner has stopped its turn", func() bool { return a.Agent.Subscribers() == 0 })
	harness.Expect(t, a.Get(second.ID), a2a.TaskStateCanceled, "")
}

// SmallStore is the cap for [RetryAnEvictedMessage].
var SmallStore = harness.Env{"A2A_STORE_MAX_BYTES": "128KiB"}

// RetryAnEvictedMessage pushes a task out of the store, and sends its message again through each replica.
func RetryAnEvictedMessage(t *testing.T, c *Cluster) {
	all := c.Running()
	owner := all[0]
	in := owner.Conversation()
	payment := harness.Message("pay", in)
	task, err := owner.TrySend(payment, nil)
	if err != nil {
		t.Fatal(err)
	}
	harness.Eventually(t, "the task is evicted", func() bool {
		_, _ = owner.TrySend(harness.Message("big 10000", in), nil) // A full store may refuse it for a moment.
		_, err := owner.TryGet(task.ID)
		return harness.Code(err) == -32001
	})
	for _, through := range all {
		_, err := through.TrySend(payment, nil)
		harness.ExpectError(t, err, -32001, string(task.ID), "not run again")
	}
	if runs := len(c.Ran("pay")); runs != 1 {
		t.Errorf("the message ran %d times", runs)
	}
}

// RetryEverywhere sends one message ten times at once, across the replicas.
func RetryEverywhere(t *testing.T, c *Cluster) {
	all := c.Running()
	for round, contextID := range []string{"", "", "", "chosen-1", "chosen-2", "chosen-3"} {
		text := fmt.Sprint("refund ", round)
		message := harness.Message(text, harness.In(contextID))
		ids := make([]a2a.TaskID, 10)
		var sending sync.WaitGroup
		for i := range ids {
			sending.Go(func() {
				if task, err := all[i%len(all)].TrySend(message, nil); err != nil || harness.Text(task) != "echo: "+text {
					t.Errorf("a retry gave %v and the error %v", task, err)
				} else {
					ids[i] = task.ID
				}
			})
		}
		sending.Wait()
		if len(slices.Compact(slices.Clone(ids))) != 1 || len(c.Ran(text)) != 1 {
			t.Fatalf("one message gave the tasks %v and ran %d times", ids, len(c.Ran(text)))
		}

		sameID := func(m *a2a.Message) { m.ID, m.ContextID = message.ID, contextID }
		asBob := harness.Client{T: t, URL: all[1].URL, Header: Bob}
		if all[0].Send("refund another", sameID).ID == ids[0] || asBob.Send(text, sameID).ID == ids[0] {
			t.Fatal("another text or another caller was taken for a retry")
		}
	}
}

// PryEverywhere has Bob try every method on Alice's running task, on every replica.
// The replicas need [WithPush].
func PryEverywhere(t *testing.T, all []*Replica) {
	task := all[0].Async("hold private", all[0].Conversation())
	unknown := task.ID[:24] + "000000000000"
	for _, replica := range all {
		bob := harness.Client{T: t, URL: replica.URL, Header: Bob}
		for method, params := range map[string]func(a2a.TaskID) any{
			"GetTask":         func(id a2a.TaskID) any { return a2a.GetTaskRequest{ID: id} },
			"SubscribeToTask": func(id a2a.TaskID) any { return a2a.SubscribeToTaskRequest{ID: id} },
			"CancelTask":      func(id a2a.TaskID) any { return a2a.CancelTaskRequest{ID: id} },
			"SendMessage": func(id a2a.TaskID) any {
				return a2a.SendMessageRequest{Message: harness.Message("mine now", harness.To(&a2a.Task{ID: id}))}
			},
			"CreateTaskPushNotificationConfig": func(id a2a.TaskID) any { return a2a.PushConfig{TaskID: id, URL: replica.Agent.URL} },
			"ListTaskPushNotificationConfigs":  func(id a2a.TaskID) any { return a2a.ListTaskPushConfigRequest{TaskID: id} },
		} {
			got, want := bob.Call(method, params(task.ID), nil), bob.Call(method, params(unknown), nil)
			harness.ExpectError(t, want, -32001)
			harness.ExpectError(t, got, -32001, want.Error())
		}
		var list a2a.ListTasksResponse
		if err := bob.Call("ListTasks", a2a.ListTasksRequest{ContextID: task.ContextID}, &list); err != nil || len(list.Tasks)+list.TotalSize > 0 {
			t.Errorf("Bob's list is %+v, with the error %v", list, err)
		}
	}
	all[0].Agent.Release("private")
	harness.Expect(t, all[1].Await(task.ID), a2a.TaskStateCompleted, "echo: hold private")
}

// ReplaceAllTwice ends each replica in turn and fills its slot anew, while callers poll
// every finished and paused task on every replica. Then it answers the paused ones.
func ReplaceAllTwice(t *testing.T, c *Cluster, end func(*Replica)) {
	var (
		mu    sync.Mutex
		tasks []*a2a.Task
	)
	addTasks := func(r *Replica) {
		for range 10 {
			made := []*a2a.Task{r.Send("ask"), r.Send("keep this")}
			mu.Lock()
			tasks = append(tasks, made...)
			mu.Unlock()
		}
	}
	addTasks(c.Running()[0])

	var (
		polling sync.WaitGroup
		polls   atomic.Int64
	)
	ctx, stop := context.WithCancel(t.Context())
	defer polling.Wait()
	defer stop()
	for range 4 {
		polling.Go(func() {
			for ctx.Err() == nil && !t.Failed() {
				n, running := int(polls.Add(1)), c.Running()
				mu.Lock()
				want := tasks[n/len(running)%len(tasks)]
				mu.Unlock()
				// An error with no code is a connection to the replica that is going, which a balancer repeats.
				got, err := running[n%len(running)].TryGet(want.ID)
				if harness.Code(err) != 0 || err == nil && (got.Status.State != want.Status.State || harness.Text(got) != harness.Text(want)) {
					t.Errorf("polling %s gave %v and the error %v", want.ID, got, err)
				}
			}
		})
	}
	for step := range 2 * len(c.Slots) {
		slot := step % len(c.Slots)
		end(c.Running()[slot])
		addTasks(c.Fill(slot))
	}
	stop()
	polling.Wait()

	running := c.Running()
	for i, task := range tasks {
		if through := running[i%len(running)]; task.Status.State == a2a.TaskStateInputRequired {
			harness.Expect(t, through.Send("order 7", harness.To(task)), a2a.TaskStateCompleted, "echo: order 7")
		} else {
			harness.Expect(t, through.Get(task.ID), a2a.TaskStateCompleted, "echo: keep this")
		}
	}
	t.Logf("%d tasks outlived %d replacements and %d polls", len(tasks), 2*len(c.Slots), polls.Load())
}
