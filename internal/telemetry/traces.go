package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// Tracer makes the sidecar's spans. With traces off, they only carry the caller's trace along.
var Tracer = otel.Tracer("github.com/a2a-sidecar/a2a-sidecar")

// StartServerSpan continues the trace that a request's headers name.
func StartServerSpan(ctx context.Context, header http.Header, name string) (context.Context, trace.Span) {
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(header))
	return Tracer.Start(ctx, name, trace.WithSpanKind(trace.SpanKindServer))
}

// SetUpTraces exports spans if the standard OTEL_* variables ask for it. The returned
// function flushes them.
func SetUpTraces(ctx context.Context, version string) (flush func(), err error) {
	exporter, err := newExporter(ctx)
	if exporter == nil || err != nil {
		return func() {}, err
	}
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "a2a-sidecar"), attribute.String("service.version", version)),
		resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service))
	otel.SetTracerProvider(provider)
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { slog.Warn("traces were not exported", "error", err) }))
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = provider.Shutdown(ctx) // The error handler has logged it.
	}, nil
}

func newExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	otlp := func(suffix string) string {
		return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+suffix), os.Getenv("OTEL_EXPORTER_OTLP_"+suffix))
	}
	name, protocol := os.Getenv("OTEL_TRACES_EXPORTER"), otlp("PROTOCOL")
	switch {
	case strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"), name == "none", name == "" && otlp("ENDPOINT") == "":
		return nil, nil
	case name != "" && name != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %q; it must be otlp or none", name)
	case protocol == "grpc":
		return otlptracegrpc.New(ctx)
	case protocol == "" || protocol == "http/protobuf":
		return otlptracehttp.New(ctx)
	default:
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %q; it must be http/protobuf or grpc", protocol)
	}
}
