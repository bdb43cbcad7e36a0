// Package remote is the adapter whose agent is itself an A2A agent, of version 1.0 or 0.3.
package remote

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"sync/atomic"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
)

const threadKey = "remote/thread"

// Options says where the agent is and how to prove who calls.
type Options struct {
	// URL is where the agent's card is found. No request goes to any other origin.
	URL string
	// Name, if set, tells this agent's milestones from those of others.
	Name string
	// Header is sent with every call.
	Header http.Header
	// Credentials may be nil.
	Credentials Credentials
}

// Credentials are headers that can change while the process runs.
type Credentials interface {
	// Add sets them on a request. The text of an error must hold no secret.
	Add(ctx context.Context, header http.Header) error
	// Refused is called when the agent has answered 401.
	Refused()
}

// Adapter implements [adapter.Adapter] and [adapter.Abandoner].
type Adapter struct {
	name      string
	transport *transport
	known     atomic.Pointer[connection]
}

// New returns an adapter without contacting the agent.
func New(options Options) (*Adapter, error) {
	transport, err := newTransport(options)
	if err != nil {
		return nil, err
	}
	return &Adapter{name: options.Name, transport: transport}, nil
}

// Thread is what it takes to go on with a conversation that the agent holds.
type Thread struct {
	ContextID string `json:"contextId,omitempty"`
	// Paused is the task that waits for an answer, if any does.
	Paused a2a.TaskID `json:"paused,omitempty"`
}

// ReadThread decodes what [Thread.JSON] wrote. With no value, the conversation is new.
func ReadThread(value json.RawMessage) (thread Thread) {
	_ = json.Unmarshal(value, &thread)
	return thread
}

// JSON encodes the thread for keeping.
func (t Thread) JSON() json.RawMessage {
	value, _ := json.Marshal(t)
	return value
}

// Ready reads the card again, which also follows an agent that changes its version.
func (a *Adapter) Ready(ctx context.Context) error {
	_, err := a.discover(ctx, true)
	return err
}

// Describe repeats the agent's own card.
func (a *Adapter) Describe(ctx context.Context) (adapter.Description, error) {
	known, err := a.connect(ctx, true)
	if err != nil {
		return adapter.Description{}, err
	}
	return known.description, nil
}

// Check refuses nothing: the agent reads the same messages as the sidecar.
func (a *Adapter) Check(context.Context, *adapter.Turn) error { return nil }

// Run passes on the message's parts and metadata, under ids that no caller chose.
func (a *Adapter) Run(ctx context.Context, turn *adapter.Turn, emit func(adapter.Event)) (adapter.Answer, error) {
	thread := ReadThread(turn.Memory[threadKey])
	if !turn.Resumes {
		thread.Paused = ""
	}
	message := &a2a.Message{ID: turn.ID, Role: a2a.MessageRoleUser, Parts: turn.Message.Parts, Metadata: turn.Message.Metadata}
	outcome, err := a.Send(withHeader(ctx, turn.Header), thread, message, emit)
	emit(adapter.Remember{Key: threadKey, Value: outcome.Thread.JSON()})
	if err == nil && (outcome.State == a2a.TaskStateFailed || outcome.State == a2a.TaskStateCanceled) {
		err = &adapter.Error{Kind: "task_" + StateName(outcome.State), RequestID: string(outcome.TaskID), Body: outcome.Status}
	}
	if err != nil {
		return adapter.Answer{}, err
	}
	answer := adapter.Answer{State: outcome.State, Text: outcome.Text, Parts: outcome.Parts, Direct: outcome.TaskID == ""}
	if outcome.Thread.Paused != "" {
		answer.Question = outcome.Status
	}
	return answer, nil
}

// Abandon cancels the task that waits for an answer.
func (a *Adapter) Abandon(ctx context.Context, turn *adapter.Turn) {
	a.Cancel(ctx, ReadThread(turn.Memory[threadKey]).Paused)
}

// Cancel asks the agent to end a task, even if the context has ended. Without an id it does nothing.
func (a *Adapter) Cancel(ctx context.Context, id a2a.TaskID) {
	if id == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelLimit)
	defer cancel()
	known, err := a.connect(ctx, false)
	if err == nil {
		_, err = known.client.CancelTask(ctx, &a2a.CancelTaskRequest{ID: id})
	}
	if err != nil && !isAny(err, a2a.ErrTaskNotCancelable, a2a.ErrTaskNotFound) {
		slog.Warn("a remote task was not canceled", "agent", a.transport.base.Host, "remote_task", id, "error", loggable(err))
	}
}
