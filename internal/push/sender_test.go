package push

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/edge/dialect"
	"github.com/a2a-sidecar/a2a-sidecar/internal/push/allow"
	"github.com/a2a-sidecar/a2a-sidecar/internal/task"
)

// fakeNetwork leads every dial to one local receiver, so that no test dials out.
type fakeNetwork struct {
	*Sender
	mu     sync.Mutex
	dialed []string
	tokens []string
}

var fakeDNS = map[string][]string{
	"public.example": {"203.0.113.1"}, "second.example": {"203.0.113.2"}, "private.example": {"10.0.0.1"}, "loopback.example": {"127.0.0.1"},
	"link-local.example": {"169.254.0.1"}, "mapped.example": {"::ffff:127.0.0.1"}, "shared.example": {"100.64.0.1"}, "nat64.example": {"64:ff9b::a00:1"},
	"unique-local.example": {"fd00::1"}, "unspecified.example": {"0.0.0.0"}, "mixed.example": {"127.0.0.1", "203.0.113.3"}, "notpublic.example": {"203.0.113.4"},
}

func newFakeNetwork(t *testing.T, hosts string) *fakeNetwork {
	n := &fakeNetwork{}
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.tokens = append(n.tokens, r.Header.Get("A2A-Notification-Token")+r.Header.Get("Authorization"))
		if next := r.URL.Query().Get("to"); next != "" {
			http.Redirect(w, r, next, http.StatusTemporaryRedirect)
		}
	}))
	t.Cleanup(receiver.Close)
	allowed, err := allow.Parse(strings.Fields(hosts))
	if err != nil {
		t.Fatal(err)
	}
	n.Sender = newSender(allow.Dialer{
		Allowed: allowed,
		Resolve: func(_ context.Context, _, host string) (addresses []netip.Addr, _ error) {
			if literal, err := netip.ParseAddr(host); err == nil {
				return []netip.Addr{literal}, nil
			}
			for _, address := range fakeDNS[strings.ToLower(host)] {
				addresses = append(addresses, netip.MustParseAddr(address))
			}
			return addresses, nil
		},
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			n.mu.Lock()
			defer n.mu.Unlock()
			n.dialed = append(n.dialed, address)
			return new(net.Dialer).DialContext(ctx, network, receiver.Listener.Addr().String())
		},
	}, dialect.Notification)
	return n
}

func (n *fakeNetwork) deliver(t *testing.T, url string) error {
	config := a2a.PushConfig{URL: url, Token: "token", Auth: &a2a.PushAuthInfo{Scheme: "Bearer", Credentials: "x"}}
	return n.post(t.Context(), task.Webhook{Config: config, Dialect: string(a2a.Version)}, &a2a.Task{ID: "task"})
}

func TestOnlyAllowedAddressesAreDialed(t *testing.T) {
	for _, c := range []struct{ allowed, host, dialed string }{
		{"*", "public.example", "203.0.113.1"},
		{"*", "mixed.example", "203.0.113.3"},
		{"*.example", "PUBLIC.example", "203.0.113.1"},
		{"private.example", "private.example", "10.0.0.1"},
		{"10.0.0.0/8", "10.0.0.1", "10.0.0.1"},
		{"* 127.0.0.1", "mapped.example", "127.0.0.1"},
		{"*", "private.example", ""}, {"*", "loopback.example", ""}, {"*", "link-local.example", ""}, {"*", "mapped.example", ""}, {"*", "shared.example", ""},
		{"*", "nat64.example", ""}, {"*", "unique-local.example", ""}, {"*", "unspecified.example", ""}, {"*", "10.0.0.1", ""}, {"*", "[::1]", ""},
		{"loopback.example", "loopback.example", ""}, {"link-local.example", "link-local.example", ""},
		{"public.example", "second.example", ""}, {"*.public.example", "notpublic.example", ""},
	} {
		network := newFakeNetwork(t, c.allowed)
		err := network.deliver(t, "http://"+c.host+"/hook")
		if got := strings.TrimSuffix(strings.Join(network.dialed, " "), ":80"); got != c.dialed || errors.Is(err, allow.ErrForbidden) != (c.dialed == "") {
			t.Errorf("with %q allowed, %s dials %q and gives %v; want %q", c.allowed, c.host, got, err, c.dialed)
		}
	}
}

func TestRedirectsAreCheckedAndLoseTheCredentials(t *testing.T) {
	for target, want := range map[string][]string{
		"/moved": {"tokenBearer x", "tokenBearer x"}, "http://second.example/": {"tokenBearer x", ""},
		"http://private.example/": {"tokenBearer x"}, "http://127.0.0.1/": {"tokenBearer x"},
	} {
		network := newFakeNetwork(t, "*")
		err := network.deliver(t, "http://public.example/?to="+target)
		if !slices.Equal(network.tokens, want) || errors.Is(err, allow.ErrForbidden) != (len(want) == 1) {
			t.Errorf("a redirect to %s sends %q and gives %v; want %q", target, network.tokens, err, want)
		}
	}
}

func TestUndeliverableConfigurationsAreRefusedAtOnce(t *testing.T) {
	network := newFakeNetwork(t, "public.example")
	for want, config := range map[string]a2a.PushConfig{
		"http or https":          {URL: "file:///etc/hosts"},
		"no user name":           {URL: "http://user:password@public.example"},
		"A2A_PUSH_ALLOWED_HOSTS": {URL: "http://second.example"},
		"HTTP header":            {URL: "http://public.example", Token: "a\r\nb: c"},
		"larger than":            {URL: "http://public.example", Token: strings.Repeat("x", maxConfigBytes)},
	} {
		if err := network.Check(&config); !errors.Is(err, a2a.ErrInvalidParams) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s gives %v, want %q", config.URL, err, want)
		}
	}
}
