package proxy

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"

	"github.com/a2a-sidecar/a2a-sidecar/internal/auth"
	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/card"
	"github.com/a2a-sidecar/a2a-sidecar/internal/certificate"
	"github.com/a2a-sidecar/a2a-sidecar/internal/console"
	"github.com/a2a-sidecar/a2a-sidecar/internal/node"
	"github.com/a2a-sidecar/a2a-sidecar/internal/task"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

// idleTimeout is longer than balancers' own, so that they are the ones to close.
const idleTimeout = 5 * time.Minute

// edge serves every binding and version on one port, over one handler.
// It passes no route through to the agent, whose port also carries debug routes.
type edge struct {
	a2asrv.RequestHandler
	config   *Config
	node     string
	monitor  *monitor
	auth     *auth.Authenticator
	cards    *card.Builder
	grpc     *grpc.Server
	pages    *http.CrossOriginProtection
	rates    *lru.Cache[string, *rate.Limiter]
	inFlight call.Budget
}

func newEdgeServer(c *Config, handler a2asrv.RequestHandler, monitor *monitor, nodeID string) (server *http.Server, err error) {
	e := &edge{RequestHandler: handler, config: c, node: nodeID, monitor: monitor}
	if e.auth, err = auth.New(c); err != nil {
		return nil, err
	}
	if e.cards, err = card.NewBuilder(c, e.auth.Schemes); err != nil {
		return nil, err
	}
	e.grpc, e.inFlight = e.newGRPCServer(), call.NewBudget(int64(c.MaxBytesInFlight))
	e.rates, _ = lru.New[string, *rate.Limiter](16384)

	server = &http.Server{
		Handler: e.withCORS(), Protocols: new(http.Protocols),
		ReadHeaderTimeout: c.ClientTimeout.Duration(), IdleTimeout: idleTimeout, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	if c.TLSCertFile != "" {
		if server.TLSConfig, err = certificate.Reloading(c.TLSCertFile, c.TLSKeyFile, slog.Default()); err != nil {
			return nil, fmt.Errorf("A2A_TLS_CERT_FILE and A2A_TLS_KEY_FILE: %w", err)
		}
	}
	return server, err
}

func (e *edge) ServeHTTP(raw http.ResponseWriter, r *http.Request) {
	w := newDeadlineWriter(raw, r, e.config.ClientTimeout.Duration())
	if r.ProtoMajor == 2 && strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc") {
		e.serveGRPC(w, r)
		return
	}
	w.Header().Set(node.Header, e.node)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if err := e.checkPage(r); err != nil {
		telemetry.Refusals.WithLabelValues("web_page").Inc()
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}

	// Matched by hand, because a redirect for a trailing slash would lose a POST.
	switch path := strings.TrimRight(r.URL.EscapedPath(), "/"); {
	case path == "" || path == card.RPCPath:
		e.serveJSONRPC(w, r)
	case strings.HasPrefix(path, card.RESTPath+"/"):
		e.serveREST(w, r, strings.TrimPrefix(path, card.RESTPath+"/"))
	case path == cardPath || path == legacyCardPath:
		e.serveCard(w, r)
	case e.config.Console && strings.HasPrefix(path+"/", console.Path+"/"):
		console.Serve(w, r)
	default:
		http.Error(w, "not found; the agent card is at "+cardPath, http.StatusNotFound)
	}
}

// admit authenticates a call and applies the rate limit, in the same way on every binding.
func (e *edge) admit(r *http.Request) (*call.Caller, error) {
	principal, err := e.auth.Authenticate(r)
	if err != nil {
		telemetry.Refusals.WithLabelValues("authentication").Inc()
		return nil, err
	}
	if !e.withinRate(principal, r) {
		telemetry.Refusals.WithLabelValues("rate").Inc()
		return nil, call.Errorf(call.ErrOverloaded, "more than %d calls per second (A2A_RATE_LIMIT)", e.config.RateLimit)
	}

	caller := &call.Caller{Owner: principal.Name, ServedBy: e.node, Hint: strings.ToLower(r.Header.Get(node.Header))}
	for _, pin := range e.config.PinnedFields {
		if caller.Pinned == nil {
			caller.Pinned = map[string]string{}
		}
		if caller.Pinned[pin.Name] = principal.Claim(pin.Value); caller.Pinned[pin.Name] == "" {
			telemetry.Refusals.WithLabelValues("authentication").Inc()
			return nil, call.Errorf(a2a.ErrUnauthorized, "your credentials lack the claim %q", pin.Value)
		}
		if pin.Value != "sub" { // One client's tokens for two customers must not share tasks or sessions.
			caller.Owner += fmt.Sprintf(" %s=%q", pin.Value, caller.Pinned[pin.Name])
		}
	}
	for _, name := range e.config.PassHeaders {
		for _, value := range r.Header.Values(name) {
			if caller.Header == nil {
				caller.Header = http.Header{}
			}
			caller.Header.Add(name, value)
		}
	}
	requested := strings.Join(slices.Concat(r.Header.Values(a2a.SvcParamExtensions), r.Header.Values("X-"+a2a.SvcParamExtensions)), ",")
	for uri := range strings.SplitSeq(requested, ",") {
		if strings.TrimSpace(uri) == task.HumanInTheLoop && e.config.TaskMode {
			caller.Extensions = []string{task.HumanInTheLoop}
		}
	}
	return caller, nil
}

func (e *edge) withinRate(principal auth.Principal, r *http.Request) bool {
	if e.config.RateLimit == 0 {
		return true
	}
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	key := cmp.Or(principal.Name, address)
	limiter, known := e.rates.Get(key)
	if !known {
		limiter = rate.NewLimiter(rate.Limit(e.config.RateLimit), e.config.RateLimit)
		if earlier, raced, _ := e.rates.PeekOrAdd(key, limiter); raced {
			limiter = earlier
		}
	}
	return limiter.Allow()
}

// responseHeaders are those that depend on how the call went.
func responseHeaders(caller *call.Caller, set func(name, value string)) {
	set(node.Header, caller.ServedBy)
	for _, uri := range caller.Extensions {
		set(a2a.SvcParamExtensions, uri)
		if caller.Version == a2av0.Version {
			set("X-"+a2a.SvcParamExtensions, uri)
		}
	}
}

// negotiate returns the version that a request names, or else implied. If fixed, the
// route or service that was called has no other version.
func negotiate(r *http.Request, implied a2a.ProtocolVersion, fixed bool) (a2a.ProtocolVersion, error) {
	named := r.Header.Get(a2a.SvcParamVersion)
	if named == "" && r.URL.RawQuery != "" {
		named = r.URL.Query().Get(a2a.SvcParamVersion)
	}
	if named == "" {
		return implied, nil
	}
	for _, version := range []a2a.ProtocolVersion{a2a.Version, a2av0.Version} {
		if strings.HasPrefix(named+".", string(version)+".") && (!fixed || version == implied) {
			return version, nil
		}
	}
	if fixed {
		return implied, call.Errorf(a2a.ErrVersionNotSupported, "A2A-Version is %.20q, but this route is that of %s", named, implied)
	}
	return implied, call.Errorf(a2a.ErrVersionNotSupported, "A2A-Version is %.20q; the supported versions are 1.0 and 0.3", named)
}

type requestKey struct{}

// withRequest carries a request to code that is given only a context.
func withRequest(r *http.Request) context.Context {
	return context.WithValue(r.Context(), requestKey{}, r)
}

func requestOf(ctx context.Context) *http.Request {
	r, _ := ctx.Value(requestKey{}).(*http.Request)
	return r
}
