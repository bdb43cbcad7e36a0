package peers

import (
	"fmt"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/engine"
)

func TestAMergedPageStopsWhereAShortPageDoes(t *testing.T) {
	at := func(seconds int64) *a2a.Task {
		return &a2a.Task{ID: a2a.TaskID(fmt.Sprint(seconds)), Status: a2a.TaskStatus{Timestamp: new(time.Unix(seconds, 0))}}
	}
	m := &merger{tasks: map[a2a.TaskID]*a2a.Task{}, size: 3}
	m.add(&a2a.ListTasksResponse{Tasks: []*a2a.Task{at(9), at(2), at(1)}})
	m.add(&a2a.ListTasksResponse{Tasks: []*a2a.Task{at(8)}, NextPageToken: "more"})
	if page := m.page(); len(page.Tasks) != 2 || page.NextPageToken != engine.PageToken(at(8)) {
		t.Errorf("the page has %d tasks, and would skip what follows the second", len(page.Tasks))
	}
}
