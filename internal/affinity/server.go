package affinity

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"log/slog"
	"net/http"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/task"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

// Server returns the peer listener's server, to be run with ServeTLS. Its callers have
// proved that they hold the secret, so what they say of a principal is believed.
func (r *Router) Server() *http.Server {
	mux := http.NewServeMux()
	mux.Handle("POST /status", answering(r.status))
	mux.Handle("POST /refresh", answering(func(context.Context, struct{}) (struct{}, error) {
		r.refresh()
		return struct{}{}, nil
	}))
	mux.Handle("POST /witness", answering(r.witness))
	mux.Handle("POST /claim", answering(r.claim))
	mux.Handle("POST /adopt", answering(r.adopt))
	mux.HandleFunc("POST /call/{method}", r.serveCall)
	return &http.Server{
		Handler: mux, TLSConfig: r.tls.Clone(), HTTP2: &linkHTTP2, ReadHeaderTimeout: 5 * probeTimeout,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
}

func answering[Request, Result any](serve func(context.Context, Request) (Result, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		var decoded Request
		if err := decodeBody(request, &decoded); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		writeFrames(w, single(serve(request.Context(), decoded)), false)
	}
}

func (r *Router) serveCall(w http.ResponseWriter, request *http.Request) {
	// Each peer bounds its own large requests, but all of them may be bound for this replica.
	if request.ContentLength > task.SmallBytes {
		share, err := r.inFlight.Take(request.ContentLength)
		if err != nil {
			writeFrames(w, call.Failed[any](err), false)
			return
		}
		defer r.inFlight.GiveBack(share)
	}
	var sent forwarded[json.RawMessage]
	method := call.Named(request.PathValue("method"))
	if err := decodeBody(request, &sent); err != nil || method == nil || sent.Caller == nil {
		http.Error(w, "not a forwarded call", http.StatusBadRequest)
		return
	}
	ctx, span := telemetry.StartServerSpan(call.With(request.Context(), sent.Caller), request.Header, method.Name)
	defer span.End()
	writeFrames(w, method.Invoke(ctx, r.here(), func(into any) error { return wire.Unmarshal(sent.Request, into) }), method.Streams)
}

func decodeBody(request *http.Request, into any) error {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return err
	}
	return wire.Unmarshal(body, into)
}

func writeFrames[T any](w http.ResponseWriter, results iter.Seq2[T, error], streams bool) {
	for result, err := range results {
		next := frame[T]{Result: result}
		if err != nil {
			kind, message := call.Classify(err)
			next = frame[T]{Reason: kind.Reason, Message: message, Draining: errors.Is(err, task.ErrDraining)}
		}
		line, err := wire.Marshal(next)
		if err == nil {
			_, err = w.Write(append(line, '\n'))
		}
		if err == nil && streams {
			err = http.NewResponseController(w).Flush()
		}
		if err != nil {
			panic(http.ErrAbortHandler) // A clean end would pass for the whole response.
		}
	}
}
