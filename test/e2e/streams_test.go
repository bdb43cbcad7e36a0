package e2e

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
	"github.com/a2a-sidecar/a2a-sidecar/test/scripted"
)

func TestEachTurnShowsItsOwnMilestonesAndThenItsAnswer(t *testing.T) {
	t.Parallel()
	agent := harness.StartAgent(t, &scripted.Agent{Lag: 10 * time.Millisecond})
	s := harness.Start(t, agent.URL, nil)
	for turn := range 22 { // Past the 100 events that the agent replays.
		if turn == 20 {
			agent.ResetDatabase()
		}
		text := fmt.Sprint("turn ", turn, " with a \u2028 that splits the agent's JSON")
		stream := s.Stream(text, harness.In("c")).Rest()
		same(t, "the milestones", stream.Milestones, scripted.Milestones)
		same(t, "the answer", stream.Text, "echo: "+text)
		harness.ExpectWords(t, fmt.Sprintf("%T %T", stream.Events[len(stream.Events)-2], stream.Events[len(stream.Events)-1]), "ArtifactUpdateEvent *a2a.TaskStatusUpdate")
		same(t, "the final status", []string{string(stream.Task.Status.State), harness.StatusText(stream.Task)}, []string{string(completed), ""})
	}
	same(t, "a replayed answer's milestones", s.Stream("replay", harness.In("c")).Rest().Milestones, []string{"flow.start", "message.responded"})
	harness.Eventually(t, "no subscription lingers", func() bool { return agent.Subscribers() == 0 })
}

func TestAgentsWithoutEventsStillAnswer(t *testing.T) {
	t.Parallel()
	for name, kind := range map[string]scripted.Kind{"memory store": scripted.MemoryStore, "gateway": scripted.Gateway} {
		t.Run(name, func(t *testing.T) {
			agent := harness.StartAgent(t, &scripted.Agent{Kind: kind})
			s := harness.Start(t, agent.URL, nil)
			for turn := range 2 {
				stream := s.Stream("hi", harness.Meta("backend_id", "main")).Rest()
				same(t, "the answer", stream.Text, "echo: hi")
				same(t, "the milestones", stream.Milestones, nil)
				same(t, "the call", []string{agent.Calls()[turn].Path, agent.Calls()[turn].Backend}, []string{"/gateway/message", "main"})
			}
		})
	}
}

func TestProgressIsNotTheReply(t *testing.T) {
	t.Parallel()
	_, s := harness.Pair(t, nil)
	stream := s.Stream("milestones 200").Rest()
	same(t, "the number of milestones", len(stream.Milestones), 207)
	task := s.Get(stream.Task.ID)
	harness.Expect(t, task, completed, "42")
	same(t, "the numbers of artifacts and messages", []int{len(task.Artifacts), len(task.History)}, []int{1, 1})
}

func TestReconnectingLeavesNoGapAndNoRepeat(t *testing.T) {
	t.Parallel()
	agent, s := harness.Pair(t, nil)
	first := s.Stream("hold on").UntilMilestone("workflow.started")
	first.Close()
	second, third := s.Subscribe(first.Task.ID), s.Subscribe(first.Task.ID)
	same(t, "the snapshot's progress", second.Task.Metadata["framework_event"], "workflow.started")
	agent.Release("on")
	for _, later := range []*harness.Stream{second.Rest(), third.Rest()} {
		same(t, "the milestones", append(first.Milestones[:4:4], later.Milestones...), scripted.Milestones)
		same(t, "the end", []string{string(later.Task.Status.State), later.Text}, []string{string(completed), "echo: hold on"})
	}
	harness.ExpectError(t, s.Call("SubscribeToTask", &a2a.SubscribeToTaskRequest{ID: first.Task.ID}, nil), -32004, "finished")
}

func TestHangingUpChangesNothing(t *testing.T) {
	t.Parallel()
	agent, s := harness.Pair(t, nil)
	early := s.Stream("hold on")
	early.Close()
	for n := range 100 {
		stream := s.Stream(fmt.Sprint("quick ", n))
		stream.Until(func() bool { return stream.Text != "" }).Close()
		harness.Expect(t, s.Get(stream.Task.ID), completed, fmt.Sprint("echo: quick ", n))
	}
	agent.Release("on")
	harness.Expect(t, s.Await(early.Task.ID), completed, "echo: hold on")
	for _, call := range agent.Calls() {
		same(t, "whether the agent saw a disconnect", call.HungUp, false)
	}
}

// dial opens a bare connection and writes the start of a request.
func dial(s *harness.Sidecar, text string) net.Conn {
	conn := must(new(net.Dialer).DialContext(s.T.Context(), "tcp", s.Env["A2A_LISTEN"]))
	s.T.Cleanup(func() { _ = conn.Close() })
	check(conn.SetDeadline(time.Now().Add(harness.Patience)))
	must(conn.Write([]byte(text)))
	return conn
}

func subscribeRaw(s *harness.Sidecar, id a2a.TaskID) *bufio.Scanner {
	lines := bufio.NewScanner(dial(s, "GET /a2a/rest/tasks/"+string(id)+":subscribe HTTP/1.1\r\nHost: localhost\r\n\r\n"))
	readUntil(s.T, lines, "Content-Type: text/event-stream")
	return lines
}

func readUntil(t testing.TB, lines *bufio.Scanner, prefix string) {
	t.Helper()
	for !strings.HasPrefix(lines.Text(), prefix) {
		if !lines.Scan() {
			t.Fatalf("the stream ended before a line with %q: %v", prefix, lines.Err())
		}
	}
}

func TestAQuietStreamGetsHeartbeatsAndOutlastsTheClientTimeout(t *testing.T) {
	t.Parallel()
	_, s := harness.Pair(t, harness.Env{"A2A_HEARTBEAT_SECONDS": "2", "A2A_CLIENT_TIMEOUT_SECONDS": "1"})
	task := s.Send("ask")
	overPost := s.Subscribe(task.ID)
	overGRPC := harness.Open(t, harness.Bindings[2].Dial(t, s.URL, nil).SubscribeToTask(t.Context(), &a2a.SubscribeToTaskRequest{ID: task.ID}))
	readUntil(t, subscribeRaw(s, task.ID), ": keep-alive")
	s.Send("42", harness.To(task))
	same(t, "the answers", []string{overPost.Rest().Text, overGRPC.Rest().Text}, []string{"echo: 42", "echo: 42"})
}

func TestAStalledReaderDelaysNobodyAndIsDropped(t *testing.T) {
	t.Parallel()
	agent := harness.StartAgent(t, &scripted.Agent{Padding: strings.Repeat("x", 500_000)})
	s := harness.Start(t, agent.URL, harness.Env{"A2A_CLIENT_TIMEOUT_SECONDS": "600"})
	task := s.Send("ask")
	subscribeRaw(s, task.ID) // It is never read again.
	harness.Eventually(t, "the reader is dropped", func() bool {
		agent.ResetDatabase() // Or it would replay all of those events for each turn.
		harness.Expect(t, s.Send("ask", harness.To(task)), inputRequired, "Which order?")
		return s.Metric("a2a_dropped_subscribers_total") == 1
	})
}
