package affinity

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/task"
)

const listTimeout = 10 * time.Second

// ListTasks merges a page from every replica. It fails rather than leave one out.
func (r *Router) ListTasks(ctx context.Context, request *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	list, err := r.engine.ListTasks(ctx, request)
	if err != nil || r.Local == nil {
		return list, err
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	type answer struct {
		page *a2a.ListTasksResponse
		err  error
	}
	answers := each(r.current().others, func(p peer) answer {
		page, err := &a2a.ListTasksResponse{}, errOwnerAway
		if !p.stalled() {
			page, err = only(forward[*a2a.ListTasksResponse](ctx, r, &p, call.ListTasks, request))
		}
		if errors.Is(err, errOwnerAway) && len(p.Holds) == 0 {
			return answer{page: &a2a.ListTasksResponse{}} // It never was there, or has handed over.
		}
		return answer{page, err}
	})

	more := list.NextPageToken != ""
	for _, a := range answers {
		if a.err != nil {
			return nil, a.err
		}
		list.Tasks = append(list.Tasks, a.page.Tasks...)
		list.TotalSize += a.page.TotalSize
		more = more || a.page.NextPageToken != ""
	}
	slices.SortFunc(list.Tasks, func(a, b *a2a.Task) int {
		return cmp.Or(b.Status.Timestamp.Compare(*a.Status.Timestamp), cmp.Compare(b.ID, a.ID))
	})
	list.Tasks = slices.CompactFunc(list.Tasks, func(a, b *a2a.Task) bool { return a.ID == b.ID }) // In mid-handover.
	if len(list.Tasks) > list.PageSize || more {
		list.Tasks = list.Tasks[:min(len(list.Tasks), list.PageSize)]
		list.NextPageToken = task.PageToken(list.Tasks[len(list.Tasks)-1])
	}
	return list, nil
}
