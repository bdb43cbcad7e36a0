package delegate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/singleflight"

	"github.com/a2a-sidecar/a2a-sidecar/internal/config"
)

// tokenClient follows no redirect, which would take the client's secret along.
var tokenClient = &http.Client{
	Timeout:       10 * time.Second,
	Transport:     &http.Transport{IdleConnTimeout: time.Second},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// secret says where a value is. A file is read at each use, so that it can be rotated.
type secret struct {
	Env    string `yaml:"env"`
	File   string `yaml:"file"`
	Value  string `yaml:"value"`
	Prefix string `yaml:"prefix"`
}

// UnmarshalYAML leaves a pasted secret unread, so that the error can name its entry and the right form.
func (s *secret) UnmarshalYAML(decode func(any) error) error {
	if decode(new(string)) == nil {
		return nil
	}
	type fields secret
	return decode((*fields)(s))
}

func (s secret) read(folder string) (string, error) {
	value, source := s.Value, "the value"
	switch {
	case len(slices.DeleteFunc([]string{s.Env, s.File, s.Value}, func(text string) bool { return text == "" })) != 1:
		return "", errors.New("it must be one of {env: NAME}, {file: PATH} and {value: TEXT}")
	case s.Env != "":
		value, source = os.Getenv(s.Env), "the variable "+s.Env
	case s.File != "":
		path := s.File
		if !filepath.IsAbs(path) {
			path = filepath.Join(folder, path)
		}
		text, err := config.ReadText(path)
		if err != nil {
			return "", err
		}
		value, source = text, "the file "+path
	}
	if value = strings.TrimSpace(value); value == "" {
		return "", fmt.Errorf("%s is empty or not set", source)
	}
	if s.Prefix != "" {
		value = strings.TrimSpace(s.Prefix) + " " + value
	}
	if !httpguts.ValidHeaderFieldValue(value) {
		return "", fmt.Errorf("%s must be one line of text", source)
	}
	return value, nil
}

type oauthClient struct {
	TokenURL string   `yaml:"token_url"`
	ID       string   `yaml:"client_id"`
	Secret   secret   `yaml:"client_secret"`
	Scopes   []string `yaml:"scopes"`
	Audience string   `yaml:"audience"`
}

// credentials are those of one delegate. They implement [remote.Credentials].
type credentials struct {
	headers map[string]secret
	oauth   *oauthClient
	folder  string

	token    atomic.Pointer[oauth2.Token]
	fetching singleflight.Group
}

func newCredentials(headers map[string]secret, oauth *oauthClient, folder string) (*credentials, error) {
	c := &credentials{headers: headers, oauth: oauth, folder: folder}
	taken := map[string]bool{"Authorization": oauth != nil}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		canonical := http.CanonicalHeaderKey(name)
		if !httpguts.ValidHeaderFieldName(name) {
			return nil, fmt.Errorf("headers: %q is not a header's name", name)
		} else if taken[canonical] {
			return nil, fmt.Errorf("headers: %s is set twice, here or by oauth2", name)
		}
		taken[canonical] = true
	}
	if err := c.addHeaders(http.Header{}); err != nil || oauth == nil {
		return c, err
	}
	if oauth.ID == "" {
		return nil, errors.New("oauth2.client_id is required")
	}
	_, err := c.clientSecret()
	return c, cmp.Or(checkURL("oauth2.token_url", oauth.TokenURL), err)
}

func (c *credentials) Add(ctx context.Context, header http.Header) error {
	if err := c.addHeaders(header); err != nil || c.oauth == nil {
		return err
	}
	token := c.token.Load()
	if !token.Valid() {
		select {
		case fetched := <-c.fetching.DoChan("", func() (any, error) { return c.fetchToken() }):
			if fetched.Err != nil {
				return fetched.Err
			}
			token, _ = fetched.Val.(*oauth2.Token)
		case <-ctx.Done():
			return fmt.Errorf("waiting for the token endpoint: %w", ctx.Err())
		}
	}
	header.Set("Authorization", token.Type()+" "+token.AccessToken)
	return nil
}

// Refused drops a token that has been revoked, or whose expiry its issuer never told.
func (c *credentials) Refused() { c.token.Store(nil) }

func (c *credentials) addHeaders(header http.Header) error {
	for name, source := range c.headers {
		value, err := source.read(c.folder)
		if err != nil {
			return fmt.Errorf("headers.%s: %w", name, err)
		}
		header.Set(name, value)
	}
	return nil
}

func (c *credentials) clientSecret() (string, error) {
	value, err := c.oauth.Secret.read(c.folder)
	if err != nil {
		return "", fmt.Errorf("oauth2.client_secret: %w", err)
	}
	return value, nil
}

// fetchToken serves every call that waits, so it ends with none of them.
func (c *credentials) fetchToken() (*oauth2.Token, error) {
	clientSecret, err := c.clientSecret()
	if err != nil {
		return nil, err
	}
	client := clientcredentials.Config{TokenURL: c.oauth.TokenURL, ClientID: c.oauth.ID, ClientSecret: clientSecret, Scopes: c.oauth.Scopes}
	if c.oauth.Audience != "" {
		client.EndpointParams = url.Values{"audience": {c.oauth.Audience}}
	}
	token, err := client.Token(context.WithValue(context.Background(), oauth2.HTTPClient, tokenClient))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // Its text quotes the body, which may echo the secret.
		return nil, fmt.Errorf("the token endpoint answered HTTP %d %.40s", refusal.Response.StatusCode, refusal.ErrorCode)
	}
	c.token.Store(token)
	return token, err
}
