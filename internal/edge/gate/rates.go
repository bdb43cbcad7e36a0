package gate

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/a2a-sidecar/a2a-sidecar/internal/config"
)

const maxBuckets = 16384

// rates has a token bucket for each principal, or for each address of anonymous callers.
type rates struct {
	perSecond int
	proxies   config.Networks
	buckets   *lru.Cache[string, *rate.Limiter]
}

func newRates(c *config.Config) *rates {
	buckets, _ := lru.New[string, *rate.Limiter](maxBuckets)
	return &rates{perSecond: c.RateLimit, proxies: c.TrustedProxies, buckets: buckets}
}

func (l *rates) allow(principal string, r *http.Request) bool {
	if l.perSecond == 0 {
		return true
	}
	key := principal
	if key == "" {
		key = l.addressOf(r).String()
	}
	bucket, known := l.buckets.Get(key)
	if !known {
		bucket = rate.NewLimiter(rate.Limit(l.perSecond), l.perSecond)
		if earlier, raced, _ := l.buckets.PeekOrAdd(key, bucket); raced {
			bucket = earlier
		}
	}
	return bucket.Allow()
}

// addressOf follows X-Forwarded-For back through the trusted proxies. What stands further
// left is the caller's own claim.
func (l *rates) addressOf(r *http.Request) netip.Addr {
	address := parseAddress(r.RemoteAddr)
	hops := strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")
	for _, hop := range slices.Backward(hops) {
		earlier := parseAddress(strings.TrimSpace(hop))
		if !l.proxies.ContainAddress(address) || !earlier.IsValid() {
			break
		}
		address = earlier
	}
	return address
}

// parseAddress takes an address with or without a port, since proxies write both.
func parseAddress(text string) netip.Addr {
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		return withPort.Addr().Unmap()
	}
	address, _ := netip.ParseAddr(text)
	return address.Unmap()
}
