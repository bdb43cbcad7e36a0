// Package certificate serves a TLS certificate from files that are renewed in place.
package certificate

import (
	"crypto/tls"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const reloadInterval = time.Second

// Reloading returns a configuration that reads the pair again at most once a second, when a
// handshake needs it. While the files are unreadable or half replaced, the last good pair serves.
func Reloading(certFile, keyFile string, log *slog.Logger) (*tls.Config, error) {
	var current atomic.Pointer[tls.Certificate]
	load := func() error {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err == nil {
			current.Store(&pair)
		}
		return err
	}
	if err := load(); err != nil {
		return nil, err
	}
	reload := &rate.Sometimes{Interval: reloadInterval}
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		reload.Do(func() {
			if err := load(); err != nil {
				log.Warn("the last good certificate stays in use", "file", certFile, "error", err)
			}
		})
		return current.Load(), nil
	}}, nil
}
