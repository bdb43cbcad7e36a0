package push

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"golang.org/x/net/http/httpguts"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/push/allow"
	"github.com/a2a-sidecar/a2a-sidecar/internal/task"
)

const (
	maxConfigBytes = 16 << 10
	maxRedirects   = 3
)

// Each version's SDKs read the token from their own header.
var tokenHeaders = []string{"A2A-Notification-Token", "X-A2A-Notification-Token"}

// Encoder spells a task in the dialect that its webhook was registered in.
type Encoder func(dialect string, view *a2a.Task) (contentType string, body []byte, err error)

// Sender posts tasks to the webhooks that the operator allows.
type Sender struct {
	allowed allow.List
	encode  Encoder
	client  *http.Client
}

// NewSender returns a sender that reaches only the allowed hosts.
func NewSender(allowed allow.List, encode Encoder) *Sender {
	return newSender(allow.Dialer{Allowed: allowed, Resolve: net.DefaultResolver.LookupNetIP, Dial: (&net.Dialer{Timeout: 5 * time.Second}).DialContext}, encode)
}

func newSender(dialer allow.Dialer, encode Encoder) *Sender {
	s := &Sender{allowed: dialer.Allowed, encode: encode}
	s.client = &http.Client{
		Timeout:       15 * time.Second,
		CheckRedirect: s.checkRedirect,
		// No proxy: the dialer would then check the proxy's address, not the target's.
		Transport: &http.Transport{DialContext: dialer.DialContext, IdleConnTimeout: 30 * time.Second, MaxIdleConns: 64},
	}
	return s
}

// Check refuses a configuration that could never be delivered to.
func (s *Sender) Check(config *a2a.PushConfig) error {
	target, err := url.Parse(config.URL)
	if err == nil {
		err = s.allowed.CheckURL(target)
	}
	secrets := config.Token + authorization(config)
	switch {
	case len(config.ID)+len(config.URL)+len(secrets) > maxConfigBytes:
		return call.Invalid("the push configuration is larger than %d bytes", maxConfigBytes)
	case err != nil:
		return call.Invalid("the push URL is refused: %v", err)
	case !httpguts.ValidHeaderFieldValue(secrets):
		return call.Invalid("the push token and credentials must be fit for an HTTP header")
	}
	return nil
}

// refusal is a receiver's answer that is not a success.
type refusal struct {
	status     int
	retryAfter time.Duration
}

func (r refusal) Error() string { return fmt.Sprintf("the receiver answered HTTP %d", r.status) }

// isFinal reports whether another attempt would fail in the same way.
func isFinal(err error) bool {
	if answer, ok := errors.AsType[refusal](err); ok {
		return answer.status != http.StatusTooManyRequests && answer.status < http.StatusInternalServerError
	}
	return errors.Is(err, allow.ErrForbidden) || errors.Is(err, a2a.ErrTaskNotFound)
}

// post makes one attempt. It sends the whole task, so that one notification is enough to know its state.
func (s *Sender) post(ctx context.Context, hook task.Webhook, view *a2a.Task) error {
	contentType, body, err := s.encode(hook.Dialect, view)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, hook.Config.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	if err := s.allowed.CheckURL(request.URL); err != nil {
		return err // The list has changed since the webhook was registered.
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
		seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
		return refusal{response.StatusCode, time.Duration(seconds) * time.Second}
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
	return s.allowed.CheckURL(next.URL)
}
