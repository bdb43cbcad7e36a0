package local

import (
	"iter"
	"strings"
)

// backend is an ordered table with transactions: a file, or memory.
type backend interface {
	view(read func(table) error) error
	// update is durable when it returns. The function must fail, if at all, before it
	// writes anything that cannot stand: its transaction may be shared with others.
	update(write func(table) error) error
	close() error
}

// table is valid within a transaction, as are the values that it returns.
type table interface {
	get(key string) ([]byte, bool)
	put(key string, value []byte)
	delete(key string)
	// ascend yields the keys from the given one upward, descend those below it downward.
	ascend(from string) iter.Seq[string]
	descend(below string) iter.Seq[string]
}

// keysAfter yields, without the prefix, the keys that have it and sort from prefix+from.
func keysAfter(t table, prefix, from string) iter.Seq[string] {
	return within(prefix, t.ascend(prefix+from))
}

func within(prefix string, keys iter.Seq[string]) iter.Seq[string] {
	return func(yield func(string) bool) {
		for key := range keys {
			if rest, ok := strings.CutPrefix(key, prefix); !ok || !yield(rest) {
				return
			}
		}
	}
}
