package delegate

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/golang-lru/v2"
	"go.opentelemetry.io/otel/trace"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/adapter/remote"
)

// maxStopped bounds the ids that are remembered of turns that were cut short.
const maxStopped = 8192

// parent is a running turn, whose agent may call delegates.
type parent struct {
	*adapter.Turn
	// ctx has the turn's deadline and span, and ends with the turn.
	ctx      context.Context
	emit     func(adapter.Event)
	children sync.WaitGroup

	mu sync.Mutex
	// threads are those that the turn has used, by their keys in its memory.
	threads map[string]json.RawMessage
}

func memoryKey(delegate string) string { return "delegate/" + delegate }

func (p *parent) recall(delegate string) remote.Thread {
	p.mu.Lock()
	defer p.mu.Unlock()
	if used, ok := p.threads[memoryKey(delegate)]; ok {
		return remote.ReadThread(used)
	}
	return remote.ReadThread(p.Memory[memoryKey(delegate)])
}

func (p *parent) remember(delegate string, thread remote.Thread) {
	p.mu.Lock()
	defer p.mu.Unlock()
	value := adapter.Remember{Key: memoryKey(delegate), Value: thread.JSON()}
	p.threads[value.Key] = value.Value
	p.emit(value)
}

// ownThreads are those in which a paused child waits on this turn's task. Call it once no child runs.
func (p *parent) ownThreads() map[string]json.RawMessage {
	threads := map[string]json.RawMessage{}
	if p.Resumes {
		maps.Copy(threads, p.Memory)
	}
	maps.Copy(threads, p.threads)
	return threads
}

// clues are what a call says about the turn that caused it. Any may be empty.
type clues struct {
	messageID, requestID, session string
	span                          trace.SpanContext
}

// ids are those that may be a turn's own, or its session's.
func (c clues) ids() []string {
	// The framework also names a session by its key, tenant:agent:session.
	return []string{c.messageID, c.requestID, c.session[strings.LastIndex(c.session, ":")+1:]}
}

// areWithin reports whether a call that is tied to a turn is also in that turn's conversation.
// A trace alone does not outweigh another session's id, since users can share a trace.
func (c clues) areWithin(p *parent) bool {
	return c.session == "" || slices.Contains(c.ids(), p.ID) || slices.Contains(c.ids(), p.Session)
}

// parents finds the running turn that caused a call.
type parents struct {
	mu sync.Mutex
	// byID has each turn under its own id and under its session's, which are both UUIDs.
	byID    map[string]*parent
	byTrace map[trace.TraceID]map[*parent]bool
	// stopped has the ids of turns that were canceled or timed out. Their agent works on, unaware.
	stopped *lru.Cache[string, bool]
}

func newParents() *parents {
	stopped, _ := lru.New[string, bool](maxStopped)
	return &parents{byID: map[string]*parent{}, byTrace: map[trace.TraceID]map[*parent]bool{}, stopped: stopped}
}

func (all *parents) add(p *parent) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.byID[p.ID], all.byID[p.Session] = p, p
	all.stopped.Remove(p.Session)
	if id := trace.SpanContextFromContext(p.ctx).TraceID(); id.IsValid() {
		if all.byTrace[id] == nil {
			all.byTrace[id] = map[*parent]bool{}
		}
		all.byTrace[id][p] = true
	}
}

func (all *parents) remove(p *parent, stopped bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, id := range []string{p.ID, p.Session} {
		if delete(all.byID, id); stopped {
			all.stopped.Add(id, true)
		}
	}
	id := trace.SpanContextFromContext(p.ctx).TraceID()
	if delete(all.byTrace[id], p); len(all.byTrace[id]) == 0 {
		delete(all.byTrace, id)
	}
	if stopped && id.IsValid() {
		all.stopped.Add(id.String(), true)
	}
}

// tie returns the turn behind a call, or nil, and counts the call among its children.
func (all *parents) tie(c clues) (p *parent, stopped bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if p, stopped = all.find(c); p != nil {
		p.children.Add(1)
	}
	return p, stopped
}

func (all *parents) find(c clues) (p *parent, stopped bool) {
	for _, id := range c.ids() {
		if p, stopped = all.byID[id], all.stopped.Contains(id); p != nil || stopped {
			return p, stopped
		}
	}
	// Turns of different users can share a trace, and a guess could join their conversations.
	turns, stopped := all.byTrace[c.span.TraceID()], all.stopped.Contains(c.span.TraceID().String())
	if len(turns) == 1 && !stopped {
		for p := range turns {
			return p, false
		}
	}
	return nil, stopped && len(turns) == 0
}
