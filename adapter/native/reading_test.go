package native

import (
	"context"
	"errors"
	"io"
	"iter"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tmaxmax/go-sse"

	"github.com/a2a-sidecar/a2a-sidecar/adapter"
	"github.com/a2a-sidecar/a2a-sidecar/internal/meter"
)

func responseOf(body io.Reader, length int) http.Response {
	return http.Response{Body: io.NopCloser(body), ContentLength: int64(length)}
}

func lastError[T any](items iter.Seq2[T, error]) (last error) {
	for _, err := range items {
		last = err
	}
	return last
}

// readers has each way to read a reply, and how it frames a JSON string.
var readers = map[string]struct {
	prefix, suffix string
	read           func(context.Context, http.Response) error
}{
	"body": {`"`, `"`, func(ctx context.Context, r http.Response) error {
		_, err := ReadBody(ctx, &r)
		return err
	}},
	"events": {`data: "`, "\"\n\n", func(ctx context.Context, r http.Response) error { return lastError(Events(ctx, &r)) }},
	"values": {`"`, "\"\n", func(ctx context.Context, r http.Response) error { return lastError(Values(ctx, &r)) }},
}

func TestAReplyIsChargedBeforeItIsRead(t *testing.T) {
	const size, readAhead = 1 << 20, 8 << 10
	for name, reader := range readers {
		text := reader.prefix + strings.Repeat("x", size) + reader.suffix
		for _, length := range []int{len(text), -1} {
			body, charged := strings.NewReader(text), 0
			ctx := meter.With(t.Context(), func(_ context.Context, bytes int) error {
				if read := len(text) - body.Len(); read > charged+readAhead || length < 0 && bytes > stepBytes {
					t.Fatalf("%s: %d bytes were read and %d charged, before a charge of %d", name, read, charged, bytes)
				}
				charged += max(bytes, 0)
				return nil
			})
			if err := reader.read(ctx, responseOf(body, length)); err != nil || charged < size || charged > len(text)+stepBytes {
				t.Errorf("%s of length %d: %d bytes were charged, with the error %v", name, length, charged, err)
			}
		}
	}
}

func TestAStreamIsChargedForItsLargestEvent(t *testing.T) {
	const size = 200 << 10
	for _, name := range []string{"events", "values"} {
		reader, charged := readers[name], 0
		ctx := meter.With(t.Context(), func(_ context.Context, bytes int) error {
			charged += bytes
			return nil
		})
		stream := strings.Repeat(reader.prefix+strings.Repeat("x", size)+reader.suffix, 100)
		if err := reader.read(ctx, responseOf(strings.NewReader(stream), -1)); err != nil || charged > size+2*stepBytes {
			t.Errorf("%s: %d bytes were charged, with the error %v", name, charged, err)
		}
	}
}

func TestALargeEventIsPaidForOnlyUntilTheNext(t *testing.T) {
	charged := 0
	ctx := meter.With(t.Context(), func(_ context.Context, bytes int) error {
		charged += bytes
		return nil
	})
	response := responseOf(strings.NewReader("data: "+strings.Repeat("x", 1<<20)+"\n\ndata: small\n\n"), -1)
	var charges []int
	for range Events(ctx, &response) {
		charges = append(charges, charged)
	}
	if len(charges) != 2 || charges[0] < 1<<20 || charges[1] > 100 {
		t.Errorf("the events were read with %v bytes charged", charges)
	}
}

func TestReadingStopsAtTheLimitAndAtAFailedCharge(t *testing.T) {
	ended := meter.With(t.Context(), func(context.Context, int) error { return context.Canceled })
	for name, reader := range readers {
		text := reader.prefix + strings.Repeat("x", MaxReplyBytes) + reader.suffix
		if err := reader.read(t.Context(), responseOf(strings.NewReader(text), len(text))); failureOf(t, err).Kind != adapter.TooLarge {
			t.Errorf("%s gives %v beyond the limit", name, err)
		}
		if err := reader.read(ended, responseOf(strings.NewReader(text), -1)); !errors.Is(err, context.Canceled) {
			t.Errorf("%s gives %v when its charge fails", name, err)
		}
	}
}

// However a stream is cut into reads, it gives the events that an independent parser finds.
func FuzzEvents(f *testing.F) {
	f.Add("\uFEFFevent: a\r\ndata: 1\r\ndata:2\r\n\r\n: comment\rdata\rdata:  3\r\rid: 4\n\nevent: b\n\ndata: last\n")
	f.Add("data: whole\n\ndata: cut")
	f.Fuzz(func(t *testing.T, stream string) {
		if strings.LastIndex(stream, "\uFEFF") > 0 {
			t.Skip("the other parser also drops a byte order mark after blank lines")
		}
		var want []string
		for event, err := range sse.Read(strings.NewReader(stream), &sse.ReadConfig{MaxEventSize: MaxReplyBytes}) {
			if err != nil {
				want = append(want, "error")
			} else if event.Type != "" || event.Data != "" {
				want = append(want, event.Type+"|"+event.Data)
			}
		}
		for _, body := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
			var got []string
			for event, err := range Events(t.Context(), new(responseOf(body, -1))) {
				if err != nil {
					got = append(got, "error")
				} else {
					got = append(got, event.Type+"|"+string(event.Data))
				}
			}
			if !slices.Equal(got, want) {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	})
}
