package affinity

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/big"
	"net"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/otel/propagation"

	"github.com/a2a-sidecar/a2a-sidecar/internal/call"
	"github.com/a2a-sidecar/a2a-sidecar/internal/task"
	"github.com/a2a-sidecar/a2a-sidecar/internal/wire"
)

const linkName = "peer.a2a-sidecar.invalid"

// linkTLS makes, from the secret alone, the one certificate that every replica both
// presents and trusts. The key is stretched because anyone can ask for its public half.
func linkTLS(secret string) (*tls.Config, error) {
	seed, err := pbkdf2.Key(sha256.New, secret, []byte(linkName), 100_000, ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), DNSNames: []string{linkName},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(encoded)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{encoded}, PrivateKey: key}},
		RootCAs:      trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
		ServerName: linkName, MinVersion: tls.VersionTLS13,
	}, nil
}

var linkHTTP2 = http.HTTP2Config{
	SendPingTimeout: 5 * time.Second, PingTimeout: 5 * time.Second, // The other end may vanish without a word.
	MaxConcurrentStreams:      4096,
	MaxReceiveBufferPerStream: 128 << 10, // A slow reader's backlog belongs with the owner, where readers share it.
}

func linkClient(config *tls.Config) *http.Client {
	return &http.Client{Transport: &http.Transport{
		DialContext:     (&net.Dialer{Timeout: probeTimeout}).DialContext,
		TLSClientConfig: config.Clone(), TLSHandshakeTimeout: 2 * probeTimeout,
		ForceAttemptHTTP2: true, HTTP2: &linkHTTP2, IdleConnTimeout: time.Minute, DisableCompression: true,
	}}
}

// frame is one line of a peer's response: a result, or an error meant for the caller.
type frame[T any] struct {
	Result   T      `json:"result,omitzero"`
	Reason   string `json:"reason,omitzero"`
	Message  string `json:"message,omitzero"`
	Draining bool   `json:"draining,omitzero"`
}

// linkError is a failure of the link itself, as opposed to a peer's answer.
type linkError struct{ error }

func (e linkError) Unwrap() error { return e.error }

// neverLeft reports whether a peer provably did not get the request.
func neverLeft(err error) bool {
	operation, ok := errors.AsType[*net.OpError](err)
	return ok && operation.Op == "dial"
}

// exchange posts a request to a peer, and yields the frames of its response.
func exchange[T any](ctx context.Context, client *http.Client, address, path string, request any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		body, err := post(ctx, client, "https://"+address+path, request)
		if err != nil {
			yield(none, linkError{err})
			return
		}
		defer body.Close()
		for decoder := jsontext.NewDecoder(body, jsontext.AllowDuplicateNames(true)); ; {
			var next frame[T]
			line, err := decoder.ReadValue()
			if err == io.EOF { //nolint:errorlint // Only a bare EOF is a clean end.
				return
			}
			if err == nil {
				err = wire.Unmarshal(line, &next)
			}
			switch {
			case err != nil:
				err = linkError{err}
			case next.Draining:
				err = task.ErrDraining
			case next.Reason != "":
				err = call.Errorf(call.KindOf(next.Reason).Err, "%s", next.Message)
			}
			if !yield(next.Result, err) || err != nil {
				return
			}
		}
	}
}

func post(ctx context.Context, client *http.Client, url string, request any) (io.ReadCloser, error) {
	encoded, err := wire.Marshal(request)
	if err != nil {
		return nil, err
	}
	outgoing, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(outgoing.Header))
	response, err := client.Do(outgoing)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("the peer answered HTTP %d", response.StatusCode), response.Body.Close())
	}
	return response.Body, nil
}

// only returns the single result of an exchange.
func only[T any](results iter.Seq2[T, error]) (result T, err error) {
	err = linkError{io.ErrUnexpectedEOF}
	for result, err = range results { // Reading to the end lets the stream close cleanly.
	}
	return result, err
}

// inquire puts a question to a peer that it should answer at once.
func inquire[T any](ctx context.Context, client *http.Client, address, path string, question any) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return only(exchange[T](ctx, client, address, path, question))
}
