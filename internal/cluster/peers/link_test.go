package peers

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

func TestBothEndsOfTheLinkMustHoldTheSecret(t *testing.T) {
	s := newService(t)
	member := s.start(first, &resolver{hosts: []string{first}})
	stranger, err := linkTLS("another secret, just as long")
	expect(t, err, nil)
	for name, change := range map[string]func(*tls.Config){
		"the secret":           func(*tls.Config) {},
		"no certificate":       func(c *tls.Config) { c.Certificates = nil },
		"another certificate":  func(c *tls.Config) { c.Certificates = stranger.Certificates },
		"trust in another one": func(c *tls.Config) { c.RootCAs = stranger.RootCAs },
	} {
		config := member.tls.Clone()
		change(config)
		_, err := inquire[status](t.Context(), linkClient(config), first+":"+s.port, "/status", visitor{})
		if (err == nil) != (name == "the secret") {
			t.Errorf("a client with %s got the error %v", name, err)
		}
	}
}

func TestLargeCallsFromPeersShareOneBound(t *testing.T) {
	s := newService(t)
	owner := s.start(first, &resolver{hosts: []string{first}})
	address, client := first+":"+s.port, linkClient(owner.tls)
	send := func(size int) error {
		request := &a2a.SendMessageRequest{Message: harness.Message(strings.Repeat("x", size))}
		_, err := only(exchange[a2a.StreamResponse](t.Context(), client, address, "/call/SendMessage", forwarded[any]{&call.Caller{}, request}))
		return err
	}
	_, err := owner.inFlight.Take(maxBytesInFlight / 2) // As another peer's call would.
	expect(t, err, nil)
	expect(t, send(maxBytesInFlight*3/4), call.ErrOverloaded)
	expect(t, send(100), nil)
	for range 2 { // The second fits only if the first has given its share back.
		expect(t, send(maxBytesInFlight/3), nil)
	}
}

// Each of a task's subscribers would cost the forwarding replica this much.
func TestLittleOfAnUnreadStreamCrossesTheLink(t *testing.T) {
	t.Parallel()
	config, err := linkTLS("a secret for the tests alone")
	expect(t, err, nil)
	written := make(chan int)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(2 * time.Second))
		total := 0
		for n, err := 0, error(nil); err == nil; total += n {
			n, err = w.Write(make([]byte, 16<<10))
		}
		written <- total
	}))
	server.TLS, server.EnableHTTP2 = config, true
	server.StartTLS()
	defer server.Close()
	unread, err := post(t.Context(), linkClient(config), server.URL, struct{}{})
	expect(t, err, nil)
	defer unread.Close()
	if total := <-written; total > 512<<10 {
		t.Errorf("%d bytes wait for the reader", total)
	}
}
