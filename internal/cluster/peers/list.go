package peers

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/cluster/link"
	"github.com/a2a-sidecar/a2a-sidecar/internal/cluster/mesh"
	"github.com/a2a-sidecar/a2a-sidecar/internal/engine"
)

const listTimeout = 10 * time.Second

// lister merges a page from every replica. It fails rather than leave one out.
type lister struct {
	mesh   *mesh.Mesh
	survey *mesh.Survey
}

func (l lister) list(ctx context.Context, caller call.Caller, request *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, listTimeout, link.ErrHolderAway)
	defer cancel()
	found := &merger{tasks: map[a2a.TaskID]*a2a.Task{}}
	collect := func(seen *mesh.View) error {
		err := l.gather(ctx, caller, request, seen, found)
		if errors.Is(err, link.ErrHolderAway) { // The silent peer may only just have left.
			return l.gather(ctx, caller, request, l.mesh.Roster.Refresh(), found)
		}
		return err
	}

	seen := l.mesh.Roster.Current()
	err := collect(seen)
	// As in a survey, what slipped between two replicas in a handover shows on a second look.
	if err == nil && slices.ContainsFunc(l.survey.Ask(ctx, mesh.Subject{}, seen.Others), mesh.Claim.Unsettled) {
		err = collect(l.mesh.Roster.Refresh())
	}
	if err != nil {
		return nil, err
	}
	return found.page(), nil
}

// gather adds every replica's page to found, and counts their total anew.
func (l lister) gather(ctx context.Context, caller call.Caller, request *a2a.ListTasksRequest, seen *mesh.View, found *merger) error {
	own, err := l.mesh.Engine.List(ctx, caller, request)
	if err != nil {
		return err
	}
	if seen.Blind {
		return mesh.ErrNoPeers
	}
	found.total, found.size = 0, own.Value.PageSize
	found.add(own.Value)

	type answer struct {
		page *a2a.ListTasksResponse
		err  error
	}
	// A peer that answers for no node has handed over, or never was there.
	peers := slices.DeleteFunc(slices.Clone(seen.Others), func(p mesh.Peer) bool { return len(p.Nodes) == 0 })
	for _, a := range mesh.Each(peers, func(p mesh.Peer) answer {
		if p.Failure != nil {
			return answer{err: link.ErrHolderAway}
		}
		reply, err := l.mesh.Remote(&p).List(ctx, caller, request)
		return answer{reply.Value, err}
	}) {
		if a.err != nil {
			err = a.err
		} else {
			found.add(a.page)
		}
	}
	return err
}

// merger puts the replicas' pages together.
type merger struct {
	tasks       map[a2a.TaskID]*a2a.Task
	total, size int
	// horizon is the newest task after which some replica has more, so the merged page cannot go past it.
	horizon *a2a.Task
}

func newestFirst(a, b *a2a.Task) int {
	return cmp.Or(b.Status.Timestamp.Compare(*a.Status.Timestamp), cmp.Compare(b.ID, a.ID))
}

func (m *merger) add(page *a2a.ListTasksResponse) {
	m.total += page.TotalSize
	for _, listed := range page.Tasks {
		m.tasks[listed.ID] = listed
	}
	if page.NextPageToken != "" {
		if last := page.Tasks[len(page.Tasks)-1]; m.horizon == nil || newestFirst(last, m.horizon) < 0 {
			m.horizon = last
		}
	}
}

func (m *merger) page() *a2a.ListTasksResponse {
	tasks := slices.AppendSeq([]*a2a.Task{}, maps.Values(m.tasks))
	slices.SortFunc(tasks, newestFirst)
	last := m.horizon
	if len(tasks) > m.size && (last == nil || newestFirst(tasks[m.size-1], last) < 0) {
		last = tasks[m.size-1]
	}
	page := &a2a.ListTasksResponse{Tasks: tasks, TotalSize: m.total, PageSize: m.size}
	if last != nil {
		page.Tasks = slices.DeleteFunc(tasks, func(t *a2a.Task) bool { return newestFirst(t, last) > 0 })
		page.NextPageToken = engine.PageToken(last)
	}
	return page
}
