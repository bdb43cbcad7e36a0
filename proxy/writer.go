package proxy

import (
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
	flushDelay = time.Millisecond
)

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

func writeJSON(w http.ResponseWriter, status int, contentType string, body []byte) error {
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

	mu        sync.Mutex
	timer     *time.Timer
	unflushed bool
	err       error
}

func openEventStream(w http.ResponseWriter, heartbeat time.Duration) *eventStream {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-cache, no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	s := &eventStream{w: w, heartbeat: heartbeat}
	s.timer = time.AfterFunc(time.Hour, s.tick)
	return s
}

// send takes JSON, which holds no line break.
func (s *eventStream) send(data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		_, s.err = s.w.Write(slices.Concat([]byte("data: "), data, []byte("\n\n")))
	}
	if !s.unflushed {
		s.unflushed = true
		s.timer.Reset(flushDelay)
	}
	return s.err
}

func (s *eventStream) tick() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil && !s.unflushed {
		_, s.err = io.WriteString(s.w, ": keep-alive\n\n")
	}
	if s.unflushed = false; s.err == nil {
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
	s.timer.Stop()
	s.err = io.ErrClosedPipe
}
