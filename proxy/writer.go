package proxy

import (
	"bufio"
	"cmp"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

const (
	// writeChunk is how much a caller must take within the client timeout.
	writeChunk = 256 << 10
	// flushDelay lets a burst of events share one system call.
	flushDelay = 2 * time.Millisecond
)

var burstBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 32<<10) }}

// deadlineWriter drops a caller who stalls, while letting a quiet stream stay open.
type deadlineWriter struct {
	http.ResponseWriter
	control *http.ResponseController
	limit   time.Duration
}

// newDeadlineWriter also limits the time for the request's body. net/http lifts that
// limit once the body has been read.
func newDeadlineWriter(w http.ResponseWriter, r *http.Request, limit time.Duration) deadlineWriter {
	control := http.NewResponseController(w)
	if r.ContentLength != 0 {
		_ = control.SetReadDeadline(time.Now().Add(limit))
	}
	return deadlineWriter{w, control, limit}
}

func (w deadlineWriter) Write(data []byte) (written int, err error) {
	for chunk := range slices.Chunk(data, writeChunk) {
		_ = w.control.SetWriteDeadline(time.Now().Add(w.limit))
		count, err := w.ResponseWriter.Write(chunk)
		if written += count; err != nil {
			return written, err
		}
	}
	return written, nil
}

func (w deadlineWriter) Flush() { _ = w.FlushError() }

func (w deadlineWriter) FlushError() error {
	_ = w.control.SetWriteDeadline(time.Now().Add(w.limit))
	return cmp.Or(w.control.Flush(), w.control.SetWriteDeadline(time.Time{}))
}

func writeJSON(w http.ResponseWriter, status int, contentType string, pieces [][]byte) error {
	body := slices.Concat(pieces...)
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, err := w.Write(body)
	return err
}

// eventStream writes server-sent events. One timer flushes them, and keeps the stream alive.
type eventStream struct {
	w         http.ResponseWriter
	heartbeat time.Duration

	mu      sync.Mutex
	timer   *time.Timer
	pending *bufio.Writer
	err     error
}

func openEventStream(w http.ResponseWriter, heartbeat time.Duration) *eventStream {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-cache, no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	s := &eventStream{w: w, heartbeat: heartbeat}
	s.timer = time.AfterFunc(time.Hour, s.tick)
	return s
}

// send takes the pieces of one event's JSON, which holds no line break.
func (s *eventStream) send(pieces [][]byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pending == nil {
		s.pending, _ = burstBuffers.Get().(*bufio.Writer)
		s.pending.Reset(s.w)
		s.timer.Reset(flushDelay)
	}
	_, _ = s.pending.WriteString("data: ") // The last write repeats any error.
	for _, piece := range pieces {
		_, _ = s.pending.Write(piece)
	}
	_, err := s.pending.WriteString("\n\n")
	return cmp.Or(s.err, err)
}

// endBurst gives the buffer back, so that a quiet stream holds none.
func (s *eventStream) endBurst() {
	s.err = cmp.Or(s.err, s.pending.Flush())
	s.pending.Reset(nil)
	burstBuffers.Put(s.pending)
	s.pending = nil
}

func (s *eventStream) tick() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pending != nil {
		s.endBurst()
	} else if s.err == nil {
		_, s.err = io.WriteString(s.w, ": keep-alive\n\n")
	}
	if s.err == nil {
		s.err = http.NewResponseController(s.w).Flush()
	}
	if s.err == nil && s.heartbeat > 0 {
		s.timer.Reset(s.heartbeat)
	}
}

// close leaves the last flush to the end of the handler.
func (s *eventStream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer.Stop(); s.pending != nil {
		s.endBurst()
	}
	s.err = io.ErrClosedPipe
}
