package certificate

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// issue returns the PEM of a certificate for a name, and that of its key.
func issue(t *testing.T, name string) (cert, key []byte) {
	t.Helper()
	public, private, keyErr := ed25519.GenerateKey(nil)
	template := &x509.Certificate{DNSNames: []string{name}}
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, marshalErr := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(keyErr, certErr, marshalErr); err != nil {
		t.Fatal(err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
}

func write(t *testing.T, file string, content []byte) {
	t.Helper()
	if err := os.WriteFile(file, content, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestTheLastGoodPairServes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		certFile, keyFile := filepath.Join(t.TempDir(), "tls.crt"), filepath.Join(t.TempDir(), "tls.key")
		var logged strings.Builder
		log := slog.New(slog.NewTextHandler(&logged, nil))
		if _, err := Reloading(certFile, keyFile, log); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("missing files give %v", err)
		}

		cert, key := issue(t, "old")
		write(t, certFile, cert)
		write(t, keyFile, key)
		config, err := Reloading(certFile, keyFile, log)
		if err != nil {
			t.Fatal(err)
		}
		expect := func(when, name string) {
			if pair, err := config.GetCertificate(nil); err != nil || pair.Leaf.DNSNames[0] != name {
				t.Errorf("%s, the %s certificate is not served: %v", when, name, err)
			}
		}

		cert, key = issue(t, "new")
		write(t, certFile, cert)
		expect("with half a pair", "old")
		if !strings.Contains(logged.String(), "does not match") {
			t.Errorf("the log has %q", &logged)
		}
		write(t, keyFile, key)
		expect("within the interval", "old")
		time.Sleep(reloadInterval)
		expect("after the interval", "new")
	})
}
