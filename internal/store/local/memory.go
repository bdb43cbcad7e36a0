package local

import (
	"iter"
	"sync"

	"github.com/tidwall/btree"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
)

// Memory returns a store that ends with the process.
func Memory(options store.Options) *Store {
	return &Store{backend: &memory{}, options: options}
}

type memory struct {
	mu   sync.RWMutex
	tree btree.Map[string, []byte]
}

func (m *memory) view(read func(table) error) error {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return read(m)
}

func (m *memory) update(write func(table) error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return write(m)
}

func (m *memory) close() error { return nil }

func (m *memory) get(key string) ([]byte, bool) { return m.tree.Get(key) }
func (m *memory) put(key string, value []byte)  { m.tree.Set(key, value) }
func (m *memory) delete(key string)             { m.tree.Delete(key) }

func (m *memory) ascend(from string) iter.Seq[string] {
	return func(yield func(string) bool) {
		m.tree.Ascend(from, func(key string, _ []byte) bool { return yield(key) })
	}
}

func (m *memory) descend(below string) iter.Seq[string] {
	return func(yield func(string) bool) {
		m.tree.Descend(below, func(key string, _ []byte) bool { return key == below || yield(key) })
	}
}
