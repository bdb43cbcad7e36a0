package e2e

import (
	"fmt"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

func TestListsAreFilteredAndPagedNewestFirst(t *testing.T) {
	t.Parallel()
	_, s := harness.Pair(t, twoCallers)
	a := s.As("X-Api-Key", "key-a")
	var tasks []*a2a.Task
	for n, text := range []string{"sleep 0.002", "ask", "sleep 0.002", "fail", "sleep 0.002"} {
		tasks = append(tasks, a.Send(text, harness.In(fmt.Sprint("c", n%2))))
		harness.Eventually(t, "the clock has moved on", func() bool { return time.Since(*tasks[n].Status.Timestamp) > time.Millisecond })
	}

	for _, binding := range slices.DeleteFunc(slices.Clone(harness.Bindings), func(b harness.Binding) bool { return !b.Lists() }) {
		client := binding.Dial(t, s.URL, a.Header)
		for name, c := range map[string]struct {
			request a2a.ListTasksRequest
			want    []int
		}{
			"all":        {a2a.ListTasksRequest{PageSize: 2}, []int{4, 3, 2, 1, 0}},
			"by context": {a2a.ListTasksRequest{ContextID: "c1"}, []int{3, 1}},
			"by state":   {a2a.ListTasksRequest{Status: completed, PageSize: 1}, []int{4, 2, 0}},
			"none":       {a2a.ListTasksRequest{Status: canceled}, nil},
		} {
			var got []int
			for more := true; more; more = c.request.PageToken != "" {
				page := must(client.ListTasks(t.Context(), &c.request))
				if binding.Version == a2a.Version {
					same(t, binding.String()+": the total of "+name, page.TotalSize, len(c.want))
				}
				for _, task := range page.Tasks {
					got = append(got, slices.IndexFunc(tasks, func(sent *a2a.Task) bool { return sent.ID == task.ID }))
					same(t, "the artifacts", len(task.Artifacts), 0)
				}
				c.request.PageToken = page.NextPageToken
			}
			same(t, binding.String()+": "+name, got, c.want)
		}
	}

	list := func(query string) string {
		reply := harness.Fetch(t, "GET", s.URL+"/a2a/rest/tasks?"+query, a.Header, "")
		if reply.Status == 200 {
			harness.RequireStrict(t, "ListTasks", []byte(reply.Body))
		}
		return reply.Body
	}
	since := list("includeArtifacts=true&historyLength=0&statusTimestampAfter=" + url.QueryEscape(tasks[2].Status.Timestamp.Format(time.RFC3339Nano)))
	same(t, "a list since a time", []string{at(since, "totalSize"), at(since, "tasks.2.artifacts.0.artifactId"), at(since, "tasks.2.history")}, []string{"3", "response", ""})
	same(t, "an empty list", list("contextId=none"), `{"tasks":[],"totalSize":0,"pageSize":50,"nextPageToken":""}`)
	for query, cause := range map[string]string{
		"pageSize=101": "pageSize", "pageSize=-1": "pageSize", "pageSize=ten": "pagesize", "pageToken=nope": "pageToken",
		"status=done": "task state", "historyLength=-1": "historyLength", "statusTimestampAfter=today": "today",
	} {
		harness.ExpectWords(t, list(query), "INVALID_ARGUMENT", cause)
	}
}

func TestAnonymousCallersListOneConversation(t *testing.T) {
	t.Parallel()
	_, s := harness.Pair(t, nil)
	task := s.Send("hi")
	s.Send("another conversation")
	harness.ExpectError(t, s.Call("ListTasks", struct{}{}, nil), -32602, "contextId")
	var list a2a.ListTasksResponse
	check(s.Call("ListTasks", &a2a.ListTasksRequest{ContextID: task.ContextID, IncludeArtifacts: true}, &list))
	same(t, "the list", list.Tasks, []*a2a.Task{task})
}
