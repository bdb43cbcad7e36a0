package boltfile

import "iter"

// maxMismatches bounds the work on a page of garbage, whose values may each span the file.
const maxMismatches = 16

func (p page) isWellFormed() bool {
	_, ok := p.measure()
	return ok
}

// elements yields those of a damaged page that lie within it. The first key begins where
// the elements end, which gives their number a second time. They never run on into the
// next page, whose own elements would pass for them.
func (p page) elements(pageSize int) iter.Seq[int] {
	return func(yield func(int) bool) {
		if len(p) < elementAt(1) {
			return
		}
		count := p.count()
		if first, _, _ := p.bounds(0); first < len(p) && first < maxPageSize {
			count = max(count, (first-headerBytes)/elementBytes)
		}
		for i := 0; i < count && elementAt(i+1) <= min(len(p), pageSize); i++ {
			key, _, end := p.bounds(i)
			if within := elementAt(i) < key && end <= len(p); (within || p.isBranch()) && !yield(i) {
				return
			}
		}
	}
}

func (p page) inlineBucket(i int) (page, bool) {
	value := p.value(i)
	if !p.isBucket(i) || len(value) < bucketBytes+headerBytes || len(value) > maxPageSize {
		return nil, false
	}
	return value[bucketBytes:], true
}

// appendIntact adds the entries that have the prefix and whose checksums match.
func (p page) appendIntact(found []entry, prefix string, pageSize int) []entry {
	if p.isBranch() {
		return found
	}
	mismatches := 0
	for i := range p.elements(pageSize) {
		if inline, ok := p.inlineBucket(i); ok {
			found = inline.appendIntact(found, prefix, pageSize)
		}
		if key := p.key(i); len(key) < len(prefix) || string(key[:len(prefix)]) != prefix {
			continue
		}
		if e, ok := p.intactEntry(i); ok {
			found = append(found, e)
		} else if !p.isBucket(i) || len(p.value(i)) > maxPageSize {
			mismatches++
		}
		if mismatches == maxMismatches {
			break
		}
	}
	return found
}

func (p page) intactEntry(i int) (entry, bool) {
	if i == 0 && len(p.value(i)) > largeValue {
		if e := withSumAfterKey(p, i); e.intact() {
			return e, true
		}
	}
	e := withSumAfterValue(p, i)
	return e, e.intact()
}
