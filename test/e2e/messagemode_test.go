package e2e

import (
	"net/http"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

var messageMode = harness.Env{"A2A_TASK_MODE": "false"}

// converse sends a message that should be answered with one.
func converse(s *harness.Sidecar, message *a2a.Message) (*a2a.Message, error) {
	var result struct{ Message *a2a.Message }
	request := &a2a.SendMessageRequest{Message: message, Config: &a2a.SendMessageConfig{ReturnImmediately: true}}
	err := s.Call("SendMessage", request, &result)
	return result.Message, err
}

func TestWithoutTaskModeTheAnswerIsAMessage(t *testing.T) {
	t.Parallel()
	agent, s := harness.Pair(t, messageMode)
	message := harness.Message("hi", harness.In("c"))
	answer := must(converse(s, message))
	same(t, "the answer", []string{answer.Parts[0].Text(), answer.ContextID, string(answer.TaskID)}, []string{"echo: hi", "c", ""})
	same(t, "the answer to a retry", must(converse(s, message)), answer)
	same(t, "the number of calls", len(agent.Calls()), 1)

	harness.ExpectError(t, errorOf(s.TryGet(a2a.TaskID(answer.ID))), -32001)
	harness.ExpectError(t, s.Call("SendStreamingMessage", &a2a.SendMessageRequest{Message: message}, nil), -32004, "A2A_TASK_MODE")
	lacks(t, fetchCard(s, nil).Body, `"streaming":true`)
}

func TestWithoutTaskModeTheNextMessageAnswersAQuestion(t *testing.T) {
	t.Parallel()
	agent, s := harness.Pair(t, harness.With(messageMode, harness.Mapped))
	same(t, "the question", must(converse(s, harness.Message("ask", harness.In("c")))).Parts[0].Text(), "Which order?")
	s.Kill()
	s = s.Restart()
	must(converse(s, harness.Message("elsewhere")))
	must(converse(s, harness.Message("42", harness.In("c"))))
	must(converse(s, harness.Message("thanks", harness.In("c"))))

	var resumed []string
	for _, call := range agent.Calls() {
		if call.Payload["resumes"] == true {
			resumed = append(resumed, call.Text())
		}
	}
	same(t, "the turns that resumed", resumed, []string{"42"})
}

func TestWithoutTaskModeAFailureIsAnError(t *testing.T) {
	t.Parallel()
	agent := startBusyAgent(t, http.StatusTooManyRequests, "60")
	s := harness.Start(t, agent.URL, messageMode)
	failing, refused := harness.Message("fail"), harness.Message("hi")
	for range 2 {
		harness.ExpectError(t, errorOf(converse(s, failing)), -32603, "Agent processing failed", "may have done")
	}
	agent.refusals.Store(1)
	requireUnavailable(t, errorOf(converse(s, refused)), "60", "never got the message")
	same(t, "the answer to its retry", must(converse(s, refused)).Parts[0].Text(), "echo: hi")
	same(t, "what the agent took", agent.Texts(), []string{"fail", "hi"})
}
