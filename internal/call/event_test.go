package call

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/internal/budget"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

// readers read one event in the background.
type readers struct {
	t     *testing.T
	event *Event
	pool  *budget.Budget

	encodes, writes atomic.Int32
}

func newReaders(t *testing.T, size, limit int) *readers {
	return &readers{t: t, event: &Event{Size: size}, pool: budget.New(limit, telemetry.Discard().Metrics)}
}

// read holds an encoding until finish is called.
func (r *readers) read(form string) (finish func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	encode := func() ([]byte, error) {
		r.encodes.Add(1)
		return []byte(form), nil
	}
	write := func(data []byte) error {
		r.writes.Add(1)
		if string(data) != form {
			r.t.Errorf("a reader of %s got %s", form, data)
		}
		<-ctx.Done()
		return nil
	}
	go func() { _ = r.event.Encoded(ctx, r.pool.Open(""), form, encode, write) }()
	synctest.Wait()
	return func() {
		cancel()
		synctest.Wait()
	}
}

func (r *readers) expect(encodes, writes int32) {
	r.t.Helper()
	time.Sleep(time.Second) // The clock is the test's own.
	if r.encodes.Load() != encodes || r.writes.Load() != writes {
		r.t.Fatalf("%d encodings served %d readers, want %d and %d", r.encodes.Load(), r.writes.Load(), encodes, writes)
	}
}

func TestAnEventIsEncodedOnceForEachForm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReaders(t, 100, 0)
		for range 5 {
			r.read("1.0")()
			r.read("0.3")
		}
		r.expect(2, 10)
	})
}

func TestFurtherEncodingsOfALargeEventNeedRoom(t *testing.T) {
	const size = 1 << 20
	synctest.Test(t, func(t *testing.T) {
		r := newReaders(t, size, size)
		first, second := r.read("paid"), r.read("fits")
		r.read("fits")()
		third := r.read("waits")
		r.expect(2, 3)

		second()
		r.expect(3, 4)
		r.read("takes the paid place")
		r.expect(3, 4)
		first()
		r.expect(4, 5)

		third()
		if !r.pool.Open("").TryGrow(size) {
			t.Error("an encoding that nobody reads is still charged")
		}
	})
}

func TestAnEncodingThatFailsHoldsNothing(t *testing.T) {
	const size = 1 << 20
	synctest.Test(t, func(t *testing.T) {
		r, broken := newReaders(t, size, size), errors.New("broken")
		r.read("paid")
		if err := r.event.Encoded(t.Context(), r.pool.Open(""), "other", func() ([]byte, error) { return nil, broken }, nil); !errors.Is(err, broken) {
			t.Errorf("got the error %v", err)
		}
		r.read("other")
		r.expect(2, 2)
	})
}
