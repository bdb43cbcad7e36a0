package httpio

import (
	"bufio"
	"cmp"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/internal/budget"
)

const (
	// chunkBytes is how much a reader must take within the time limit.
	chunkBytes = 256 << 10
	// flushDelay lets a burst of events share one system call.
	flushDelay = 2 * time.Millisecond
)

var burstBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 32<<10) }}

// Writer writes the body of one response. It drops a reader who stalls, or who is slow and
// in others' way, and lets a quiet stream stay open.
type Writer struct {
	out      deadlineWriter
	watchdog *budget.Watchdog

	mu sync.Mutex
	// pending is nil between bursts, so that a quiet stream holds no buffer.
	pending *bufio.Writer
	err     error
	// timer flushes a burst, and then sends keepAlive at each interval.
	timer     *time.Timer
	keepAlive string
	interval  time.Duration
}

// NewWriter returns a writer that must be closed. The share pays for the body, and is nil if nothing does.
func NewWriter(w http.ResponseWriter, limit time.Duration, share *budget.Share) *Writer {
	writer := &Writer{out: deadlineWriter{w: w, control: http.NewResponseController(w), limit: limit}}
	if share != nil {
		writer.watchdog = share.Watchdog(writer.out.cutOff)
	}
	return writer
}

// KeepAlive has a stream send the text whenever it has been quiet for the interval, unless that is zero.
func (w *Writer) KeepAlive(text string, interval time.Duration) {
	w.keepAlive, w.interval = text, interval
}

// Write takes a body in pieces, so that a large one need not be copied. They are sent by Close at the latest.
func (w *Writer) Write(pieces ...[]byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.write(pieces)
}

// Send writes an event of a stream, and flushes it within a moment.
func (w *Writer) Send(pieces ...[]byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer == nil {
		w.timer = time.AfterFunc(flushDelay, w.tick)
	} else if w.pending == nil {
		w.timer.Reset(flushDelay)
	}
	return w.write(pieces)
}

func (w *Writer) write(pieces [][]byte) error {
	if w.pending == nil {
		w.pending, _ = burstBuffers.Get().(*bufio.Writer)
		w.pending.Reset(&w.out)
	}
	for _, piece := range pieces {
		if len(piece) <= w.pending.Available() {
			_, _ = w.pending.Write(piece) // It only fails again as an earlier write did.
			continue
		}
		w.watched(func() error {
			_, err := w.pending.Write(piece)
			return err
		})
	}
	return w.err
}

// watched runs a write that may block, and keeps its error.
func (w *Writer) watched(write func() error) {
	if w.err != nil {
		return
	}
	if w.watchdog != nil {
		w.watchdog.Start()
		defer w.watchdog.Stop()
	}
	w.err = write()
}

func (w *Writer) endBurst() {
	w.watched(w.pending.Flush)
	w.pending.Reset(nil)
	burstBuffers.Put(w.pending)
	w.pending = nil
}

func (w *Writer) tick() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pending != nil {
		w.endBurst()
	} else if w.err == nil {
		_, w.err = w.out.Write([]byte(w.keepAlive))
	}
	w.watched(w.out.flush)
	if w.err == nil && w.interval > 0 {
		w.timer.Reset(w.interval)
	}
}

// Close leaves the last flush to the end of the handler. It returns the first error of any write.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer != nil {
		w.timer.Stop()
	}
	if w.pending != nil {
		w.endBurst()
	}
	err := w.err
	w.err = io.ErrClosedPipe
	return err
}

// deadlineWriter gives each chunk a time limit of its own.
type deadlineWriter struct {
	w       http.ResponseWriter
	control *http.ResponseController
	limit   time.Duration
	isCut   atomic.Bool
}

func (d *deadlineWriter) Write(data []byte) (written int, err error) {
	for chunk := range slices.Chunk(data, chunkBytes) {
		d.setDeadline()
		count, err := d.w.Write(chunk)
		written += count
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

func (d *deadlineWriter) flush() error {
	d.setDeadline()
	return cmp.Or(d.control.Flush(), d.control.SetWriteDeadline(time.Time{}))
}

func (d *deadlineWriter) setDeadline() {
	_ = d.control.SetWriteDeadline(time.Now().Add(d.limit)) // Only a test's recorder has none.
	if d.isCut.Load() {
		d.cutOff()
	}
}

// cutOff fails the write that is under way, and all later ones.
func (d *deadlineWriter) cutOff() {
	d.isCut.Store(true)
	_ = d.control.SetWriteDeadline(time.Unix(1, 0))
}
