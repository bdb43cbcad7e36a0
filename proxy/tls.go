package proxy

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// reloadingTLS reads the pair again at most once a second, when a handshake needs it.
// While the files are unreadable or half replaced, the last good pair serves.
func reloadingTLS(certFile, keyFile string) (*tls.Config, error) {
	var current atomic.Pointer[tls.Certificate]
	load := func() error {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return fmt.Errorf("A2A_TLS_CERT_FILE and A2A_TLS_KEY_FILE: %w", err)
		}
		current.Store(&pair)
		return nil
	}
	reload := &rate.Sometimes{Interval: time.Second}
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		reload.Do(func() {
			if err := load(); err != nil {
				slog.Warn("the last good certificate stays in use", "error", err)
			}
		})
		return current.Load(), nil
	}}, load()
}
