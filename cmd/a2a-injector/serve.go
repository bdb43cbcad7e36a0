package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/a2a-sidecar/a2a-sidecar/internal/certificate"
	"github.com/a2a-sidecar/a2a-sidecar/internal/kube/webhook"
	"github.com/a2a-sidecar/a2a-sidecar/internal/version"
)

// reviewLimit is the longest that an API server waits for a webhook.
const reviewLimit = 30 * time.Second

func serve(flags *pflag.FlagSet, args []string) error {
	listen := flags.String("listen", "127.0.0.1:8443", "address to listen on")
	certFile := flags.String("tls-cert-file", "", "PEM certificate chain, read again when it is renewed")
	keyFile := flags.String("tls-key-file", "", "PEM key of that certificate")
	workloads := flags.StringToInt("workload", nil, "`NAMESPACE/NAME=PORT` of a workload that has its Services and peer Secret; may be repeated")
	defaults, err := parseWithDefaults(flags, args)
	if err != nil {
		return err
	} else if defaults["image"] == "" || defaults["auth-mode"] == "" {
		return errors.New("--image and --auth-mode are required, so that a Pod with nothing but the label can start")
	}
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, nil)))
	tlsConfig, err := certificate.Reloading(*certFile, *keyFile, slog.Default())
	if err != nil {
		return fmt.Errorf("--tls-cert-file and --tls-key-file: %w", err)
	}

	server := &http.Server{
		Addr: *listen, Handler: webhook.Webhook{Defaults: defaults, Workloads: *workloads}.Handler(),
		TLSConfig: tlsConfig, ReadTimeout: reviewLimit, WriteTimeout: reviewLimit, IdleTimeout: 4 * reviewLimit,
	}
	signalled, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	failed := make(chan error, 1)
	go func() { failed <- server.ListenAndServeTLS("", "") }()
	slog.Info("starting", "address", *listen, "image", defaults["image"], "version", version.String())
	select {
	case err := <-failed:
		return err
	case <-signalled.Done():
		return server.Shutdown(context.Background())
	}
}
