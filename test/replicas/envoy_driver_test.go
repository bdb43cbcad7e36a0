package replicas

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	extproc "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/a2a-sidecar/a2a-sidecar/internal/envoy"
	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

// driver stands in for Envoy. It follows the documented ext_proc protocol, with request
// headers SEND and body BUFFERED, and fails the test where a processor breaks its rules.
type driver struct {
	t          *testing.T
	processors []extproc.ExternalProcessorClient
	// endpoints are the cluster's hosts. As in Envoy, an override can pick only among them.
	endpoints []string
	calls     atomic.Uint32
}

func newDriver(t *testing.T, all []*Replica) *driver {
	d := &driver{t: t}
	for _, replica := range all {
		connection := must(grpc.NewClient(replica.Env["A2A_EXT_PROC_LISTEN"], grpc.WithTransportCredentials(insecure.NewCredentials())))(t)
		t.Cleanup(func() { _ = connection.Close() })
		d.processors, d.endpoints = append(d.processors, extproc.NewExternalProcessorClient(connection)), append(d.endpoints, replica.Env["A2A_LISTEN"])
	}
	return d
}

// serve runs the driver as a proxy, and returns its URL.
func (d *driver) serve() string {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	server := &http.Server{Protocols: new(http.Protocols), Handler: &httputil.ReverseProxy{Transport: transport, FlushInterval: -1, Rewrite: func(r *httputil.ProxyRequest) {
		body, _ := io.ReadAll(r.In.Body)
		picked, err := d.process(r.In.Context(), r.In.URL.RequestURI(), r.Out.Header, body)
		if err != nil {
			d.t.Error(err)
		}
		if !slices.Contains(d.endpoints, picked) {
			picked = d.endpoints[int(d.calls.Load())%len(d.endpoints)]
		}
		r.Out.URL.Scheme, r.Out.URL.Host, r.Out.Body = "http", picked, io.NopCloser(bytes.NewReader(body))
	}}}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	listener := must(new(net.ListenConfig).Listen(d.t.Context(), "tcp", "127.0.0.1:0"))(d.t)
	go func() { _ = server.Serve(listener) }()
	d.t.Cleanup(func() { _ = server.Close() })
	return "http://" + listener.Addr().String()
}

// process returns the address that the next processor names, which must be the same in
// all three of its forms. It applies the processor's changes to header.
func (d *driver) process(ctx context.Context, path string, header http.Header, body []byte) (picked string, err error) {
	ctx, cancel := context.WithTimeout(ctx, harness.Patience)
	defer cancel()
	stream, err := d.processors[int(d.calls.Add(1))%len(d.processors)].Process(ctx)
	if err != nil {
		return "", err
	}
	for _, message := range messages(path, header, body) {
		_ = stream.Send(message) // Recv gives the reason for a failure.
		reply, err := stream.Recv()
		if err != nil {
			return "", err
		}
		common := reply.GetRequestBody().GetResponse()
		if message.GetRequestHeaders() != nil {
			common = reply.GetRequestHeaders().GetResponse()
		}
		if err := apply(common, header); err != nil {
			return "", fmt.Errorf("%w: %v", err, reply)
		}
		if named := reply.GetDynamicMetadata().GetFields()[envoy.MetadataNamespace]; named != nil {
			picked = named.GetStructValue().GetFields()[envoy.MetadataKey].GetStringValue()
		}
	}
	if extra, err := stream.Recv(); !errors.Is(err, io.EOF) {
		return "", fmt.Errorf("the stream went on with %v: %w", extra, err)
	}
	if header.Get(envoy.EndpointHeader) != picked || header.Get(envoy.SessionHeader) != base64.StdEncoding.EncodeToString([]byte(picked)) {
		return "", fmt.Errorf("the metadata names %q, but the headers are %v", picked, header)
	}
	return picked, nil
}

func messages(path string, header http.Header, body []byte) []*extproc.ProcessingRequest {
	headers := &core.HeaderMap{Headers: []*core.HeaderValue{{Key: ":path", RawValue: []byte(path)}}}
	for name := range header {
		headers.Headers = append(headers.Headers, &core.HeaderValue{Key: strings.ToLower(name), RawValue: []byte(header.Get(name))})
	}
	first := &extproc.ProcessingRequest{Request: &extproc.ProcessingRequest_RequestHeaders{RequestHeaders: &extproc.HttpHeaders{Headers: headers, EndOfStream: len(body) == 0}}}
	if len(body) == 0 {
		return []*extproc.ProcessingRequest{first}
	}
	return []*extproc.ProcessingRequest{first, {Request: &extproc.ProcessingRequest_RequestBody{RequestBody: &extproc.HttpBody{Body: body, EndOfStream: true}}}}
}

func apply(response *extproc.CommonResponse, header http.Header) error {
	if response == nil || response.GetStatus() != extproc.CommonResponse_CONTINUE || response.GetBodyMutation() != nil || response.GetClearRouteCache() {
		return errors.New("the reply is of the wrong type, or changes more than headers")
	}
	for _, name := range response.GetHeaderMutation().GetRemoveHeaders() {
		header.Del(name)
	}
	for _, option := range response.GetHeaderMutation().GetSetHeaders() {
		set := option.GetHeader()
		if set.GetValue() != "" || strings.HasPrefix(set.GetKey(), "x-envoy") || option.GetAppendAction() != core.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD {
			return errors.New("the header would be ignored or appended")
		}
		header.Set(set.GetKey(), string(set.GetRawValue()))
	}
	return response.ValidateAll()
}
