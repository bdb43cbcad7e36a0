package budget

import (
	"context"
	"time"
)

// readLimit is how long a read waits for room before it is refused.
const readLimit = 15 * time.Second

// Share is the part of the budget that one call or turn holds.
type Share struct {
	budget    *Budget
	principal string

	// The budget's lock guards these.
	size, users int
}

// Sibling returns a new share of the same principal, for something with a shorter life.
func (s *Share) Sibling() *Share { return s.budget.Open(s.principal) }

// GrowOrRefuse adds room for new work, or gives [ErrNoRoom] at once. It never takes an
// overdraft, which a turn in a queue would keep from the turns ahead of it. Work that is
// too large for the pool counts as two thirds of it, so that it can pass alone, though not
// ahead of its principal's accepted work.
func (s *Share) GrowOrRefuse(bytes int) error {
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	limit := b.limit
	switch {
	case bytes <= tinyRequestBytes:
		limit += headroom
	case bytes <= SmallRequestBytes:
		// Thousands of these can be under way, so the adapter's copy of each counts too.
		limit, bytes = limit+headroom/4, 2*bytes
	case b.hasTurnWaiting(s.principal):
		return ErrNoRoom
	case b.staysLight(s.principal, bytes):
		limit += headroom / 2
	default:
		bytes = max(min(bytes, b.limit*2/3-s.size), 0)
	}
	if !b.pool.fits(s.principal, bytes, limit) {
		return ErrNoRoom
	}
	b.resize(s, bytes)
	return nil
}

// GrowOrTimeOut adds room for a read. It waits for a while, and then gives [ErrNoRoom].
func (s *Share) GrowOrTimeOut(ctx context.Context, bytes int) error {
	if s.TryGrow(bytes) || s.trySmallRead(bytes) {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, readLimit, ErrNoRoom)
	defer cancel()
	return s.budget.wait(ctx, s, bytes, false)
}

func (s *Share) trySmallRead(bytes int) bool {
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	fits := s.size+bytes <= SmallShareBytes && b.pool.fits(s.principal, bytes, b.limit+headroom)
	if fits {
		b.resize(s, bytes)
	}
	return fits
}

// Grow adds room for accepted work. It fails only when the context ends.
func (s *Share) Grow(ctx context.Context, bytes int) error {
	return s.budget.wait(ctx, s, bytes, true)
}

// TryGrow adds room if there is some now.
func (s *Share) TryGrow(bytes int) bool {
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	fits := b.hasRoom(s, bytes)
	if fits {
		b.resize(s, bytes)
	}
	return fits
}

// Shrink gives back room that is no longer used.
func (s *Share) Shrink(bytes int) {
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.resize(s, -min(bytes, s.size))
	b.grant()
}

// Size returns the bytes that the share holds.
func (s *Share) Size() int {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	return s.size
}

// Overdrawn reports whether the share has its principal's overdraft.
func (s *Share) Overdrawn() bool {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	return s.budget.overdrafts.has(s)
}

// Retain keeps the share until one more Release.
func (s *Share) Retain() *Share {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	s.users++
	return s
}

// Release gives the whole share back once its last user has called it.
func (s *Share) Release() {
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	s.users--
	if s.users == 0 {
		b.resize(s, -s.size)
		b.grant()
	}
}

// Force adds room for something that is in memory already, even past the limit.
func (s *Share) Force(bytes int) {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	s.budget.resize(s, bytes)
}
