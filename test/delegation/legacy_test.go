package delegation

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	legacy "github.com/a2aproject/a2a-go/a2a"
	legacysrv "github.com/a2aproject/a2a-go/a2asrv"
	"github.com/a2aproject/a2a-go/a2asrv/eventqueue"
	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

// oldAgent is an agent on the official SDK for 0.3. It can ask, wait and fail.
type oldAgent struct{ canceled atomic.Int32 }

func (*oldAgent) Execute(ctx context.Context, request *legacysrv.RequestContext, queue eventqueue.Queue) error {
	status := func(state legacy.TaskState, text string) error {
		event := legacy.NewStatusUpdateEvent(request, state, legacy.NewMessage(legacy.MessageRoleAgent, legacy.TextPart{Text: text}))
		event.Final = state != legacy.TaskStateWorking
		return queue.Write(ctx, event)
	}
	if err := status(legacy.TaskStateWorking, "thinking"); err != nil {
		return err
	}
	part, _ := request.Message.Parts[0].(legacy.TextPart)
	switch part.Text {
	case "ask":
		return status(legacy.TaskStateInputRequired, "Which order?")
	case "fail":
		return status(legacy.TaskStateFailed, "the password is hunter2")
	case "wait":
		<-ctx.Done()
		return nil
	}
	first := legacy.NewArtifactEvent(request, legacy.TextPart{Text: fmt.Sprint("resumed=", request.StoredTask != nil)})
	for _, chunk := range []legacy.Event{first, legacy.NewArtifactUpdateEvent(request, first.Artifact.ID, legacy.TextPart{Text: " " + part.Text})} {
		if err := queue.Write(ctx, chunk); err != nil {
			return err
		}
	}
	return status(legacy.TaskStateCompleted, "done")
}

func (a *oldAgent) Cancel(ctx context.Context, request *legacysrv.RequestContext, queue eventqueue.Queue) error {
	a.canceled.Add(1)
	event := legacy.NewStatusUpdateEvent(request, legacy.TaskStateCanceled, nil)
	event.Final = true
	return queue.Write(ctx, event)
}

func serveOldAgent(t *testing.T, streams bool) (*oldAgent, string) {
	t.Helper()
	agent, mux := &oldAgent{}, http.NewServeMux()
	url, _ := harness.Serve(t, "127.0.0.1:0", mux)
	mux.Handle("/invoke", legacysrv.NewJSONRPCHandler(legacysrv.NewHandler(agent)))
	mux.Handle(legacysrv.WellKnownAgentCardPath, legacysrv.NewStaticAgentCardHandler(&legacy.AgentCard{
		Name: "Old agent", ProtocolVersion: "0.3.0", URL: url + "/invoke", Capabilities: legacy.AgentCapabilities{Streaming: streams},
		Skills: []legacy.AgentSkill{{ID: "old-skill"}},
	}))
	return agent, url
}

func TestAnAgentThatSpeaksOnly03(t *testing.T) {
	t.Parallel()
	starts := map[string]func(*testing.T, string) *harness.Sidecar{
		"as a delegate": func(t *testing.T, url string) *harness.Sidecar { return startParent(t, url, nil).Sidecar },
		"behind a sidecar": func(t *testing.T, url string) *harness.Sidecar {
			return harness.Start(t, url, harness.Env{"A2A_ADAPTER": "a2a"})
		},
	}
	for role, start := range starts {
		for _, streams := range []bool{true, false} {
			t.Run(fmt.Sprint(role, ", streaming ", streams), func(t *testing.T) {
				t.Parallel()
				agent, url := serveOldAgent(t, streams)
				a := start(t, url)

				asked := a.Stream("ask").Rest()
				harness.Expect(t, asked.Task, a2a.TaskStateInputRequired, "Which order?")
				answered := a.Stream("42", harness.To(asked.Task)).Rest()
				expect(t, "the answer", answered.Text, "resumed=true 42")
				expect(t, "the child's task", childOf(t, answered), childOf(t, asked))

				waiting := a.Stream("wait")
				waiting.Until(func() bool { seen := reports(t, waiting); return len(seen) > 0 && seen[len(seen)-1].Text == "thinking" })
				a.Cancel(waiting.Task.ID)
				a.Cancel(a.Send("ask").ID)
				harness.Eventually(t, "the running and the paused task are canceled", func() bool { return agent.canceled.Load() == 2 })
			})
		}
	}
}

func TestAnOldAgentGainsTheSidecarsCardAndKeepsItsErrorsPrivate(t *testing.T) {
	t.Parallel()
	_, url := serveOldAgent(t, true)
	a := harness.Start(t, url, harness.Env{"A2A_ADAPTER": "a2a"})

	harness.ExpectWords(t, harness.Fetch(t, "GET", a.URL+"/.well-known/agent-card.json", nil, "").Body, "Old agent", "old-skill", `"protocolVersion":"1.0"`)
	failed := a.Stream("fail").Rest()
	harness.Expect(t, failed.Task, a2a.TaskStateFailed, "Agent processing failed")
	expect(t, "the error has leaked", strings.Contains(encode(failed.Events)+a.Output(), "hunter2"), false)

	a.Send("ask", harness.In("one"))
	harness.Expect(t, a.Send("another matter", harness.In("one")), a2a.TaskStateCompleted, "resumed=false another matter")
}
