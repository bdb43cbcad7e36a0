package affinity

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/task"
)

const listTimeout = 10 * time.Second

// ListTasks merges a page from every replica. It fails rather than leave one out.
func (r *Router) ListTasks(ctx context.Context, request *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	if r.Local == nil {
		return r.engine.ListTasks(ctx, request)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, listTimeout, errOwnerAway)
	defer cancel()
	found := &merger{tasks: map[a2a.TaskID]*a2a.Task{}}
	seen := r.current()
	list, err := r.collect(ctx, request, seen, found)
	// As in a survey, what slipped between two replicas in a handover shows on a second look.
	if err == nil && slices.ContainsFunc(r.ask(ctx, task.Subject{}, seen.others), claim.unsettled) {
		list, err = r.collect(ctx, request, r.refresh(), found)
	}
	if err != nil {
		return nil, err
	}
	list.Tasks, list.NextPageToken = found.page(list.PageSize)
	return list, nil
}

// merger puts the replicas' pages together.
type merger struct {
	tasks map[a2a.TaskID]*a2a.Task
	// horizon is the newest task after which some replica has more, so the merged page cannot go past it.
	horizon *a2a.Task
}

func newestFirst(a, b *a2a.Task) int {
	return cmp.Or(b.Status.Timestamp.Compare(*a.Status.Timestamp), cmp.Compare(b.ID, a.ID))
}

func (m *merger) add(page *a2a.ListTasksResponse) {
	for _, listed := range page.Tasks {
		m.tasks[listed.ID] = listed
	}
	if page.NextPageToken != "" {
		if last := page.Tasks[len(page.Tasks)-1]; m.horizon == nil || newestFirst(last, m.horizon) < 0 {
			m.horizon = last
		}
	}
}

func (m *merger) page(size int) (tasks []*a2a.Task, nextToken string) {
	tasks = slices.AppendSeq([]*a2a.Task{}, maps.Values(m.tasks))
	slices.SortFunc(tasks, newestFirst)
	last := m.horizon
	if len(tasks) > size && (last == nil || newestFirst(tasks[size-1], last) < 0) {
		last = tasks[size-1]
	}
	if last == nil {
		return tasks, ""
	}
	return slices.DeleteFunc(tasks, func(t *a2a.Task) bool { return newestFirst(t, last) > 0 }), task.PageToken(last)
}

// collect is gather, tried again if a peer is silent: it may only just have left.
func (r *Router) collect(ctx context.Context, request *a2a.ListTasksRequest, seen *view, found *merger) (*a2a.ListTasksResponse, error) {
	list, err := r.gather(ctx, request, seen, found)
	if errors.Is(err, errOwnerAway) {
		return r.gather(ctx, request, r.refresh(), found)
	}
	return list, err
}

// gather adds every replica's page to found. Its result has their total.
func (r *Router) gather(ctx context.Context, request *a2a.ListTasksRequest, seen *view, found *merger) (*a2a.ListTasksResponse, error) {
	own, err := r.engine.ListTasks(ctx, request)
	if err != nil {
		return nil, err
	} else if seen.blind {
		return nil, errNoPeers
	}
	type answer struct {
		page *a2a.ListTasksResponse
		err  error
	}
	// A peer that holds nothing has handed over, or never was there.
	peers := slices.DeleteFunc(slices.Clone(seen.others), func(p peer) bool { return len(p.Holds) == 0 })
	answers := each(peers, func(p peer) answer {
		if p.failure != nil {
			return answer{err: errOwnerAway}
		}
		page, err := only(forward[*a2a.ListTasksResponse](ctx, r, &p, call.ListTasks, request))
		return answer{page, err}
	})

	list := &a2a.ListTasksResponse{PageSize: own.PageSize}
	for _, a := range append(answers, answer{page: own}) {
		if a.err != nil {
			err = a.err
			continue
		}
		list.TotalSize += a.page.TotalSize
		found.add(a.page)
	}
	return list, err
}
