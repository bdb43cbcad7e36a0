package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/google/uuid"
	"github.com/tmaxmax/go-sse"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// Client calls A2A 1.0 over JSON-RPC, and fails its test on any result that is not strict
// protobuf JSON. Methods that return no error fail the test instead.
type Client struct {
	T      testing.TB
	URL    string
	Header Header
}

// As returns a client that sends one more header.
func (c Client) As(name, value string) Client {
	c.Header = Header(With(Env(c.Header), Env{name: value}))
	return c
}

// Error is a JSON-RPC error, with its HTTP response's status and headers.
type Error struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Status  int
	Header  http.Header
}

func (e *Error) Error() string { return fmt.Sprintf("%d (HTTP %d): %s", e.Code, e.Status, e.Message) }

// Code returns an error's JSON-RPC code, or 0 if it has none.
func Code(err error) int {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code
	}
	return 0
}

// Message returns a user's message with a fresh id. Options set its other fields.
func Message(text string, options ...func(*a2a.Message)) *a2a.Message {
	message := &a2a.Message{ID: uuid.NewString(), Role: a2a.MessageRoleUser, Parts: a2a.ContentParts{a2a.NewTextPart(text)}}
	for _, option := range options {
		option(message)
	}
	return message
}

// In puts a message in a conversation.
func In(contextID string) func(*a2a.Message) { return func(m *a2a.Message) { m.ContextID = contextID } }

// To makes a message continue a task.
func To(task *a2a.Task) func(*a2a.Message) { return func(m *a2a.Message) { m.TaskID = task.ID } }

// Meta sets a key of a message's metadata.
func Meta(key string, value any) func(*a2a.Message) {
	return func(m *a2a.Message) { m.SetMeta(key, value) }
}

// Data adds a data part, written as JSON.
func Data(text string) func(*a2a.Message) {
	return func(m *a2a.Message) { m.Parts = append(m.Parts, a2a.NewDataPart(json.RawMessage(text))) }
}

var resultTypes = map[string]proto.Message{
	"SendMessage": &a2apb.SendMessageResponse{}, "SendStreamingMessage": &a2apb.StreamResponse{}, "SubscribeToTask": &a2apb.StreamResponse{},
	"GetTask": &a2apb.Task{}, "CancelTask": &a2apb.Task{}, "ListTasks": &a2apb.ListTasksResponse{}, "GetExtendedAgentCard": &a2apb.AgentCard{},
	"CreateTaskPushNotificationConfig": &a2apb.TaskPushNotificationConfig{}, "GetTaskPushNotificationConfig": &a2apb.TaskPushNotificationConfig{},
	"ListTaskPushNotificationConfigs": &a2apb.ListTaskPushNotificationConfigsResponse{},
}

// RequireStrict fails unless text is a method's result as strict protobuf JSON.
func RequireStrict(t testing.TB, method string, text []byte) {
	t.Helper()
	if kind := resultTypes[method]; kind != nil {
		if err := protojson.Unmarshal(text, kind.ProtoReflect().New().Interface()); err != nil {
			t.Errorf("the result of %s is not strict protobuf JSON: %v\n%.500s", method, err, text)
		}
	}
}

// results yields a call's one result, or each result of its stream.
func (c Client) results(method string, params any) iter.Seq2[json.RawMessage, error] {
	return func(yield func(json.RawMessage, error) bool) {
		body, _ := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
		ctx, cancel := context.WithTimeout(context.Background(), 2*Patience)
		defer cancel()
		response, err := do(ctx, "POST", c.URL+"/a2a", c.As("A2A-Version", "1.0").Header, string(body))
		if err != nil {
			yield(nil, err)
			return
		}
		defer response.Body.Close()
		if response.Header.Get("Content-Type") != "text/event-stream" {
			text, err := io.ReadAll(response.Body)
			yield(c.unwrap(method, response, text, err))
			return
		}
		for event, err := range sse.Read(response.Body, &sse.ReadConfig{MaxEventSize: 64 << 20}) {
			if !yield(c.unwrap(method, response, []byte(event.Data), err)) {
				return
			}
		}
	}
}

func (c Client) unwrap(method string, response *http.Response, text []byte, err error) (json.RawMessage, error) {
	var envelope struct {
		Result json.RawMessage `json:"result"`
		Error  *Error          `json:"error"`
	}
	if err != nil {
		return nil, err
	} else if err := json.Unmarshal(text, &envelope); err != nil {
		return nil, fmt.Errorf("HTTP %d: %.200s", response.StatusCode, text)
	} else if envelope.Error != nil {
		envelope.Error.Status, envelope.Error.Header = response.StatusCode, response.Header
		return nil, envelope.Error
	}
	RequireStrict(c.T, method, envelope.Result)
	return envelope.Result, nil
}

// Call decodes a method's first result into result, unless that is nil.
func (c Client) Call(method string, params, result any) error {
	for text, err := range c.results(method, params) {
		if err != nil || result == nil {
			return err
		}
		return json.Unmarshal(text, result)
	}
	return io.ErrUnexpectedEOF
}

// TrySend sends a message that should give a task.
func (c Client) TrySend(message *a2a.Message, config *a2a.SendMessageConfig) (*a2a.Task, error) {
	var result struct{ Task *a2a.Task }
	err := c.Call("SendMessage", &a2a.SendMessageRequest{Message: message, Config: config}, &result)
	if err == nil && result.Task == nil {
		err = errors.New("the result is not a task")
	}
	return result.Task, err
}

// TryGet gets a task.
func (c Client) TryGet(id a2a.TaskID) (task *a2a.Task, err error) {
	err = c.Call("GetTask", &a2a.GetTaskRequest{ID: id}, &task)
	return task, err
}

// TryCancel cancels a task.
func (c Client) TryCancel(id a2a.TaskID) (task *a2a.Task, err error) {
	err = c.Call("CancelTask", &a2a.CancelTaskRequest{ID: id}, &task)
	return task, err
}

func (c Client) must(task *a2a.Task, err error) *a2a.Task {
	c.T.Helper()
	if err != nil {
		c.T.Fatal(err)
	}
	return task
}

// Send waits for the end of the turn.
func (c Client) Send(text string, options ...func(*a2a.Message)) *a2a.Task {
	c.T.Helper()
	return c.must(c.TrySend(Message(text, options...), nil))
}

// Async returns once the message is accepted.
func (c Client) Async(text string, options ...func(*a2a.Message)) *a2a.Task {
	c.T.Helper()
	return c.must(c.TrySend(Message(text, options...), &a2a.SendMessageConfig{ReturnImmediately: true}))
}

// Get gets a task.
func (c Client) Get(id a2a.TaskID) *a2a.Task {
	c.T.Helper()
	return c.must(c.TryGet(id))
}

// Cancel cancels a task.
func (c Client) Cancel(id a2a.TaskID) *a2a.Task {
	c.T.Helper()
	return c.must(c.TryCancel(id))
}

// Await polls until a task is paused or finished.
func (c Client) Await(id a2a.TaskID) (task *a2a.Task) {
	c.T.Helper()
	Eventually(c.T, "the task's turn has ended", func() bool {
		task = c.Get(id)
		return task.Status.State != a2a.TaskStateSubmitted && task.Status.State != a2a.TaskStateWorking
	})
	return task
}

// Events yields the events of a streaming method. Leaving the loop hangs up.
func (c Client) Events(method string, params any) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		for text, err := range c.results(method, params) {
			var response a2a.StreamResponse
			if err == nil {
				err = json.Unmarshal(text, &response)
			}
			if !yield(response.Event, err) || err != nil {
				return
			}
		}
	}
}

// Stream sends a message, and returns once the first event has arrived.
func (c Client) Stream(text string, options ...func(*a2a.Message)) *Stream {
	c.T.Helper()
	return Open(c.T, c.Events("SendStreamingMessage", &a2a.SendMessageRequest{Message: Message(text, options...)}))
}

// Subscribe returns once the snapshot has arrived.
func (c Client) Subscribe(id a2a.TaskID) *Stream {
	c.T.Helper()
	return Open(c.T, c.Events("SubscribeToTask", &a2a.SubscribeToTaskRequest{ID: id}))
}

// Text joins the text parts of a task's artifacts.
func Text(task *a2a.Task) string {
	var texts []string
	for _, artifact := range task.Artifacts {
		for _, part := range artifact.Parts {
			if text, ok := part.Content.(a2a.Text); ok {
				texts = append(texts, string(text))
			}
		}
	}
	return strings.Join(texts, "\n")
}

// StatusText returns the text of a task's status message, if it has one.
func StatusText(task *a2a.Task) string {
	if task.Status.Message == nil {
		return ""
	}
	return task.Status.Message.Parts[0].Text()
}

// Expect fails unless the task has the state, and the text as its answer. For a paused
// or failed task, the text is that of its status message.
func Expect(t testing.TB, task *a2a.Task, state a2a.TaskState, text string) {
	t.Helper()
	got := StatusText(task)
	if state == a2a.TaskStateCompleted {
		got = Text(task)
	}
	if task.Status.State != state || got != text {
		t.Fatalf("the task is %s with %.300q (status %q), want %s with %.300q", task.Status.State, got, StatusText(task), state, text)
	}
}

// ExpectError fails unless err has the JSON-RPC code and mentions each of the words.
func ExpectError(t testing.TB, err error, code int, words ...string) {
	t.Helper()
	if Code(err) != code {
		t.Fatalf("got the error %v, want the code %d", err, code)
	}
	ExpectWords(t, err.Error(), words...)
}

// ExpectWords fails unless the text mentions each of the words.
func ExpectWords(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%.2000q does not mention %q", text, word)
		}
	}
}
