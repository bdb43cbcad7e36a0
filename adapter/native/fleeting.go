package native

import (
	"errors"
	"io"
	"sync"
)

// keptBodyBytes is the size of a request's body that may stay in memory until the reply.
// net/http can have read all of such a body before it finds that it must use another connection.
const keptBodyBytes = 64 << 10

// fleetingBody lets go of its bytes once they are read to the end. net/http holds a request
// until its reply has been read, which takes as long as the turn.
type fleetingBody struct {
	mu   sync.Mutex
	data []byte
}

// open reads the body from its start. net/http does that again only if it has written nothing.
func (b *fleetingBody) open() (io.ReadCloser, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.data == nil {
		return nil, errBodySent
	}
	return io.NopCloser(&fleetingReader{body: b, size: len(b.data)}), nil
}

var errBodySent = errors.New("the request has been sent already")

type fleetingReader struct {
	body       *fleetingBody
	size, read int
}

func (r *fleetingReader) Read(into []byte) (int, error) {
	r.body.mu.Lock()
	defer r.body.mu.Unlock()
	if r.read == r.size {
		return 0, io.EOF
	}
	if r.body.data == nil {
		return 0, errBodySent
	}
	count := copy(into, r.body.data[r.read:])
	r.read += count
	if r.read == r.size {
		r.body.data = nil
	}
	return count, nil
}
