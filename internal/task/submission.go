package task

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"unicode"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/uuid"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

const (
	maxParts      = 1000
	maxIDBytes    = 1024
	defaultTenant = "default"
)

// submission is a send request that has passed validation.
type submission struct {
	caller  *call.Caller
	message *a2a.Message
	config  a2a.SendMessageConfig
	// target holds only what the request names.
	target adapter.Target
	// key is how a retry of the message is recognized. It is empty if none can be.
	key  string
	size int
}

func (e *Engine) submission(ctx context.Context, request *a2a.SendMessageRequest) (*submission, error) {
	s := &submission{caller: call.From(ctx), message: request.Message}
	if request.Config != nil {
		s.config = *request.Config
	}
	if err := cmp.Or(checkMessage(s.message), checkHistoryLength(s.config.HistoryLength)); err != nil {
		return nil, err
	}
	if s.config.PushConfig != nil {
		if err := e.checkHook(s.config.PushConfig); err != nil {
			return nil, err
		}
	}
	var err error
	if s.target, err = targetOf(request); err != nil {
		return nil, err
	}

	m := s.message
	identity := []any{s.caller.Owner, m.ID, m.ContextID, m.TaskID, request.Tenant, m.Metadata, m.Parts}
	content, err := wire.Marshal(identity)
	if err != nil {
		return nil, err
	}
	if err := wire.CheckJSON(content); err != nil {
		return nil, invalid("the message %v", err)
	}
	s.size = len(content)
	// Strangers who copy one example must not share a task.
	if e.Dedupe > 0 && (s.caller.Owner != "" || uuid.Validate(m.ID) == nil) {
		hash, err := wire.Digest(identity)
		if err != nil {
			return nil, err
		}
		s.key = base64.RawURLEncoding.EncodeToString(hash[:18])
	}
	return s, nil
}

func checkMessage(m *a2a.Message) error {
	switch {
	case m == nil:
		return invalid("message is required")
	case m.ID == "":
		return invalid("message.messageId is required")
	case m.Role != a2a.MessageRoleUser:
		return invalid("message.role must be ROLE_USER (user in A2A 0.3), not %.40q", m.Role.String())
	case len(m.Parts) == 0:
		return invalid("message.parts must hold at least one part")
	case len(m.Parts) > maxParts:
		return invalid("message.parts holds %d parts, and the limit is %d", len(m.Parts), maxParts)
	}
	for i, part := range m.Parts {
		if part == nil {
			return invalid("part %d is null", i)
		} else if data, isData := part.Content.(a2a.Data); part.Content == nil || isData && data.Value == nil {
			return invalid("part %d holds no text, data or file", i)
		}
	}
	return cmp.Or(checkID("message.messageId", m.ID), checkID("message.contextId", m.ContextID))
}

func checkID(field, id string) error {
	if len(id) > maxIDBytes {
		return invalid("%s is longer than %d bytes", field, maxIDBytes)
	}
	if strings.ContainsFunc(id, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp) }) {
		return invalid("%s holds a control character", field)
	}
	return nil
}

func checkHistoryLength(length *int) error {
	if length != nil && *length < 0 {
		return invalid("historyLength must not be negative")
	}
	return nil
}

func targetOf(request *a2a.SendMessageRequest) (target adapter.Target, err error) {
	field := func(name, fallback string) string {
		value := request.Message.Metadata[name]
		text, isText := value.(string)
		if value != nil && !isText {
			err = cmp.Or(err, invalid("message.metadata.%s must be a string", name))
		}
		text = strings.TrimSpace(cmp.Or(text, fallback))
		err = cmp.Or(err, checkID("message.metadata."+name, text))
		return text
	}
	target = adapter.Target{Tenant: field("tenant_id", request.Tenant), Agent: field("agent_id", ""), Backend: field("backend_id", "")}
	return target, err
}

// checkContinuation refuses a message that cannot be the answer to the task's question.
func (s *submission) checkContinuation(r *record) error {
	for _, field := range []struct{ name, sent, kept string }{
		{"contextId", s.message.ContextID, r.Task.ContextID},
		{"metadata.tenant_id", s.target.Tenant, r.Target.Tenant},
		{"metadata.agent_id", s.target.Agent, r.Target.Agent},
		{"metadata.backend_id", s.target.Backend, r.Target.Backend},
	} {
		if field.sent != "" && field.sent != field.kept {
			return invalid("message.%s is %q, but the task has %q", field.name, field.sent, field.kept)
		}
	}
	switch {
	case r.running():
		return call.Errorf(a2a.ErrUnsupportedOperation, "the task is still working; wait for it, or leave out taskId to queue a new task")
	case !r.paused():
		return call.Errorf(a2a.ErrUnsupportedOperation, "the task is finished (%s); leave out taskId to start a new one", stateName(r.state()))
	}
	return nil
}

// sessionID keeps callers apart in the agent, whatever context ids they choose.
// Changing it would cut every conversation off from the agent's memory of it.
func sessionID(owner, tenant, contextID string) string {
	name := fmt.Appendf(nil, "a2a-sidecar:%d:%s:%d:%s:%s", len(owner), owner, len(tenant), tenant, contextID)
	return uuid.NewHash(sha256.New(), uuid.NameSpaceURL, name, 5).String()
}

// stateName is a state as logs and metrics spell it, such as input_required.
func stateName(state a2a.TaskState) string {
	return strings.ToLower(strings.TrimPrefix(state.String(), "TASK_STATE_"))
}
