package task

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/node"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

const (
	defaultPageSize = 50
	maxPageSize     = 100
)

func (e *Engine) GetTask(ctx context.Context, request *a2a.GetTaskRequest) (task *a2a.Task, err error) {
	if err := checkHistoryLength(request.HistoryLength); err != nil {
		return nil, err
	}
	err = e.owned(ctx, request.ID, func(t *live) error {
		task = t.snapshot(request.HistoryLength)
		return nil
	})
	return task, err
}

func (e *Engine) ListTasks(ctx context.Context, request *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	query, err := e.listQuery(call.From(ctx).Owner, request)
	if err != nil {
		return nil, err
	}
	ctx, cancel := storeContext()
	defer cancel()
	page, err := e.Store.List(ctx, query)
	if err != nil {
		return nil, storeFailure(err)
	}

	list := &a2a.ListTasksResponse{Tasks: []*a2a.Task{}, TotalSize: page.Total, PageSize: query.Limit}
	for _, stored := range page.Tasks {
		r, err := decodeRecord(stored)
		if err != nil {
			return nil, err
		}
		if !request.IncludeArtifacts {
			r.Task.Artifacts = nil
		}
		list.Tasks = append(list.Tasks, withHistory(r.Task, request.HistoryLength))
	}
	if page.More {
		list.NextPageToken = PageToken(list.Tasks[len(list.Tasks)-1])
	}
	return list, nil
}

func (e *Engine) listQuery(owner string, request *a2a.ListTasksRequest) (store.Query, error) {
	query := store.Query{MaxBytes: store.AnySize, Principal: owner, ContextID: request.ContextID, State: request.Status, Limit: cmp.Or(request.PageSize, defaultPageSize)}
	switch {
	case !e.TaskMode:
		return query, errNoTasks
	case owner == "" && request.ContextID == "":
		return query, invalid("contextId is required, because callers are not authenticated")
	case query.Limit < 1 || query.Limit > maxPageSize:
		return query, invalid("pageSize must be from 1 to %d", maxPageSize)
	}
	if request.StatusTimestampAfter != nil {
		query.Since = *request.StatusTimestampAfter
	}
	if request.PageToken != "" {
		var milliseconds int64
		token, _ := base64.RawURLEncoding.DecodeString(request.PageToken)
		if _, err := fmt.Sscanf(string(token), "%d %s", &milliseconds, &query.After.ID); err != nil || node.Of(query.After.ID) == "" {
			return query, invalid("pageToken is not one that an earlier page gave")
		}
		query.After.Updated = time.UnixMilli(milliseconds)
	}
	return query, cmp.Or(checkID("contextId", request.ContextID), checkHistoryLength(request.HistoryLength))
}

// PageToken is the cursor for the tasks after this one. It means the same on every replica.
func PageToken(last *a2a.Task) string {
	return base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%d %s", last.Status.Timestamp.UnixMilli(), last.ID))
}
