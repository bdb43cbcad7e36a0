package boltfile

import (
	"bytes"
	"cmp"
	"errors"
	"hash/maphash"
	"iter"
	"slices"
)

var errNotAStore = errors.New("it is another program's database, or no store at all; name another file")

// Origin says how an entry was found. Pages are copied on write, so a file is full of old ones.
type Origin uint8

const (
	// Stray is a page that nothing leads to: stale, never committed, or beyond a bad branch.
	Stray Origin = iota
	// Previous is a page that only the commit before the latest leads to.
	Previous
	// Latest is a page that the latest commit leads to.
	Latest
)

// Copy is an entry whose checksum matches. It may be out of date.
type Copy struct {
	Key    string
	Value  []byte
	Origin Origin
}

// Remains are what can still be read of a damaged file.
type Remains struct {
	// Commit is the number of the latest commit that was found.
	Commit uint64
	// RolledBack is true if there may have been a later one.
	RolledBack bool
	// Stale is true if that commit leads to a well-formed page that is not its own.
	Stale bool

	image image
	// seal is zero unless the latest commit's own was found.
	seal seal
	// latest and previous are nil if the commit's root is damaged.
	latest, previous *Tree
	origins          []Origin
	// index is sorted. It holds no keys, so that a full store's takes little memory.
	index []location
	seed  maphash.Seed
}

type location struct{ keyHash, page uint32 }

// Remains fails if nothing shows that the file was ever a store. No parent vouches for a
// table's root, so isWhole must tell the table from a mere part of it.
func (f *File) Remains(isWhole func(*Tree) bool) (*Remains, error) {
	r := &Remains{seed: maphash.MakeSeed()}
	var chosen, other meta
	if !survives(func() { r.image, chosen, other = readMetas(f.data) }) {
		r.image = image{data: f.data, pageSize: findPageSize(nil)}
	}
	r.origins = make([]Origin, r.image.pages())
	latest, previous := r.findRoots(chosen, other)
	r.previous, _ = r.treeAt(previous)
	r.latest, r.seal = r.treeAt(latest)
	hasRoot := r.latest != nil
	isOld := r.seal != seal{} && r.seal.commit < r.Commit
	if isOld {
		r.seal = seal{}
	}
	// A branch gets the benefit of the doubt, since the damage may lie below it.
	isPart := hasRoot && !r.latest.root.isBranch()
	survives(func() { isPart = hasRoot && !isWhole(r.latest) })
	if isOld || isPart {
		r.latest, latest = nil, 0
	}
	r.mark(latest, Latest)
	r.mark(previous, Previous)
	if _, err := verify(f.data); errors.Is(err, ErrStale) {
		r.Stale = true
	}
	r.buildIndex()
	if len(r.index) == 0 && !hasRoot && r.isForeign(chosen, other) {
		return nil, errNotAStore
	}
	return r, nil
}

// treeAt finds the seal even if the table is unreadable.
func (r *Remains) treeAt(id uint64) (tree *Tree, found seal) {
	survives(func() { found = readSeal(r.image.bucket(r.image.load(id), 0)) })
	survives(func() {
		if root, err := r.image.readRoot(id); err == nil {
			tree = root.tree()
			tree.measureHeight()
		}
	})
	return tree, found
}

// HasDigest reports whether the latest commit is known to have had this digest.
func (r *Remains) HasDigest(digest uint32) bool { return r.seal != seal{} && r.seal.digest == digest }

// findRoots does without a meta page that is invalid, by the seals in the root pages.
func (r *Remains) findRoots(chosen, other meta) (latest, previous uint64) {
	if chosen.valid {
		r.Commit = chosen.commit
	}
	if other.valid {
		return chosen.root, other.root
	}
	var newest seal
	for id := range r.image.pages() {
		if found := r.sealAt(id); found.commit > newest.commit {
			newest, latest = found, id
		}
	}
	switch {
	case !chosen.valid:
		r.Commit, r.RolledBack = newest.commit, true
		return latest, 0
	case newest.commit == chosen.commit+1:
		r.Commit = newest.commit
		return latest, chosen.root
	default:
		r.RolledBack = newest.commit != chosen.commit || other.commit != chosen.commit-1
		return chosen.root, 0
	}
}

// sealAt returns zero for any page but a root.
func (r *Remains) sealAt(id uint64) (found seal) {
	survives(func() {
		if p := r.image.at(id); p != nil && p.id() == id && p.count() == 2 {
			root, _ := r.image.readRoot(id)
			found = root.seal
		}
	})
	return found
}

// mark follows every pointer that leads to a page, whatever the keys say.
func (r *Remains) mark(id uint64, origin Origin) {
	p := r.image.at(id)
	if p != nil && r.origins[id] != Stray {
		return
	}
	survives(func() {
		if p != nil && p.id() == id {
			r.origins[id] = origin
			r.markChildren(p, origin)
		}
	})
}

func (r *Remains) markChildren(p page, origin Origin) {
	for i := range p.elements(r.image.pageSize) {
		if p.isBranch() {
			r.mark(p.child(i), origin)
			survives(func() {
				r.Stale = r.Stale || origin == Latest && !bytes.Equal(r.image.load(p.child(i)).key(0), p.key(i))
			})
		} else if inline, ok := p.inlineBucket(i); ok {
			r.markChildren(inline, origin)
		} else if p.isBucket(i) && len(p.value(i)) == bucketBytes {
			r.mark(native.Uint64(p.value(i)), origin)
		}
	}
}

func (r *Remains) buildIndex() {
	for id := range r.image.pages() {
		for _, e := range r.entries(id, "") {
			r.index = append(r.index, location{keyHash: uint32(maphash.Bytes(r.seed, e.key)), page: uint32(id)})
		}
	}
	slices.SortFunc(r.index, func(a, b location) int { return cmp.Or(byHash(a, b.keyHash), cmp.Compare(a.page, b.page)) })
}

func byHash(l location, keyHash uint32) int { return cmp.Compare(l.keyHash, keyHash) }

// entries returns a page's intact entries whose keys have the prefix.
func (r *Remains) entries(id uint64, prefix string) (found []entry) {
	survives(func() {
		if p := r.image.at(id); p != nil && (p.id() == id || p.isWellFormed()) {
			found = p.appendIntact(found, prefix, r.image.pageSize)
		}
	})
	return found
}

// isForeign is true for a sound database of bbolt's, and for a file with no trace of one.
func (r *Remains) isForeign(chosen, other meta) (foreign bool) {
	if chosen.hasMagic || other.hasMagic {
		survives(func() { foreign = chosen.valid && string(r.image.load(chosen.root).key(0)) != labelBucket })
	} else {
		survives(func() { foreign = !r.image.isZero() })
	}
	return foreign
}

// All yields the copies of one origin whose keys have the prefix, in no order.
func (r *Remains) All(origin Origin, prefix string) iter.Seq[Copy] {
	return func(yield func(Copy) bool) {
		for id := range r.image.pages() {
			if r.origins[id] != origin {
				continue
			}
			for _, e := range r.entries(id, prefix) {
				if !yield(Copy{Key: string(e.key), Value: e.value, Origin: origin}) {
					return
				}
			}
		}
	}
}

// Copies returns every copy of a key, those of the latest commit first.
func (r *Remains) Copies(key string) (copies []Copy) {
	keyHash := uint32(maphash.String(r.seed, key))
	i, _ := slices.BinarySearchFunc(r.index, keyHash, byHash)
	for ; i < len(r.index) && r.index[i].keyHash == keyHash; i++ {
		id := r.index[i].page
		for _, e := range r.entries(uint64(id), key) {
			if len(e.key) == len(key) {
				copies = append(copies, Copy{Key: key, Value: e.value, Origin: r.origins[id]})
			}
		}
	}
	slices.SortStableFunc(copies, func(a, b Copy) int { return cmp.Compare(b.Origin, a.Origin) })
	return copies
}

// Lookup says what the latest commit has under a key, if the damage allows it to be known.
func (r *Remains) Lookup(key string) (value []byte, present, known bool) {
	if r.latest != nil && survives(func() { value, present = r.latest.Get(key) }) {
		return value, present, true
	}
	if copies := r.Copies(key); len(copies) > 0 && copies[0].Origin == Latest {
		return copies[0].Value, true, true
	}
	return nil, false, false
}

// LookupPrevious is like [Remains.Lookup], for the commit before the latest.
func (r *Remains) LookupPrevious(key string) (value []byte, present, known bool) {
	known = r.previous != nil && survives(func() { value, present = r.previous.Get(key) })
	return value, present, known
}
