package telemetry

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// StartServerSpan continues the trace that a request's headers name.
func (t Telemetry) StartServerSpan(ctx context.Context, header http.Header, name string) (context.Context, trace.Span) {
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(header))
	return t.Tracer.Start(ctx, name, trace.WithSpanKind(trace.SpanKindServer))
}

// SetUpTraces has the process's tracer provider export spans, if the standard OTEL_*
// variables ask for it. The returned function flushes them.
func SetUpTraces(ctx context.Context, version string) (flush func(), err error) {
	otel.SetLogger(logr.FromSlogHandler(withoutValues{slog.Default().Handler()}))
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { slog.Warn("traces were not exported", "error", err) }))
	exporter, err := newExporter(ctx)
	if exporter == nil || err != nil {
		return func() {}, err
	}
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "a2a-sidecar"), attribute.String("service.version", version)),
		resource.WithHost(), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES is %q; it must be name=value,...: %w", os.Getenv("OTEL_RESOURCE_ATTRIBUTES"), err)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service))
	otel.SetTracerProvider(provider)
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = provider.Shutdown(ctx) // The error handler has logged it.
	}, nil
}

func newExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	name := strings.ToLower(os.Getenv("OTEL_TRACES_EXPORTER"))
	endpointVariable, endpoint := otlpSetting("ENDPOINT")
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || name == "none" || name == "" && endpoint == "" {
		return nil, nil
	}
	if name != "" && name != "otlp" {
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %q; it must be otlp or none", name)
	}
	// The exporters would take "collector:4317" for a scheme, and send every span nowhere.
	if address, err := url.Parse(endpoint); endpoint != "" && (err != nil || address.Host == "" && address.Scheme != "unix") {
		return nil, fmt.Errorf("%s is %q; it must be a URL such as http://collector:4318", endpointVariable, endpoint)
	}
	switch variable, protocol := otlpSetting("PROTOCOL"); strings.ToLower(protocol) {
	case "grpc":
		return otlptracegrpc.New(ctx)
	case "", "http/protobuf":
		return otlptracehttp.New(ctx)
	default:
		return nil, fmt.Errorf("%s is %q; it must be http/protobuf or grpc", variable, protocol)
	}
}

// otlpSetting prefers the variable for traces to the one for all signals.
func otlpSetting(suffix string) (variable, value string) {
	if variable = "OTEL_EXPORTER_OTLP_TRACES_" + suffix; os.Getenv(variable) == "" {
		variable = "OTEL_EXPORTER_OTLP_" + suffix
	}
	return variable, strings.TrimSpace(os.Getenv(variable))
}

// withoutValues logs the SDK's complaints, less the input that they quote: a malformed
// OTEL_EXPORTER_OTLP_HEADERS holds the collector's credentials.
type withoutValues struct{ slog.Handler }

func (h withoutValues) Handle(ctx context.Context, r slog.Record) error {
	return h.Handler.Handle(ctx, slog.NewRecord(r.Time, r.Level, "OpenTelemetry: "+r.Message, r.PC))
}
