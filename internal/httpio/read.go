// Package httpio reads requests and writes replies within the memory budget and the
// client timeout, for callers and for peers alike.
package httpio

import (
	"errors"
	"io"

	"github.com/a2a-sidecar/a2a-sidecar/internal/budget"
)

// ErrTooLarge is what [ReadAll] gives past its limit.
var ErrTooLarge = errors.New("too large")

// ReadAll reads a request of so many bytes, or to its end if the size is -1. It claims the
// memory before it takes it.
func ReadAll(source io.Reader, size, limit int64, share *budget.Share) ([]byte, error) {
	if size > limit {
		return nil, ErrTooLarge
	}
	if size >= 0 {
		if err := share.GrowOrRefuse(int(size)); err != nil {
			return nil, err
		}
		body := make([]byte, size)
		_, err := io.ReadFull(source, body)
		return body, err
	}
	body, err := io.ReadAll(&claimingReader{source: io.LimitReader(source, limit+1), share: share})
	if int64(len(body)) > limit {
		return nil, ErrTooLarge
	}
	return body, err
}

// claimingReader claims ahead of what it reads, in steps that double.
type claimingReader struct {
	source        io.Reader
	share         *budget.Share
	claimed, read int
}

func (r *claimingReader) Read(into []byte) (int, error) {
	if r.read == r.claimed {
		step := max(r.claimed, 4<<10)
		if err := r.share.GrowOrRefuse(step); err != nil {
			return 0, err
		}
		r.claimed += step
	}
	count, err := r.source.Read(into[:min(len(into), r.claimed-r.read)])
	r.read += count
	return count, err
}
