package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/a2a-sidecar/a2a-sidecar/test/harness"
)

// writeCertificate returns a configuration that trusts the new certificate alone.
func writeCertificate(env harness.Env) *tls.Config {
	public, private, err := ed25519.GenerateKey(nil)
	check(err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	der := must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	check(os.WriteFile(env["A2A_TLS_CERT_FILE"], pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	check(os.WriteFile(env["A2A_TLS_KEY_FILE"], pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))}), 0o600))
	roots := x509.NewCertPool()
	roots.AddCert(must(x509.ParseCertificate(der)))
	return &tls.Config{RootCAs: roots}
}

func TestTLSServesEveryBindingAndFollowsItsFiles(t *testing.T) {
	t.Parallel()
	env := harness.Env{"A2A_TLS_CERT_FILE": filepath.Join(t.TempDir(), "tls.crt"), "A2A_TLS_KEY_FILE": filepath.Join(t.TempDir(), "tls.key")}
	harness.ExpectWords(t, harness.Refused(t, env), "A2A_TLS_CERT_FILE", "no such file")
	writeCertificate(env)
	_, s := harness.Pair(t, env)

	trust := writeCertificate(env)
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: trust.Clone()}}
	defer web.CloseIdleConnections()
	var card *a2a.AgentCard
	harness.Eventually(t, "the new certificate is served", func() bool {
		card, _ = agentcard.NewResolver(web).Resolve(t.Context(), strings.Replace(s.URL, "http", "https", 1))
		return card != nil
	})
	for _, endpoint := range card.SupportedInterfaces[:3] {
		client := must(a2aclient.NewFromEndpoints(t.Context(), []*a2a.AgentInterface{endpoint},
			a2aclient.WithJSONRPCTransport(web), a2aclient.WithRESTTransport(web), a2agrpc.WithGRPCTransport(grpc.WithTransportCredentials(credentials.NewTLS(trust)))))
		stream := harness.Open(t, client.SendStreamingMessage(t.Context(), &a2a.SendMessageRequest{Message: harness.Message("hi")}))
		same(t, "the answer over "+string(endpoint.ProtocolBinding), stream.Rest().Text, "echo: hi")
		check(client.Destroy())
	}
}
