package task

import (
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

// HumanInTheLoop is kagent's extension, without which its remote tool takes a question
// for a failure. The sidecar only ever asks; it requests no tool approvals.
const HumanInTheLoop = "https://kagent.dev/extensions/hitl/v1"

// askHuman restates a question in the extension's terms. The message's id names it.
func askHuman(question *a2a.Message) {
	question.Extensions = []string{HumanInTheLoop}
	question.Metadata = map[string]any{HumanInTheLoop: map[string]any{
		"type":      "ask_user_request",
		"id":        question.ID,
		"questions": []any{map[string]any{"question": question.Parts[0].Text(), "choices": []any{}, "multiple": false}},
	}}
}

// applyHumanAnswer puts the answer from a message's metadata in place of its text,
// which is only a placeholder.
func applyHumanAnswer(message *a2a.Message, before *record) error {
	payload, ok := message.Metadata[HumanInTheLoop]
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
		return invalid("the human-in-the-loop reply is malformed: %s", wire.Explain(err))
	case reply.Type != "ask_user_response":
		return invalid("the human-in-the-loop reply must be an ask_user_response, not %.40q", reply.Type)
	case !before.paused() || reply.ID != before.Task.Status.Message.ID:
		return invalid("the human-in-the-loop reply's id is not that of the task's open question")
	case len(reply.Answers) != 1 || len(reply.Answers[0].Answer) == 0:
		return invalid("the human-in-the-loop reply must hold exactly one answer, for the one question")
	}

	parts := a2a.ContentParts{a2a.NewTextPart(strings.Join(reply.Answers[0].Answer, "\n"))}
	for _, part := range message.Parts {
		if _, isText := part.Content.(a2a.Text); !isText {
			parts = append(parts, part)
		}
	}
	message.Parts = parts
	return nil
}
