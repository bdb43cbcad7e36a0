package auth

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/config"
	"github.com/a2a-sidecar/a2a-sidecar/internal/telemetry"
)

type settings = map[string]string

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func authenticatorFor(values settings) (*Authenticator, error) {
	return New(must(config.Parse(values)), telemetry.Discard().Log)
}

// verdictOn returns the principal's name, or else the HTTP status of the refusal.
// The request comes from 192.0.2.1.
func verdictOn(a *Authenticator, header http.Header) string {
	request := httptest.NewRequest(http.MethodPost, "/", nil)
	request.Header = header
	principal, err := a.Authenticate(request)
	if err != nil {
		return fmt.Sprint(call.Classify(err, telemetry.Discard()).HTTP)
	}
	return principal.Name
}

func authorization(value string) http.Header { return http.Header{"Authorization": {value}} }

func TestSecretsAreCheckedInEveryStoredFormat(t *testing.T) {
	stretched := base64.RawURLEncoding.EncodeToString(must(pbkdf2.Key(sha256.New, "four", []byte("salt"), 1000, sha256.Size)))
	secrets := fmt.Sprintf("a=one==,b=plain:two,c=sha256:%X,d=pbkdf2_sha256:1000:salt:%s,a=rotated", sha256.Sum256([]byte("three")), stretched)
	for mode, c := range map[string]struct {
		variable string
		present  func(name, secret string) http.Header
	}{
		"api_key":       {"A2A_AUTH_API_KEYS", func(_, secret string) http.Header { return http.Header{"X-Api-Key": {secret}} }},
		"bearer_static": {"A2A_AUTH_BEARER_TOKENS", func(_, secret string) http.Header { return authorization("bearer " + secret) }},
		"basic": {"A2A_AUTH_BASIC_USERS", func(name, secret string) http.Header {
			return authorization("Basic " + base64.StdEncoding.EncodeToString([]byte(name+":"+secret)))
		}},
	} {
		a := must(authenticatorFor(settings{"A2A_AUTH_MODE": mode, c.variable: secrets}))
		for _, try := range [][3]string{
			{"a", "one==", "a"}, {"a", "rotated", "a"}, {"b", "two", "b"}, {"c", "three", "c"}, {"d", "wrong", "401"}, {"d", "four", "d"}, {"d", "four", "d"},
			{"d", "wrong", "401"}, {"a", "", "401"}, {"b", "plain:two", "401"}, {"d", stretched, "401"}, {"a", "ONE==", "401"},
		} {
			if got := verdictOn(a, c.present(try[0], try[1])); got != try[2] {
				t.Errorf("%s: %s with %q gives %s, want %s", mode, try[0], try[1], got, try[2])
			}
		}
		if got := verdictOn(a, http.Header{}); got != "401" || a.Challenge == "" {
			t.Errorf("%s: no credentials give %s with the challenge %q", mode, got, a.Challenge)
		}
		if mode == "basic" && verdictOn(a, c.present("b", "one=="))+verdictOn(a, c.present("", "one==")) != "401401" {
			t.Error("one user's password is taken for another's")
		}
	}
}

func TestUnusableSecretsAreRefusedWithoutBeingShown(t *testing.T) {
	for keys, want := range map[string]string{
		"a=SHA256:hush": "64 hex digits", "a=pbkdf2_sha256:hush": "iterations:salt:digest", "a=plain:": "empty", "jo\xe3o=hush": "UTF-8",
		fmt.Sprintf("a=hush,b=sha256:%x", sha256.Sum256([]byte("hush"))): "told apart",
		`a="hush"`: "plain:", "a=hush # billing": "plain:", "a=hush;b=hush2": "plain:", "A2A_AUTH_API_KEYS=a=hush": "plain:", "a=sha512:hush": "plain:", "a=$2b$12$hush": "plain:",
	} {
		_, err := authenticatorFor(settings{"A2A_AUTH_MODE": "api_key", "A2A_AUTH_API_KEYS": keys})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s gives the error %v, want %q", keys, err, want)
		}
	}
}

func TestAProxyIsBelievedOnlyWithEachProof(t *testing.T) {
	for _, c := range []struct {
		proxies, secret, sent string
		subjects              []string
		want                  string
	}{
		{"192.0.2.0/24", "", "", []string{"a"}, "a"},
		{"192.0.2.2", "", "", []string{"a"}, "401"},
		{"", "hush", "hush", []string{"a"}, "a"},
		{"", "hush", "", []string{"a"}, "401"},
		{"192.0.2.2", "hush", "hush", []string{"a"}, "401"},
		{"192.0.2.1", "hush", "wrong", []string{"a"}, "401"},
		{"192.0.2.1", "", "", nil, "401"},
		{"192.0.2.1", "", "", []string{"jo\xe3o"}, "401"},
		{"192.0.2.1", "", "", []string{"forged", "a"}, "401"},
	} {
		a := must(authenticatorFor(settings{"A2A_AUTH_MODE": "trusted_proxy", "A2A_TRUSTED_PROXIES": c.proxies, "A2A_AUTH_PROXY_SECRET": c.secret}))
		if got := verdictOn(a, http.Header{"X-Authenticated-Subject": c.subjects, "X-Proxy-Secret": {c.sent}, "X-Forwarded-For": {"192.0.2.2"}}); got != c.want {
			t.Errorf("%+v gives %s", c, got)
		}
	}
}

func TestIntrospection(t *testing.T) {
	const active = `"active":true,"aud":["other","agent"],"scope":"read orders"`
	tokens := map[string][2]string{
		"good&token=x": {`{` + active + `,"sub":"a"}`, "a"},
		"a client's":   {`{` + active + `,"client_id":"service"}`, "service"},
		"nameless":     {`{` + active + `}`, "401"},
		"expired":      {fmt.Sprintf(`{%s,"sub":"a","exp":%d}`, active, time.Now().Unix()-1), "401"},
		"revoked":      {`{"active":false,"sub":"a"}`, "401"},
		"another's":    {`{"active":true,"sub":"a","aud":"other","scope":"orders"}`, "401"},
		"unscoped":     {`{"active":true,"sub":"a","aud":"agent","scope":"read"}`, "403"},
		"garbled":      {`<html>`, "503"},
	}
	var calls atomic.Int32
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if id, secret, _ := r.BasicAuth(); calls.Add(1) > 0 && id+":"+secret == "sidecar:hush" {
			fmt.Fprint(w, tokens[r.PostFormValue("token")][0])
		}
	}))
	defer endpoint.Close()
	a := must(authenticatorFor(settings{
		"A2A_AUTH_MODE": "oauth2_introspection", "A2A_AUTH_INTROSPECTION_URL": endpoint.URL, "A2A_AUTH_AUDIENCE": "agent", "A2A_AUTH_SCOPES": "orders",
		"A2A_AUTH_CLIENT_ID": "sidecar", "A2A_AUTH_CLIENT_SECRET": "hush",
	}))
	for token, c := range tokens {
		if got := verdictOn(a, authorization("Bearer "+token)); got != c[1] {
			t.Errorf("the token %q gives %s, want %s", token, got, c[1])
		}
	}
	if got := verdictOn(a, authorization("Bearer a client's")) + verdictOn(a, authorization("Bearer revoked")); got != "service401" || int(calls.Load()) != len(tokens) {
		t.Errorf("a known token gives %s after %d calls, want no further call", got, calls.Load())
	}
}
