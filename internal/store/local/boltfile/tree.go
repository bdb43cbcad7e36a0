package boltfile

import (
	"bytes"
	"iter"
)

// maxDepth is far beyond any real tree, and ends a cycle.
const maxDepth = 32

// Tree reads the table as one commit left it. It checks every page on its way, and the
// entries on both sides of a key, so that even a miss is certain. It panics at damage,
// which [Guard] turns into an error. It is for one goroutine.
type Tree struct {
	image  image
	root   page
	loaded map[uint64]page
	// height is the depth at which every leaf must be, or zero if that is not checked.
	height int
}

// node is a page, and the key below which all of its keys must be, if there is one.
type node struct {
	page
	limit []byte
	depth int
}

func (t *Tree) child(parent node, i int) node {
	id := parent.child(i)
	child := node{page: t.loaded[id], limit: parent.limit, depth: parent.depth + 1}
	if child.page == nil {
		child.page = t.image.load(id)
		t.loaded[id] = child.page
	}
	if i+1 < parent.count() {
		child.limit = parent.key(i + 1)
	}
	overreaches := child.limit != nil && bytes.Compare(child.key(child.count()-1), child.limit) >= 0
	tooHigh := !child.isBranch() && child.depth < t.height
	if overreaches || tooHigh || !bytes.Equal(child.key(0), parent.key(i)) || child.depth > maxDepth {
		panic(damage("page %d is out of place", id))
	}
	return child
}

// measureHeight looks at both ends, since one wrong page can shorten only one of them.
func (t *Tree) measureHeight() {
	height := 0
	for _, key := range []string{"", "\xff"} {
		survives(func() {
			for n := (node{page: t.root}); n.isBranch(); n = t.child(n, n.search(key)) {
				height = max(height, n.depth+1)
			}
		})
	}
	t.height = height
}

// walk starts at the last entry that is not past the key, and steps by 1 or -1.
func (t *Tree) walk(n node, key string, step int, visit func(entry) bool) (more bool) {
	for i := n.search(key); 0 <= i && i < n.count(); i += step {
		if n.isBranch() {
			more = t.walk(t.child(n, i), key, step, visit)
		} else {
			more = visit(t.image.entry(n.page, i))
		}
		if !more {
			return false
		}
	}
	return true
}

func (t *Tree) entries(from string, visit func(entry) bool) {
	t.walk(node{page: t.root}, from, 1, func(e entry) bool { return string(e.key) < from || visit(e) })
}

func (t *Tree) find(key string) (found entry, ok bool) {
	t.entries(key, func(e entry) bool {
		found, ok = e, string(e.key) == key
		return false
	})
	return found, ok
}

// Get returns a value that is valid only as long as the tree.
func (t *Tree) Get(key string) ([]byte, bool) {
	found, ok := t.find(key)
	if !ok {
		return nil, false
	}
	return found.read(), true
}

// Ascend yields the keys from the given one upward.
func (t *Tree) Ascend(from string) iter.Seq[string] {
	return func(yield func(string) bool) {
		t.entries(from, func(e entry) bool { return yield(string(e.key)) })
	}
}

// Descend yields the keys below the given one, downward.
func (t *Tree) Descend(below string) iter.Seq[string] {
	return func(yield func(string) bool) {
		t.find(below) // A damaged branch could hide keys in the next leaf.
		t.walk(node{page: t.root}, below, -1, func(e entry) bool { return string(e.key) >= below || yield(string(e.key)) })
	}
}

// checkSiblings checks the pages that bbolt may merge when the key is deleted.
func (t *Tree) checkSiblings(key string) {
	for n := (node{page: t.root}); n.isBranch(); {
		i := n.search(key)
		t.child(n, max(i-1, 0))
		t.child(n, min(i+1, n.count()-1))
		n = t.child(n, i)
	}
}

// digest reads the whole table, and adds up its checksums.
func (t *Tree) digest() (sum uint32) {
	t.entries("", func(e entry) bool {
		e.read()
		sum += e.sum
		return true
	})
	return sum
}
