package boltfile

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"sync"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"golang.org/x/sys/unix"
)

var errClosed = errors.New("it is closed")

// DB is an open file. Anyone may call View; the rest is for one goroutine.
type DB struct {
	file   *File
	bolt   *bolt.DB
	alarm  *alarm
	digest uint32
	// backed is how much of the file is known to have blocks on the disk. Its size
	// does not tell, since format 1 grew by holes.
	backed int64
	// wedged is true if bbolt has panicked, and may hold its locks for ever.
	wedged bool

	// previous may still have readers, whose pages the next commit would overwrite.
	previous *snapshot
	mu       sync.Mutex
	latest   *snapshot
	closed   bool
}

type snapshot struct {
	root
	meta meta
	// borrowed is true if its pages are in bbolt's map.
	borrowed bool
	// height is that of the table when it was committed.
	height  int
	readers sync.WaitGroup
}

// tree takes a table that has lost height for damaged: a leaf in a branch's place hides the others.
func (s *snapshot) tree() *Tree {
	t := s.root.tree()
	if t.height = s.height; t.height > 0 && !t.root.isBranch() {
		panic(damage("its root is out of place"))
	}
	return t
}

// Open reads the file whole before it changes anything. The first commit to a file of
// format 1 makes it format 2.
func (f *File) Open() (*DB, error) {
	db := &DB{file: f, previous: &snapshot{}, latest: &snapshot{}}
	db.alarm = &alarm{Logger: &bolt.DefaultLogger{Logger: log.New(io.Discard, "", 0)}}
	blank := f.isBlank()
	var err error
	if blank {
		err = f.file.Truncate(0)
	} else {
		db.digest, err = verify(f.data)
	}
	if err != nil {
		return nil, err
	}
	if err := Guard(func() error { return db.start(blank) }); err != nil {
		err = errors.Join(err, db.Close())
		if blank {
			err = errors.Join(err, f.file.Truncate(0)) // Half a beginning would look like damage.
		}
		return nil, err
	}
	return db, nil
}

func (db *DB) start(blank bool) (err error) {
	db.bolt, err = bolt.Open(db.file.file.Name(), 0, &bolt.Options{
		// An unsynced free list is rebuilt on opening, rather than rewritten by every commit.
		NoFreelistSync: true,
		FreelistType:   bolt.FreelistMapType,
		// To map again in the middle of a commit, bbolt copies all that it holds.
		InitialMmapSize: db.file.boltMapBytes,
		Logger:          db.alarm,
		OpenFile:        db.file.duplicate,
	})
	if err != nil {
		return err
	}
	db.bolt.AllocSize = 0
	if blank {
		if err := db.create(); err != nil {
			return err
		}
	}
	if err := db.file.refresh(); err != nil {
		return err
	}
	db.file.release()
	return db.publish()
}

// duplicate gives bbolt a descriptor that shares this one's lock.
func (f *File) duplicate(name string, _ int, _ os.FileMode) (*os.File, error) {
	descriptor, err := unix.FcntlInt(f.file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(descriptor), name), nil
}

func (db *DB) create() error {
	return db.bolt.Update(func(tx *bolt.Tx) error {
		for _, name := range []string{labelBucket, tableBucket} {
			if _, err := tx.CreateBucket([]byte(name)); err != nil {
				return err
			}
		}
		return putLabel(tx, 0)
	})
}

func putLabel(tx *bolt.Tx, digest uint32) error {
	label := tx.Bucket([]byte(labelBucket))
	if err := label.Put([]byte(formatKey), spelledFormat); err != nil {
		return err
	}
	return seal{commit: uint64(tx.ID()), digest: digest}.putIn(label)
}

// publish shows readers the latest commit.
func (db *DB) publish() error {
	data, borrowed := db.pages()
	r, m, err := readLatest(data)
	if err != nil {
		return err
	}
	table := r.tree()
	table.measureHeight()
	db.mu.Lock()
	defer db.mu.Unlock()
	db.previous, db.latest = db.latest, &snapshot{root: r, meta: m, borrowed: borrowed, height: table.height}
	return nil
}

// Format is that of the latest commit.
func (db *DB) Format() int { return db.latest.format }

// Commit is the number of the latest commit.
func (db *DB) Commit() uint64 { return db.latest.meta.commit }

// Draft is for trying out changes, which are never committed. It is valid until the next commit.
func (db *DB) Draft() *Draft {
	return &Draft{base: db.latest.tree(), commit: db.Commit() + 1, digest: db.digest}
}

// View reads the latest commit.
func (db *DB) View(read func(*Tree) error) error {
	db.mu.Lock()
	if db.closed {
		db.mu.Unlock()
		return errClosed
	}
	latest := db.latest
	latest.readers.Add(1)
	db.mu.Unlock()
	defer latest.readers.Done()
	return Guard(func() error { return read(latest.tree()) })
}

// Update commits what write has drafted, unless that fails. It is durable when it returns.
func (db *DB) Update(write func(*Draft) error) error {
	return Guard(func() error {
		draft := db.Draft()
		if err := write(draft); err != nil {
			return err
		}
		edits := draft.edits()
		if len(edits) == 0 {
			return nil
		}
		db.previous.readers.Wait()
		if err := db.leaveOutgrownMap(); err != nil {
			return err
		}
		db.wedged = true
		err := db.commit(draft.commit, edits)
		db.wedged = false
		if errors.Is(err, bolterrors.ErrMaxSizeReached) || errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
			return fmt.Errorf("%w: %w", ErrNoSpace, err)
		} else if err != nil {
			return err
		}
		return db.publish()
	})
}

// Fill syncs only once, after all of fill's commits. It is for a file that is thrown away unless it gets that far.
func (db *DB) Fill(fill func() error) error {
	db.bolt.NoSync = true
	err := Guard(fill)
	db.bolt.NoSync = false
	if err != nil {
		return err
	}
	return db.bolt.Sync()
}

func (db *DB) commit(number uint64, edits []edit) error {
	// bbolt must not grow the file itself: it would leave holes that a full disk cannot fill.
	db.bolt.MaxSize = int(db.allocated())
	tx, err := db.bolt.Begin(true)
	if err != nil {
		return err
	}
	digest, err := db.stage(tx, number, edits)
	if err != nil {
		return errors.Join(err, tx.Rollback())
	}
	db.alarm.data = db.file.data
	err = tx.Commit()
	db.alarm.data = nil
	if err == nil {
		db.digest = digest
	}
	return err
}

func (db *DB) stage(tx *bolt.Tx, number uint64, edits []edit) (digest uint32, err error) {
	found, err := db.latest.image.readRoot(db.latest.meta.root)
	if err != nil || found.seal != db.latest.seal || uint64(tx.ID()) != number {
		return 0, damage("its latest commit has changed")
	}
	table := tx.Bucket([]byte(tableBucket))
	digest = db.digest
	for _, e := range edits {
		if err := e.apply(table); err != nil {
			return 0, err
		}
		digest += e.after.sum - e.before.sum
	}
	return digest, putLabel(tx, digest)
}

// Close waits for the readers.
func (db *DB) Close() error {
	db.mu.Lock()
	db.closed = true
	db.mu.Unlock()
	db.previous.readers.Wait()
	db.latest.readers.Wait()
	if db.bolt == nil || db.wedged {
		return nil
	}
	return db.bolt.Close()
}

// alarm is bbolt's logger. When a commit fails, bbolt logs it and then walks the whole file
// in a goroutine of its own, where damage would end the process. The alarm gets there first.
type alarm struct {
	bolt.Logger
	// data is the file, while a commit is under way.
	data []byte
}

func (a *alarm) Errorf(string, ...any) {
	data := a.data
	if data == nil {
		return
	}
	a.data = nil
	if _, err := verify(data); err != nil {
		panic(err)
	}
}
