package local

import (
	"context"

	"github.com/a2a-sidecar/a2a-sidecar/internal/wait"
)

// NodeID returns the id that this store has, or else the fresh one, which it keeps from
// then on. A store in trouble keeps it as soon as it can, unless it then turns out to have one.
// Only a closed store fails.
func (s *Store) NodeID(fresh string) (string, error) {
	kept, _ := read(s, func(from snapshot) (string, error) {
		id, _ := from.Get(nodeKey)
		return string(id), nil
	})
	if kept != "" {
		return kept, nil
	}
	if err := s.lifetime.Err(); err != nil {
		return "", errClosed
	}
	if !s.keepNodeID(fresh) {
		s.background.Go(func() {
			for wait.For(s.lifetime, retryInterval) && !s.keepNodeID(fresh) {
			}
		})
	}
	return fresh, nil
}

func (s *Store) keepNodeID(id string) bool {
	ctx, cancel := context.WithTimeout(s.lifetime, retryInterval)
	defer cancel()
	return s.update(ctx, write{urgency: cleanup}, func(l *ledger) error {
		if _, kept := l.table.Get(nodeKey); !kept {
			l.table.Put(nodeKey, []byte(id))
		}
		return nil
	}) == nil
}
