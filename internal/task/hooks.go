package task

import (
	"cmp"
	"context"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/uuid"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/push"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

const maxHooks = 10

var errNoPush = call.Errorf(a2a.ErrPushNotificationNotSupported, "push notifications are off; the operator can allow hosts in A2A_PUSH_ALLOWED_HOSTS")

func (e *Engine) checkHook(config *a2a.PushConfig) error {
	if e.Push == nil {
		return errNoPush
	}
	return e.Push.Check(config)
}

// withHooks is owned for the four push methods.
func (e *Engine) withHooks(ctx context.Context, id a2a.TaskID, use func(*live) error) error {
	if e.Push == nil {
		return errNoPush
	}
	return e.owned(ctx, id, use)
}

// addHook replaces the hook with the same id. Without an id, that is the one with the same URL.
func (r *record) addHook(config a2a.PushConfig, version a2a.ProtocolVersion) (*a2a.PushConfig, error) {
	if same := slices.IndexFunc(r.Hooks, func(h push.Hook) bool { return h.Config.URL == config.URL }); same >= 0 {
		config.ID = cmp.Or(config.ID, r.Hooks[same].Config.ID)
	}
	config.TaskID, config.ID = r.Task.ID, cmp.Or(config.ID, uuid.NewString())
	if r.removeHook(config.ID); len(r.Hooks) >= maxHooks {
		return nil, invalid("a task can have at most %d push configurations", maxHooks)
	}
	r.Hooks = append(r.Hooks, push.Hook{Config: config, Version: version})
	return &config, nil
}

func (r *record) removeHook(id string) {
	r.Hooks = slices.DeleteFunc(slices.Clone(r.Hooks), func(h push.Hook) bool { return h.Config.ID == id })
}

func (e *Engine) CreateTaskPushConfig(ctx context.Context, request *a2a.PushConfig) (config *a2a.PushConfig, err error) {
	err = e.withHooks(ctx, request.TaskID, func(t *live) (err error) {
		if err := e.checkHook(request); err != nil {
			return err
		}
		next := *t.record
		if config, err = next.addHook(*request, call.From(ctx).Version); err != nil {
			return err
		}
		// A caller who registers just after a quick turn would otherwise wait for ever.
		owed := next.Hooks[len(next.Hooks)-1:]
		if t.record.Undelivered && len(t.outboxes) == 0 {
			owed = next.Hooks
		}
		next.Undelivered = !next.running()
		if err := e.commitHooks(t, &next); err != nil || next.running() {
			return err
		}
		e.notify(t, owed)
		return nil
	})
	return config, err
}

func (e *Engine) GetTaskPushConfig(ctx context.Context, request *a2a.GetTaskPushConfigRequest) (config *a2a.PushConfig, err error) {
	err = e.withHooks(ctx, request.TaskID, func(t *live) error {
		for _, hook := range t.record.Hooks {
			if request.ID == "" || hook.Config.ID == request.ID { // In 0.3 the id is optional.
				config = &hook.Config
				return nil
			}
		}
		return call.Errorf(a2a.ErrTaskNotFound, "the task has no such push configuration")
	})
	return config, err
}

func (e *Engine) ListTaskPushConfigs(ctx context.Context, request *a2a.ListTaskPushConfigRequest) (*a2a.ListTaskPushConfigResponse, error) {
	list := &a2a.ListTaskPushConfigResponse{Configs: []*a2a.PushConfig{}}
	return list, e.withHooks(ctx, request.TaskID, func(t *live) error {
		for _, hook := range t.record.Hooks {
			list.Configs = append(list.Configs, &hook.Config)
		}
		return nil
	})
}

func (e *Engine) DeleteTaskPushConfig(ctx context.Context, request *a2a.DeleteTaskPushConfigRequest) error {
	return e.withHooks(ctx, request.TaskID, func(t *live) error {
		next := *t.record
		if next.removeHook(request.ID); len(next.Hooks) == len(t.record.Hooks) {
			return nil
		}
		err := e.commitHooks(t, &next)
		if box := t.outboxes[request.ID]; err == nil && box != nil {
			box.cancel()
			delete(t.outboxes, request.ID)
		}
		return err
	})
}

// commitHooks leaves alone a task that runs elsewhere: a commit would take over its lease.
func (e *Engine) commitHooks(t *live, next *record) error {
	if t.record.running() && t.turn == nil {
		return store.ErrConflict
	}
	return e.commit(t, next, store.Change{})
}
