// Package pages keeps web pages from using a browser to reach the sidecar.
package pages

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/rs/cors"

	"github.com/a2a-sidecar/a2a-sidecar/internal/config"
	"github.com/a2a-sidecar/a2a-sidecar/internal/node"
)

// Guard lets the listed origins call A2A_LISTEN, and no other web page.
type Guard struct {
	config  *config.Config
	origins *http.CrossOriginProtection
}

// NewGuard takes settings that have been validated.
func NewGuard(c *config.Config) *Guard {
	g := &Guard{config: c, origins: http.NewCrossOriginProtection()}
	if public, err := url.Parse(c.PublicURL.Base()); err == nil && public.Host != "" {
		_ = g.origins.AddTrustedOrigin(public.Scheme + "://" + public.Host) // The console, behind a proxy.
	}
	for _, origin := range c.CORSOrigins {
		_ = g.origins.AddTrustedOrigin(strings.ToLower(origin))
	}
	return g
}

// WithCORS answers the preflights of the listed origins.
func (g *Guard) WithCORS(next http.Handler) http.Handler {
	if len(g.config.CORSOrigins) == 0 {
		return next
	}
	return cors.New(cors.Options{
		AllowedOrigins: g.config.CORSOrigins,
		AllowedMethods: []string{http.MethodGet, http.MethodPost, http.MethodDelete},
		AllowedHeaders: []string{"*"},
		ExposedHeaders: []string{node.Header, a2a.SvcParamExtensions, "X-" + a2a.SvcParamExtensions, "Retry-After", "WWW-Authenticate", "ETag"},
		MaxAge:         600,
	}).Handler(next)
}

// Check refuses what a hostile web page can make a browser send: a cross-origin
// post, or, where only loopback protects the listener, a request under a rebound name.
func (g *Guard) Check(r *http.Request) error {
	if g.origins.Check(r) != nil {
		return errors.New("this page's origin is not in A2A_CORS_ORIGINS")
	}
	if g.config.Auth.Authenticates() || !g.config.Listen.Loopback() || isLocalHost(r.Host) {
		return nil
	}
	if public, err := url.Parse(string(g.config.PublicURL)); err == nil && strings.EqualFold(public.Hostname(), hostname(r.Host)) {
		return nil
	}
	return fmt.Errorf("the host %.100q is refused on a loopback listener with no authentication; set A2A_PUBLIC_URL to that address", r.Host)
}

// MayBeFrom reports whether a web page may have sent a request to a listener that is meant for programs on this machine.
func MayBeFrom(r *http.Request) bool {
	return r.Header.Get("Sec-Fetch-Site") != "" || r.Header.Get("Origin") != "" || !isLocalHost(r.Host)
}

// Refusing keeps a browser on this machine from calling a handler for a web page.
func Refusing(next http.Handler, refuse http.HandlerFunc) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if origins.Check(r) != nil || !isLocalHost(r.Host) {
			refuse(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

// isLocalHost reports whether no stranger's DNS can answer for a Host header.
func isLocalHost(host string) bool {
	name := strings.ToLower(hostname(host))
	_, notAddress := netip.ParseAddr(name)
	return notAddress == nil || !strings.Contains(name, ".") || strings.HasSuffix(name, ".localhost")
}

func hostname(host string) string { return (&url.URL{Host: host}).Hostname() }
