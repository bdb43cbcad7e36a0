package proxy

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/rs/cors"

	"github.com/a2a-sidecar/a2a-sidecar/internal/node"
)

// withCORS lets the listed origins call, and no other web page.
func (e *edge) withCORS() http.Handler {
	e.pages = http.NewCrossOriginProtection()
	if public, err := url.Parse(e.config.PublicURL.Base()); err == nil && public.Host != "" {
		_ = e.pages.AddTrustedOrigin(public.Scheme + "://" + public.Host) // The console, behind a proxy.
	}
	if len(e.config.CORSOrigins) == 0 {
		return e
	}
	for _, origin := range e.config.CORSOrigins {
		_ = e.pages.AddTrustedOrigin(strings.ToLower(origin)) // Loading the settings checked it.
	}
	return cors.New(cors.Options{
		AllowedOrigins: e.config.CORSOrigins,
		AllowedMethods: []string{http.MethodGet, http.MethodPost, http.MethodDelete},
		AllowedHeaders: []string{"*"},
		ExposedHeaders: []string{node.Header, a2a.SvcParamExtensions, "X-" + a2a.SvcParamExtensions, "Retry-After", "WWW-Authenticate", "ETag"},
		MaxAge:         600,
	}).Handler(e)
}

// checkPage refuses what a hostile web page can make a browser send: a cross-origin
// post, or, where only loopback protects the listener, a request under a rebound name.
func (e *edge) checkPage(r *http.Request) error {
	if e.pages.Check(r) != nil {
		return errors.New("this page's origin is not in A2A_CORS_ORIGINS")
	}
	if e.config.Auth.Authenticates() || !e.config.Listen.Loopback() || isLocalHost(r.Host) {
		return nil
	}
	if public, err := url.Parse(string(e.config.PublicURL)); err == nil && strings.EqualFold(public.Hostname(), hostname(r.Host)) {
		return nil
	}
	return fmt.Errorf("the host %.100q is refused on a loopback listener with no authentication; set A2A_PUBLIC_URL to that address", r.Host)
}

// isLocalHost reports whether no stranger's DNS can answer for a Host header.
func isLocalHost(host string) bool {
	name := strings.ToLower(hostname(host))
	_, notAddress := netip.ParseAddr(name)
	return notAddress == nil || !strings.Contains(name, ".") || strings.HasSuffix(name, ".localhost")
}

func hostname(host string) string { return (&url.URL{Host: host}).Hostname() }
