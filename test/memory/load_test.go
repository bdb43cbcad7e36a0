//go:build servers && linux

package memory

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

// load is callers who read their replies without keeping them.
type load struct {
	*testing.T
	*harness.Sidecar
	callers   sync.WaitGroup
	web, grpc *http.Client
}

// startLoad fails the test if the sidecar's anonymous memory ever passes the bound.
func startLoad(t *testing.T, agentURL string, env harness.Env) *load {
	protocols := new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true)
	l := &load{
		T: t, Sidecar: harness.Start(t, agentURL, env),
		web: &http.Client{Transport: &http.Transport{}}, grpc: &http.Client{Transport: &http.Transport{Protocols: protocols}},
	}
	peak := make(chan int)
	go func() {
		most := 0
		for t.Context().Err() == nil {
			most = max(most, anonymousBytes(l.PID()))
			time.Sleep(5 * time.Millisecond)
		}
		peak <- most
	}()
	t.Cleanup(func() {
		most := <-peak
		t.Logf("anonymous memory peaked at %d MiB", most/mib)
		if most == 0 || most >= bound {
			t.Errorf("the bound is %d MiB", bound/mib)
		}
	})
	return l
}

var anonymous = regexp.MustCompile(`RssAnon:\s*(\d+)`)

func anonymousBytes(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	found := anonymous.FindSubmatch(status)
	if found == nil {
		return 0
	}
	kib, _ := strconv.Atoi(string(found[1]))
	return kib << 10
}

// call is a request, and the least that its reply must hold.
type call struct {
	key, path  string
	body       []byte
	leastBytes int
	// headers is how many needless headers the request has.
	headers int
}

func rpc(key, method, params string, leastBytes int) call {
	return call{key: key, path: "/a2a", body: fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params), leastBytes: leastBytes}
}

// send asks for an answer of so many bytes, with a request that is padded by so many.
func send(key, method string, answerBytes int, when string, padding int) call {
	const params = `{"message":{"messageId":%q,"contextId":%[1]q,"role":"ROLE_USER","parts":[{"text":"%d %s %s"}]}}`
	return rpc(key, method, fmt.Sprintf(params, uuid.NewString(), answerBytes, when, strings.Repeat("y", padding)), answerBytes)
}

func grpcGet(key string, id a2a.TaskID, leastBytes int) call {
	message, _ := proto.Marshal(&a2apb.GetTaskRequest{Id: string(id)})
	body := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	return call{key: key, path: "/lf.a2a.v1.A2AService/GetTask", body: body, leastBytes: leastBytes}
}

// start has so many callers each make a call, and repeat it for as long as it is refused as retryable.
func (l *load) start(callers int, next func() call) {
	for range callers {
		l.callers.Go(func() {
			for c := next(); l.Context().Err() == nil && !l.try(c); {
				time.Sleep(300 * time.Millisecond) // As Retry-After asks, but sooner.
			}
		})
	}
}

func (l *load) try(c call) (done bool) {
	request, _ := http.NewRequestWithContext(l.Context(), http.MethodPost, l.URL+c.path, bytes.NewReader(c.body))
	request.Header.Set("X-Api-Key", c.key)
	for n := range c.headers {
		request.Header.Set(fmt.Sprint("H", n), "1")
	}
	client, contentType := l.web, "application/json"
	if c.path != "/a2a" {
		client, contentType = l.grpc, "application/grpc"
	}
	request.Header.Set("Content-Type", contentType)
	response, err := client.Do(request)
	if err != nil {
		l.Error(err)
		return true
	}
	defer response.Body.Close()
	size, err := io.Copy(io.Discard, response.Body)
	if response.Header.Get("Retry-After") != "" || response.Trailer.Get("Grpc-Status") == "8" {
		return false
	}
	// On a crowded machine even these callers can be slow enough to be cut off, and then call again.
	if (err != nil || int(size) < c.leastBytes) && l.Metric("a2a_dropped_subscribers_total") > 0 {
		return bytes.Contains(c.body, []byte("SubscribeToTask"))
	}
	if err != nil || int(size) < c.leastBytes {
		l.Errorf("%.120s gave HTTP %d with %d bytes, and the error %v", c.body, response.StatusCode, size, err)
	}
	return true
}

// stall makes a call and never reads its reply.
func (l *load) stall(c call) {
	connection, err := new(net.Dialer).DialContext(context.Background(), "tcp", l.Env["A2A_LISTEN"])
	if err != nil {
		l.Fatal(err)
	}
	l.Cleanup(func() { _ = connection.Close() })
	const head = "POST /a2a HTTP/1.1\r\nHost: localhost\r\nX-Api-Key: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"
	fmt.Fprintf(connection, head, c.key, len(c.body), c.body)
}

func (l *load) awaitMetric(name string, least int) {
	l.Helper()
	harness.Eventually(l.T, fmt.Sprint(name, " is ", least), func() bool { return l.Metric(name) >= float64(least) })
}

// finish waits for the callers. No accepted turn may have failed, and no memory may stay reserved.
func (l *load) finish() {
	l.callers.Wait()
	harness.Eventually(l.T, "the budget is free", func() bool { return l.Metric("a2a_bytes_in_flight") == 0 })
	if failures := l.Metric("a2a_failures_total"); failures > 0 {
		l.Errorf("%v turns failed", failures)
	}
}
