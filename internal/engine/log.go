package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/internal/budget"
	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
)

const (
	// maxLagBytes is how far a stream may fall behind before it is dropped.
	maxLagBytes = 16 << 20
	// entryOverhead is about what an unread entry costs beside its contents.
	entryOverhead = 1 << 10
)

// log is the tail of a task's log: the entries that some cursor has yet to read.
// Publishing never waits for a reader.
type log struct {
	mu      sync.Mutex
	cursors []*cursor
}

// logEntry is shared by the cursors that have yet to read it.
type logEntry struct {
	event *call.Event
	// outcome is set on the entry that pauses or finishes the task.
	outcome *outcome
	// lag is what the entry counts toward maxLagBytes. An answer counts nothing, so that a
	// large one cannot cost a reader its outcome.
	lag int
	// memory is kept until the last reader is done, and then shrinks by refund.
	memory *budget.Share
	refund int

	published time.Time
	readers   int
}

func (e *logEntry) release() {
	e.readers--
	if e.readers > 0 {
		return
	}
	if e.refund > 0 {
		e.memory.Shrink(e.refund)
	}
	e.memory.Release()
}

// cursor is one reader's place in a log. The log's lock guards its backlog.
type cursor struct {
	task *activeTask
	// wantsProgress is false for a blocking caller, who reads only outcomes.
	wantsProgress bool
	wake          chan struct{}

	backlog []*logEntry
	lag     int
	dropped error
}

func (l *log) open(task *activeTask, wantsProgress bool) *cursor {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := &cursor{task: task, wantsProgress: wantsProgress, wake: make(chan struct{}, 1)}
	l.cursors = append(l.cursors, c)
	return c
}

func (l *log) hasCursors() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.cursors) > 0
}

func (l *log) streams() (count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.cursors {
		if c.wantsProgress {
			count++
		}
	}
	return count
}

func (l *log) publish(entry *logEntry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	entry.memory.Retain()
	entry.published, entry.readers = time.Now(), 1
	defer entry.release()
	l.cursors = slices.DeleteFunc(l.cursors, func(c *cursor) bool {
		if c.lag > maxLagBytes {
			c.dropAsSlow()
			return true
		}
		if c.wantsProgress || entry.outcome != nil {
			entry.readers++
			c.backlog = append(c.backlog, entry)
			c.lag += entry.lag + entryOverhead
			c.signal()
		}
		return false
	})
}

// interrupt ends every cursor with an error, once it has read what there is.
func (l *log) interrupt(reason error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.cursors {
		c.dropped = reason
		c.signal()
	}
	l.cursors = nil
}

func (c *cursor) signal() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *cursor) drop(reason error) {
	for _, unread := range c.backlog {
		unread.release()
	}
	c.backlog, c.lag, c.dropped = nil, 0, reason
	c.signal()
}

func (c *cursor) dropAsSlow() {
	c.task.registry.Metrics.DroppedSubscribers.Inc()
	c.drop(errTooSlow)
}

// follow passes entries to read, in order, until that returns false.
func (c *cursor) follow(ctx context.Context, read func(*logEntry) bool) error {
	for closed := false; ; {
		entry, err := c.next()
		switch {
		case err != nil:
			return err
		case entry != nil:
			if !c.pass(entry, read) {
				return nil
			}
			continue
		case closed:
			return ErrClosed
		}
		select {
		case <-c.wake:
		case <-c.task.registry.closed:
			closed = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// next returns nil if the cursor is at the log's end.
func (c *cursor) next() (*logEntry, error) {
	c.task.log.mu.Lock()
	defer c.task.log.mu.Unlock()
	if len(c.backlog) == 0 {
		return nil, c.dropped
	}
	entry := c.backlog[0]
	if time.Since(entry.published) > budget.Patience && c.lag > budget.Small && entry.memory.InTheWay() {
		c.dropAsSlow()
		return nil, c.dropped
	}
	c.backlog[0] = nil
	c.backlog = c.backlog[1:]
	c.lag -= entry.lag + entryOverhead
	return entry, nil
}

func (c *cursor) pass(entry *logEntry, read func(*logEntry) bool) bool {
	defer func() {
		c.task.log.mu.Lock()
		defer c.task.log.mu.Unlock()
		entry.release()
	}()
	return read(entry)
}

// close does nothing to a nil cursor.
func (c *cursor) close() {
	if c == nil {
		return
	}
	l := &c.task.log
	l.mu.Lock()
	l.cursors = slices.DeleteFunc(l.cursors, func(other *cursor) bool { return other == c })
	c.drop(nil)
	l.mu.Unlock()
	c.task.registry.release(c.task)
}

// skipBacklog moves a cursor, if there is one, past entries that its reader's snapshot shows.
func (c *cursor) skipBacklog() {
	if c != nil {
		c.task.log.mu.Lock()
		defer c.task.log.mu.Unlock()
		c.drop(nil)
	}
}
