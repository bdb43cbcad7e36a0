package delegate

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/adapter/remote"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

const storeLimit = 10 * time.Second

// conversation is where a call finds its thread with a delegate, and leaves it for the next call.
type conversation struct {
	key string
	// parent keeps the thread in its memory, so that it moves between replicas with
	// the parent's task. Without one, the thread is a note in the store.
	parent *parent
	// handle is set if nothing else names the conversation.
	handle    string
	mustExist bool
}

func conversationOf(r *request, p *parent) conversation {
	key := func(names ...string) string {
		return fmt.Sprintf("%s/%x", memoryKey(r.delegate.name), sha256.Sum256(fmt.Appendf(nil, "%q", names)))
	}
	switch {
	case r.handle != "":
		return conversation{key: key("handle", r.handle), handle: r.handle, mustExist: true}
	case p != nil && r.areWithin(p):
		return conversation{key: key("parent", p.Session), parent: p}
	case r.session != "":
		return conversation{key: key("session", r.tenant, r.session)}
	default:
		handle := rand.Text()
		return conversation{key: key("handle", handle), handle: handle}
	}
}

// threads keeps conversations apart, and lets one call at a time go on with each.
type threads struct {
	store store.Store
	// busy maps a conversation's key to a channel that closes when its call ends.
	busy sync.Map
}

func (t *threads) lock(ctx context.Context, c conversation) (unlock func(), err error) {
	for mine := make(chan struct{}); ; {
		holder, taken := t.busy.LoadOrStore(c.key, mine)
		if !taken {
			return func() { t.busy.Delete(c.key); close(mine) }, nil
		}
		released, _ := holder.(chan struct{})
		select {
		case <-released:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (t *threads) load(ctx context.Context, c conversation, delegate string) (remote.Thread, error) {
	if c.parent != nil {
		return c.parent.recall(delegate), nil
	}
	note, err := t.store.Note(ctx, c.key, store.AnySize)
	switch missing := errors.Is(err, store.ErrNotFound); {
	case missing && c.mustExist:
		return remote.Thread{}, refusal(http.StatusNotFound, "the handle is unknown or has expired; leave it out to start afresh")
	case err != nil && !missing:
		slog.Warn("a delegate's conversation was not read", "delegate", delegate, "error", err)
		return remote.Thread{}, refusal(http.StatusServiceUnavailable, "the sidecar's store is away; try again shortly")
	}
	return remote.ReadThread(note.Value), nil
}

// save never fails a call: the delegate has done its work, and the answer must not be lost.
func (t *threads) save(ctx context.Context, c conversation, delegate string, thread remote.Thread) {
	if c.parent != nil {
		c.parent.remember(delegate, thread)
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeLimit)
	defer cancel()
	note := store.Note{Key: c.key, Updated: time.Now().UTC().Truncate(time.Millisecond), Value: thread.JSON()}
	if err := t.store.Commit(ctx, store.Change{Notes: []store.Note{note}}); err != nil {
		slog.Warn("a delegate's conversation was not stored", "delegate", delegate, "error", err)
	}
}
