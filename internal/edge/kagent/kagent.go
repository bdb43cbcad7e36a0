// Package kagent is kagent's human-in-the-loop extension, without which its remote tool takes
// a question for a failure. The sidecar only ever asks; it requests no tool approvals.
package kagent

import (
	"maps"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

// Extension is the extension's URI.
const Extension = "https://kagent.dev/extensions/hitl/v1"

// Ask returns the status with its question, if it has one, restated in the extension's terms.
func Ask(status a2a.TaskStatus) a2a.TaskStatus {
	if status.State != a2a.TaskStateInputRequired || status.Message == nil {
		return status
	}
	question := *status.Message
	question.Extensions, question.Metadata = []string{Extension}, maps.Clone(question.Metadata)
	question.SetMeta(Extension, map[string]any{
		"type":      "ask_user_request",
		"id":        question.ID,
		"questions": []any{map[string]any{"question": question.Parts[0].Text(), "choices": []any{}, "multiple": false}},
	})
	status.Message = &question
	return status
}

// ReadAnswer puts the answer from a message's metadata, if it has one, in place of its
// text, which is only a placeholder.
func ReadAnswer(s *call.Submission) error {
	payload, ok := s.Message.Metadata[Extension]
	if !ok {
		return nil
	}
	var reply struct {
		Type    string `json:"type"`
		ID      string `json:"id"`
		Answers []struct {
			Answer []string `json:"answer"`
		} `json:"answers"`
	}
	encoded, err := wire.Marshal(payload)
	if err == nil {
		err = wire.Unmarshal(encoded, &reply)
	}
	switch {
	case err != nil:
		return call.Invalid("the human-in-the-loop reply is malformed: %s", wire.Explain(err))
	case reply.Type != "ask_user_response":
		return call.Invalid("the human-in-the-loop reply must be an ask_user_response, not %.40q", reply.Type)
	case reply.ID == "":
		return call.Invalid("the human-in-the-loop reply needs the id of the task's open question")
	case len(reply.Answers) != 1 || len(reply.Answers[0].Answer) == 0:
		return call.Invalid("the human-in-the-loop reply must hold exactly one answer, for the one question")
	}

	parts := a2a.ContentParts{a2a.NewTextPart(strings.Join(reply.Answers[0].Answer, "\n"))}
	for _, part := range s.Message.Parts {
		if _, isText := part.Content.(a2a.Text); !isText {
			parts = append(parts, part)
		}
	}
	s.Message.Parts, s.Question = parts, reply.ID
	return nil
}
