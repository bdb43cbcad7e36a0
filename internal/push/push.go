// Package push delivers push notifications to the hosts that the operator allows.
package push

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/hashicorp/go-retryablehttp"
	"golang.org/x/net/http/httpguts"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/edge/dialect"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

const (
	maxConfigBytes = 16 << 10
	maxRedirects   = 3
)

// Each version's SDKs read the token from their own header.
var tokenHeaders = []string{"A2A-Notification-Token", "X-A2A-Notification-Token"}

// Hook is a push configuration, with the version in which it was registered.
type Hook struct {
	Config  a2a.PushConfig      `json:"config"`
	Version a2a.ProtocolVersion `json:"version"`
}

// Host names the receiver.
func (h Hook) Host() string {
	target, err := url.Parse(h.Config.URL)
	if err != nil {
		return ""
	}
	return strings.ToLower(target.Host)
}

// Sender posts tasks to hooks.
type Sender struct {
	allowed Allowed
	client  *retryablehttp.Client
}

// NewSender returns a sender that tries each notification for about five minutes.
func NewSender(allowed Allowed) *Sender {
	return newSender(guard{allowed, net.DefaultResolver.LookupNetIP, (&net.Dialer{Timeout: 5 * time.Second}).DialContext})
}

func newSender(dialer guard) *Sender {
	s := &Sender{allowed: dialer.allowed}
	s.client = &retryablehttp.Client{
		HTTPClient: &http.Client{
			Timeout:       15 * time.Second,
			CheckRedirect: s.checkRedirect,
			// No proxy: the guard would then check the proxy's address, not the target's.
			Transport: &http.Transport{DialContext: dialer.DialContext, IdleConnTimeout: 30 * time.Second, MaxIdleConns: 64},
		},
		RetryMax: 12, RetryWaitMin: 250 * time.Millisecond, RetryWaitMax: time.Minute,
		CheckRetry: checkRetry, ErrorHandler: retryablehttp.PassthroughErrorHandler,
		Backoff: func(least, most time.Duration, attempt int, response *http.Response) time.Duration {
			return min(most, retryablehttp.DefaultBackoff(least, most, attempt, response)) // Bounds a Retry-After.
		},
	}
	return s
}

// Check refuses a configuration that could never be delivered to.
func (s *Sender) Check(config *a2a.PushConfig) error {
	target, err := url.Parse(config.URL)
	if err == nil {
		err = s.allowed.checkURL(target)
	}
	secrets := config.Token + authorization(config)
	switch {
	case len(config.ID)+len(config.URL)+len(secrets) > maxConfigBytes:
		return call.Errorf(a2a.ErrInvalidParams, "the push configuration is larger than %d bytes", maxConfigBytes)
	case err != nil:
		return call.Errorf(a2a.ErrInvalidParams, "the push URL is refused: %v", err)
	case !httpguts.ValidHeaderFieldValue(secrets):
		return call.Errorf(a2a.ErrInvalidParams, "the push token and credentials must be fit for an HTTP header")
	}
	return nil
}

// Deliver posts the whole task, so that one notification is enough to know its state.
func (s *Sender) Deliver(ctx context.Context, hook Hook, task *a2a.Task) error {
	var spelling dialect.Dialect = dialect.Current{}
	contentType := "application/a2a+json"
	if hook.Version != a2a.Version {
		spelling, contentType = dialect.Legacy{}, "application/json"
	}
	body, err := spelling.Encode(a2a.StreamResponse{Event: task})
	if err != nil {
		return err
	}
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, hook.Config.URL, body)
	if err != nil {
		return err
	}
	if err := s.allowed.checkURL(request.URL); err != nil {
		return err // The list has changed since the hook was registered.
	}
	request.Header.Set("Content-Type", contentType)
	if value := authorization(&hook.Config); value != "" {
		request.Header.Set("Authorization", value)
	}
	if hook.Config.Token != "" {
		for _, name := range tokenHeaders {
			request.Header.Set(name, hook.Config.Token)
		}
	}

	response, err := s.client.Do(request)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err // A webhook's URL is often its secret.
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the receiver answered HTTP %d", response.StatusCode)
	}
	return nil
}

func authorization(config *a2a.PushConfig) string {
	if config.Auth == nil || config.Auth.Credentials == "" {
		return ""
	}
	return strings.TrimSpace(config.Auth.Scheme + " " + config.Auth.Credentials)
}

func (s *Sender) checkRedirect(next *http.Request, via []*http.Request) error {
	if next.Method != http.MethodPost || len(via) > maxRedirects {
		return http.ErrUseLastResponse // As a GET, it would arrive without the task.
	}
	if first := via[0].URL; next.URL.Host != first.Host || next.URL.Scheme != first.Scheme {
		for _, name := range append([]string{"Authorization", "Referer"}, tokenHeaders...) {
			next.Header.Del(name)
		}
	}
	return s.allowed.checkURL(next.URL)
}

func checkRetry(ctx context.Context, response *http.Response, err error) (bool, error) {
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	if err == nil && response.StatusCode/100 == 2 {
		telemetry.Pushes.WithLabelValues("delivered").Inc()
		return false, nil
	}
	telemetry.Pushes.WithLabelValues("failed").Inc()
	if errors.Is(err, errForbidden) {
		return false, nil
	}
	return retryablehttp.DefaultRetryPolicy(ctx, response, err)
}
