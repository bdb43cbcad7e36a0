// Package budget bounds the memory that requests, answers and replies hold at one time.
//
// Each call and each turn has a [Share] of one pool. New work that finds no room is
// refused, and everything else waits. Waiting cannot deadlock, because a share may leave
// the pool for an overdraft, and the largest overdraft may grow as it needs.
package budget

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

// ErrNoRoom refuses new work, or a read that has waited in vain.
var ErrNoRoom = errors.New("too many large requests, answers and reads are under way (A2A_MAX_BYTES_IN_FLIGHT)")

// The headroom lies above the limit. The smaller a need, the more of the headroom it may
// use, so that new work cannot stall the turns that are running, and neither can keep a
// caller from reading or canceling a task.
const (
	headroom = 16 << 20
	// SmallRequestBytes is the size of a request that may use a quarter of it.
	SmallRequestBytes = 32 << 10
	// SmallShareBytes is the size of a step in a share's growth that may use half of it, and of a whole share that may
	// use five eighths. A read of that size may use all.
	SmallShareBytes = 128 << 10
	// tinyRequestBytes is the size of a request that may use all of it.
	tinyRequestBytes = 2 << 10
)

// Budget is safe for concurrent use. Its lock is the innermost of the server's.
type Budget struct {
	limit   int
	metrics *telemetry.Metrics

	mu         sync.Mutex
	pool       ledger
	overdrafts overdrafts
	// waiters are in order of arrival.
	waiters []*waiter
}

type waiter struct {
	share *Share
	bytes int
	since time.Time
	// accepted is true for a turn, which cannot be refused any more.
	accepted bool
	granted  chan struct{}
}

// New returns a budget whose pool has so many bytes.
func New(limit int, metrics *telemetry.Metrics) *Budget {
	return &Budget{limit: limit, metrics: metrics, overdrafts: overdrafts{}}
}

// Open returns an empty share, which must be released.
func (b *Budget) Open(principal string) *Share {
	return &Share{budget: b, principal: principal, users: 1}
}

func (b *Budget) fits(s *Share, bytes int) bool {
	limit := b.limit
	if s.size+bytes <= SmallShareBytes {
		limit += headroom * 5 / 8
	} else if bytes <= SmallShareBytes || b.staysLight(s.principal, bytes) {
		limit += headroom / 2
	}
	return b.pool.fits(s.principal, bytes, limit)
}

// staysLight reports whether a principal would still hold little. It may then use half of
// the headroom, since another's small needs may have taken the room that was left for it.
func (b *Budget) staysLight(principal string, bytes int) bool {
	return b.heldBy(principal)+bytes <= b.little()
}

// little bounds what a light principal holds, and the sum of all overdrafts but the largest.
func (b *Budget) little() int { return b.limit / 6 }

// hasRoom reports whether a share can grow where it is.
func (b *Budget) hasRoom(s *Share, bytes int) bool {
	if b.overdrafts.has(s) {
		return b.overdrafts.allow(s, bytes, b.little())
	}
	return b.fits(s, bytes)
}

// resize adds to a share, or takes from it, whether or not there is room.
func (b *Budget) resize(s *Share, bytes int) {
	s.size += bytes
	b.metrics.BytesInFlight.Add(float64(bytes))
	if !b.overdrafts.has(s) {
		b.pool.add(s.principal, bytes)
	}
}

func (b *Budget) wait(ctx context.Context, s *Share, bytes int, accepted bool) error {
	b.mu.Lock()
	if bytes == 0 || b.hasRoom(s, bytes) {
		b.resize(s, bytes)
		b.mu.Unlock()
		return nil
	}
	w := &waiter{share: s, bytes: bytes, since: time.Now(), accepted: accepted, granted: make(chan struct{})}
	b.waiters = append(b.waiters, w)
	if b.overdrafts[s.principal] == nil {
		b.grant()
	}
	b.mu.Unlock()

	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	place := slices.Index(b.waiters, w)
	if place < 0 {
		return nil // Granted at the last moment.
	}
	b.waiters = slices.Delete(b.waiters, place, place+1)
	return context.Cause(ctx)
}

// grant serves the waiters that there is room for, in the pool or else on an overdraft.
func (b *Budget) grant() {
	for principal, s := range b.overdrafts {
		if s.size == 0 || b.pool.fits(principal, s.size, b.limit) {
			delete(b.overdrafts, principal)
			b.pool.add(principal, s.size)
		}
	}
	b.grantThoseThatFit()
	for s := b.nextToOverdraw(); s != nil; s = b.nextToOverdraw() {
		b.overdrafts[s.principal] = s
		b.pool.add(s.principal, -s.size)
		b.grantThoseThatFit()
	}
}

// nextToOverdraw returns the first waiter who may, of the principal that holds the least, or nil.
func (b *Budget) nextToOverdraw() (next *Share) {
	for _, w := range b.waiters {
		s := w.share
		comesFirst := next == nil || b.pool.held[s.principal] < b.pool.held[next.principal]
		if comesFirst && b.overdrafts[s.principal] == nil && b.overdrafts.allow(s, w.bytes, b.little()) {
			next = s
		}
	}
	return next
}

func (b *Budget) grantThoseThatFit() {
	b.waiters = slices.DeleteFunc(b.waiters, func(w *waiter) bool {
		if !b.hasRoom(w.share, w.bytes) {
			return false
		}
		b.resize(w.share, w.bytes)
		close(w.granted)
		return true
	})
}

func (b *Budget) hasTurnWaiting(principal string) bool {
	return slices.ContainsFunc(b.waiters, func(w *waiter) bool { return w.accepted && w.share.principal == principal })
}

func (b *Budget) heldBy(principal string) int {
	if s := b.overdrafts[principal]; s != nil {
		return b.pool.held[principal] + s.size
	}
	return b.pool.held[principal]
}
