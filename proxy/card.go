package proxy

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/card"
)

const (
	cardPath       = "/.well-known/agent-card.json"
	legacyCardPath = "/.well-known/agent.json"
)

func (e *edge) serveCard(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "the card takes GET; send calls to "+card.RPCPath, http.StatusMethodNotAllowed)
		return
	}
	body, err := card.Union(e.cards.Build(e.monitor.describeAgent(), e.baseURL(r), false))
	if err != nil {
		http.Error(w, "the card cannot be encoded", http.StatusInternalServerError)
		return
	}
	maxAge := 300
	if !e.monitor.ready() {
		maxAge = 5 // The skills may be missing.
	}
	hash := sha256.Sum256(body)
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", fmt.Sprintf("max-age=%d", maxAge))
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, hash[:12]))
	w.Header().Add("Vary", "X-Forwarded-Proto, X-Forwarded-Host, X-Forwarded-Prefix")
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body))
}

// GetExtendedAgentCard is answered here, where the caller's address is known.
func (e *edge) GetExtendedAgentCard(ctx context.Context, request *a2a.GetExtendedAgentCardRequest) (*a2a.AgentCard, error) {
	if !e.config.Auth.Authenticates() {
		return e.RequestHandler.GetExtendedAgentCard(ctx, request)
	}
	return e.cards.Build(e.monitor.describeAgent(), e.baseURL(requestOf(ctx)), true), nil
}

// baseURL is the address at which this caller reaches the sidecar.
func (e *edge) baseURL(r *http.Request) *url.URL {
	if public, err := url.Parse(e.config.PublicURL.Base()); err == nil && public.Host != "" {
		return public
	}
	base := &url.URL{Scheme: "http", Host: r.Host}
	if r.TLS != nil {
		base.Scheme = "https"
	}
	if !e.config.TrustedProxies.Contain(r.RemoteAddr) {
		return base
	}
	forwarded := func(name string) string {
		first, _, _ := strings.Cut(r.Header.Get("X-Forwarded-"+name), ",")
		return strings.TrimSpace(first)
	}
	if scheme := strings.ToLower(forwarded("Proto")); scheme == "http" || scheme == "https" {
		base.Scheme = scheme
	}
	base.Host = cmp.Or(forwarded("Host"), base.Host)
	base.Path = strings.TrimRight(path.Join("/", forwarded("Prefix")), "/")
	return base
}
