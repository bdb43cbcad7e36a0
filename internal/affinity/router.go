// Package affinity makes any replica answer correctly: it finds the replica that owns a
// task or conversation, and forwards the call there, one hop at most.
//
// There is no shared membership and no consensus. Each replica reads discovery for
// itself, and asks the others what they hold.
package affinity

import (
	"context"
	"crypto/tls"
	"errors"
	"iter"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/uuid"
	"github.com/hashicorp/golang-lru/v2"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/store/local"
	"github.com/a2a-sidecar/a2a-sidecar/internal/task"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

const (
	// attempts bounds how often a call is located anew because its holder has just left.
	attempts             = 3
	rememberedPlacements = 16384
)

// Options say who the peers are, and what to tell them.
type Options struct {
	// Peers are the host:port entries of discovery, which LookupHost resolves.
	Peers      []string
	LookupHost func(ctx context.Context, host string) ([]string, error)
	Secret     string
	// Port is that of this replica's A2A listener.
	Port       string
	AgentReady func() bool
	// Local is the engine's store, or nil if all replicas share one.
	Local *local.Store
}

// Router implements a2asrv.RequestHandler over an engine and its peers.
type Router struct {
	Options
	engine   *task.Engine
	instance string
	tls      *tls.Config
	client   *http.Client
	// inFlight counts the bytes of the large calls that peers have forwarded here.
	inFlight call.Budget

	view       atomic.Pointer[view]
	refreshing sync.Mutex
	// placed is where each recent conversation or message went, as far as this
	// replica has seen. It matters only while that node does not answer.
	placed *lru.Cache[string, placement]
	// visited is when a replica that could take over last asked for this one's status.
	visited atomic.Pointer[time.Time]
	// joined is set once every peer knows this replica, and emptied once it has handed over.
	joined, emptied atomic.Bool
	// handingOver is held while a parcel is on its way out, and read-held by whatever
	// changes tasks without a turn: such a change would be left behind.
	handingOver sync.RWMutex

	alive    context.Context
	stop     context.CancelFunc
	watching sync.WaitGroup
}

// New returns a router. Serve [Router.Server] before calling Start.
func New(engine *task.Engine, options Options) (*Router, error) {
	config, err := linkTLS(options.Secret)
	if err != nil {
		return nil, err
	}
	r := &Router{Options: options, engine: engine, instance: uuid.NewString(), tls: config, client: linkClient(config)}
	r.inFlight = call.NewBudget(int64(engine.MaxTurnBytes))
	r.placed, _ = lru.New[string, placement](rememberedPlacements)
	r.alive, r.stop = context.WithCancel(context.Background())
	return r, nil
}

// Start begins to watch discovery.
func (r *Router) Start() { r.watching.Go(r.watchPeers) }

// Close ends discovery and forwarded subscriptions. Other forwarded calls run to their end.
func (r *Router) Close() {
	r.stop()
	r.watching.Wait()
	r.client.CloseIdleConnections()
}

// forwarded is a call on its way to a peer.
type forwarded[Request any] struct {
	Caller  *call.Caller `json:"caller"`
	Request Request      `json:"request"`
}

// forward runs a method on a peer, and fails with a retryable error if the link does.
func forward[Result any](ctx context.Context, r *Router, to *peer, method *call.Method, request any) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		ctx, span := telemetry.Tracer.Start(ctx, "a2a.forward", trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(attribute.String("a2a.node", to.Node)))
		defer span.End()
		outcome := "answered"
		defer func() { telemetry.Forwarded.WithLabelValues(outcome).Inc() }()

		for result, err := range exchange[Result](ctx, r.client, to.address, "/call/"+method.Name, forwarded[any]{call.From(ctx), request}) {
			if _, broken := errors.AsType[linkError](err); broken && ctx.Err() != nil {
				err = context.Cause(ctx)
			} else if broken {
				slog.Warn("a forwarded call failed", "method", method.Name, "node", to.Node, "error", err)
				span.SetStatus(codes.Error, "the link failed")
				outcome, err = "failed", errors.Join(errOwnerAway, err)
			}
			if !yield(result, err) {
				return
			}
		}
	}
}

// route serves a call where locate says. If that replica turns out to have let go of
// it, and so has provably done nothing, it asks again.
func route[Result any](ctx context.Context, r *Router, method *call.Method, request any, locate func() (*claim, error), here func() iter.Seq2[Result, error]) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		caller := call.From(ctx)
		for attempt, again := 1, true; again; attempt++ {
			holder, err := locate()
			results := call.Failed[Result](err)
			if caller.ServedBy = r.engine.Node; err == nil && (holder == nil || holder.from == nil) {
				results = here()
			} else if err == nil {
				caller.ServedBy, results = holder.Node, forward[Result](ctx, r, holder.from, method, request)
			}

			again = false
			for result, err := range results {
				if again = attempt < attempts && hasLetGo(holder, method, err); again {
					break
				}
				if !yield(result, err) {
					return
				}
			}
		}
	}
}

// hasLetGo reports whether an error means that the call may be made again elsewhere.
func hasLetGo(holder *claim, method *call.Method, err error) bool {
	hadTask := holder != nil && holder.Task
	return errors.Is(err, task.ErrDraining) || neverLeft(err) ||
		hadTask && (errors.Is(err, a2a.ErrTaskNotFound) || errors.Is(err, errOwnerAway) && method == call.GetTask)
}

func single[T any](result T, err error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) { yield(result, err) }
}
