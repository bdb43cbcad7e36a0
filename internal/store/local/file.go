package local

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/internal/store"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store/local/boltfile"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

const (
	retryInterval = time.Second
	// startWait keeps a long upgrade or salvage from failing the pod's probes, and starting over for ever.
	startWait = 10 * time.Second
)

var (
	errOpening = errors.New("the store is still being checked, upgraded or salvaged")
	errClosed  = errors.New("the store is closed")
)

// Open returns the store in a file, which it creates, upgrades or salvages if need be. It
// fails only if the path is a folder or is in use. For any other trouble, the store's
// calls fail while it tries again, since the sidecar must not take its agent down.
func Open(path string, options store.Options) (*Store, error) { return open(path, options, startWait) }

func open(path string, options store.Options, wait time.Duration) (*Store, error) {
	f := &file{
		path: path, telemetry: options.Telemetry,
		outage: store.Outage{
			Log:  options.Telemetry.Log.With("path", path),
			Away: "the store cannot be used; calls are refused until it can",
			Back: "the store is back",
		},
		requests: make(chan *request), damage: make(chan *opened, 1), stopped: make(chan struct{}),
	}
	ctx, stop := context.WithCancel(context.Background())
	f.stop = stop
	f.state.Store(&fileState{err: errOpening})
	started := make(chan error, 1)
	go f.run(ctx, started)
	select {
	case err := <-started:
		if isMistake(err) {
			return nil, errors.Join(fmt.Errorf("cannot open the store %s: %w", path, err), f.close())
		}
	case <-time.After(wait):
		f.outage.Log.Warn("the store is still being checked, upgraded or salvaged; calls are refused until that is done")
	}
	return newStore(f, options), nil
}

func isMistake(err error) bool {
	return errors.Is(err, boltfile.ErrInUse) || errors.Is(err, boltfile.ErrFolder)
}

// file is the backend in a file. One goroutine writes it, and opens it again after trouble.
type file struct {
	path      string
	telemetry telemetry.Telemetry
	outage    store.Outage
	state     atomic.Pointer[fileState]

	// requests has no buffer, so a write whose caller gives up while it waits never begins.
	requests chan *request
	// damage takes a file in which a reader met damage.
	damage chan *opened

	stop     context.CancelFunc
	stopped  chan struct{}
	closeErr error
}

// fileState is an open file, or the reason why there is none.
type fileState struct {
	opened *opened
	err    error
}

func (f *file) fail(err error) {
	f.outage.Observe(err)
	f.state.Store(&fileState{err: fmt.Errorf("the store %s cannot be used: %w", f.path, err)})
}

// run gives started the result of its first try.
func (f *file) run(ctx context.Context, started chan<- error) {
	defer close(f.stopped)
	defer f.state.Store(&fileState{err: errClosed})
	for first := true; ; first = false {
		began := time.Now()
		o, err := openPath(ctx, f.path, f.telemetry)
		switch {
		case err == nil:
			f.outage.Observe(nil)
			f.state.Store(&fileState{opened: o})
		case ctx.Err() == nil && (!first || !isMistake(err)):
			f.fail(err)
		}
		if first {
			started <- err
		}
		// A salvage that keeps failing must not take all of the disk's time.
		wait := max(retryInterval, min(10*time.Since(began), time.Minute))
		if err == nil {
			wait = retryInterval / 10
			f.use(ctx, o)
		}
		if !f.refuseFor(ctx, wait) {
			return
		}
	}
}

func (f *file) use(ctx context.Context, o *opened) {
	if err := f.serve(ctx, o); err != nil {
		f.fail(err)
		_ = o.close() // It is damaged already.
		return
	}
	f.state.Store(&fileState{err: errClosed})
	f.closeErr = o.close()
}

// serve commits until the context ends, or until it returns the damage that it met.
func (f *file) serve(ctx context.Context, o *opened) error {
	c := committer{db: o.db, requests: f.requests}
	for {
		select {
		case first := <-f.requests:
			if err := c.commitWith(first); err != nil {
				return err
			}
		case damaged := <-f.damage:
			if damaged == o {
				return boltfile.ErrDamaged
			}
		case <-ctx.Done():
			return nil
		}
	}
}

// refuseFor answers the writes that were already waiting, and reports whether to go on.
func (f *file) refuseFor(ctx context.Context, wait time.Duration) bool {
	for over := time.After(wait); ; {
		select {
		case r := <-f.requests:
			r.done <- f.state.Load().err
		case <-over:
			return true
		case <-ctx.Done():
			return false
		}
	}
}

func (f *file) view(read func(snapshot) error) error {
	state := f.state.Load()
	if state.err != nil {
		return state.err
	}
	err := state.opened.db.View(func(tree *boltfile.Tree) error { return read(tree) })
	if errors.Is(err, boltfile.ErrDamaged) {
		select {
		case f.damage <- state.opened:
		default:
		}
	}
	return err
}

func (f *file) update(ctx context.Context, w write) error {
	if err := errors.Join(ctx.Err(), f.state.Load().err); err != nil {
		return err
	}
	r := &request{write: w, done: make(chan error, 1)}
	select {
	case f.requests <- r:
	case <-f.stopped:
		return errClosed
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-r.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (f *file) close() error {
	f.stop()
	<-f.stopped
	return f.closeErr
}
