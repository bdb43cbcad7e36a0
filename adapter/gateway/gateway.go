// Package gateway is the adapter for agents that serve POST /gateway/message: the
// agent_platform_oci template, and the Agent Gateway in front of several such agents.
package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/adapter/native"
	"github.com/a2a-sidecar/a2a-sidecar/internal/tap"
	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

// Options says where the agent is and what may reach it.
type Options struct {
	URL string
	// Header is sent with every call, for credentials.
	Header http.Header
	// DataKeys are the keys of data parts that may enter the payload; "*" allows all.
	DataKeys []string
	// Logger is [slog.Default] if nil.
	Logger *slog.Logger
}

// Adapter implements [adapter.Adapter].
type Adapter struct {
	client   *native.Client
	dataKeys []string
	log      *slog.Logger
	catalog  atomic.Pointer[catalog]
}

// New returns an adapter without contacting the agent.
func New(options Options) *Adapter {
	return &Adapter{client: native.New(options.URL, options.Header), dataKeys: options.DataKeys, log: cmp.Or(options.Logger, slog.Default())}
}

// Check refuses what the payload cannot carry, and ids that the agent would silently
// replace with its default.
func (a *Adapter) Check(ctx context.Context, turn *adapter.Turn) error {
	if _, err := a.payload(turn); err != nil {
		return err
	}
	known := a.catalog.Load()
	if known == nil {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		if known, _ = a.discover(ctx); known == nil {
			return nil // The agent is down. Run looks again.
		}
	}
	return known.resolve(&turn.Target)
}

// Run posts the message, and relays the agent's events while it waits for the answer.
func (a *Adapter) Run(ctx context.Context, turn *adapter.Turn, emit func(adapter.Event)) (adapter.Answer, error) {
	known, target, body, err := a.prepare(ctx, turn)
	if err != nil {
		return adapter.Answer{}, native.Undelivered("discovery", err)
	}

	request := native.Request{Method: http.MethodPost, Path: "/gateway/message", Body: body, Header: http.Header{"X-Request-Id": {turn.ID}}}
	maps.Copy(request.Header, turn.Header)
	events := a.subscribe(ctx, known, target, turn, emit)
	if events != nil {
		defer events.close()
		request.Path += "/sse" // The same blocking call, but it also produces events.
	}
	tap.From(ctx).Sent(request.Method, request.Path, body)
	reply, err := a.client.FetchOrLinger(ctx, request)
	if err != nil {
		events.await(failureGrace)
		return adapter.Answer{}, err
	}
	answer, replayed, err := parseAnswer(reply)
	if replayed {
		events.expectNoEnd()
	}
	events.await(answerGrace)
	if tap.Open(ctx) {
		tap.From(ctx).Received("", string(reply))
	}
	return answer, err
}

func (a *Adapter) prepare(ctx context.Context, turn *adapter.Turn) (known *catalog, target adapter.Target, body []byte, err error) {
	if known = a.catalog.Load(); known == nil {
		if known, err = a.discover(ctx); err != nil {
			return nil, target, nil, err
		}
	}
	target = turn.Target
	if err = known.resolve(&target); err != nil {
		return nil, target, nil, err
	}
	payload, err := a.payload(turn)
	if err != nil {
		return nil, target, nil, err
	}
	body, err = wire.Marshal(struct {
		Channel string         `json:"channel"`
		Tenant  string         `json:"tenant_id"`
		Agent   string         `json:"agent_id,omitempty"`
		Backend string         `json:"backend_id,omitempty"`
		Payload map[string]any `json:"payload"`
	}{"web", target.Tenant, target.Agent, target.Backend, payload})
	return known, target, body, err
}

// parseAnswer also reports whether the agent repeated an earlier answer, skipping its workflow.
func parseAnswer(body []byte) (answer adapter.Answer, replayed bool, err error) {
	var reply *struct {
		Text     json.RawMessage `json:"text"`
		Speak    json.RawMessage `json:"speak"`
		Metadata struct {
			State     any `json:"a2a_state"`
			TaskState any `json:"a2a_task_state"`
			Replay    any `json:"replay"`
		} `json:"metadata"`
	}
	if err := wire.Unmarshal(body, &reply); err != nil || reply == nil || reply.Text == nil && reply.Speak == nil {
		return answer, false, &adapter.Error{Kind: "reply", Body: string(body), Err: errors.New("the answer is not a JSON object with text")}
	}
	state, _ := reply.Metadata.State.(string)
	taskState, _ := reply.Metadata.TaskState.(string)
	text, _ := wire.Plain(reply.Text).(string)
	speech, _ := wire.Plain(reply.Speak).(string)
	answer = adapter.Answer{Text: cmp.Or(text, speech), Native: body}
	switch strings.ToLower(cmp.Or(state, taskState)) {
	case "input-required", "input_required", "task_state_input_required":
		answer.State = a2a.TaskStateInputRequired
	case "auth-required", "auth_required", "task_state_auth_required":
		answer.State = a2a.TaskStateAuthRequired
	}
	return answer, wire.Plain(reply.Metadata.Replay) == true, nil
}
