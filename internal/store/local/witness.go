package local

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store/local/boltfile"
)

// candidate is one copy of a header in a damaged file. A record has entries in three parts
// of the table: its header, its body and its principal's list. They are the witnesses to
// whether the copy is current, as far as the latest commit can still be read.
type candidate struct {
	header
	origin boltfile.Origin
	// firstFormat is true if the header does not describe its body.
	firstFormat bool
	// confirmed and denied count the witnesses.
	confirmed, denied int
}

func (c *candidate) fits(body []byte) bool { return c.firstFormat || c.describes(body) }

func (c *candidate) ask(remains *boltfile.Remains, key string, agrees func([]byte) bool) {
	value, present, known := remains.Lookup(key)
	if present && agrees(value) {
		c.confirmed++
	} else if known {
		c.denied++
	}
}

// isFinal is true for what no later version can have changed.
func (c *candidate) isFinal() bool {
	return c.class == tombstoneClass || slices.Contains(finishedClasses, c.class)
}

func examine(remains *boltfile.Remains, found boltfile.Copy) *candidate {
	c := &candidate{origin: found.Origin}
	c.header, c.firstFormat = decodeFirstHeader(found.Key, found.Value)
	if !c.firstFormat {
		c.header = decodeHeader(found.Key, found.Value)
	}
	c.ask(remains, found.Key, func(value []byte) bool { return bytes.Equal(value, found.Value) })
	c.ask(remains, c.bodyKey(), c.fits)
	if lists := c.lists(); len(lists) > 0 && (!c.firstFormat || c.class != noteClass) {
		c.ask(remains, lists[0]+c.place(), func([]byte) bool { return true })
	}
	return c
}

// bestCandidate returns the highest version that no witness denies, or else the highest
// that one confirms. It returns nil if every copy is stale.
func bestCandidate(remains *boltfile.Remains, key string) *candidate {
	var candidates []*candidate
	for _, found := range remains.Copies(key) {
		candidates = append(candidates, examine(remains, found))
	}
	slices.SortStableFunc(candidates, func(a, b *candidate) int { return cmp.Compare(b.version, a.version) })
	best := slices.IndexFunc(candidates, func(c *candidate) bool { return c.denied == 0 })
	if best < 0 {
		best = slices.IndexFunc(candidates, func(c *candidate) bool { return c.confirmed > 0 })
	}
	if best < 0 {
		return nil
	}
	return candidates[best]
}

// findBody also takes a stray copy, since the header shows whether it is the right one.
func (c *candidate) findBody(remains *boltfile.Remains) ([]byte, bool) {
	if c.class == tombstoneClass {
		return nil, true
	}
	for _, found := range remains.Copies(c.bodyKey()) {
		if c.fits(found.Value) {
			return found.Value, true
		}
	}
	return nil, false
}
