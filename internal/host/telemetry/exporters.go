package telemetry

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploggrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploghttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"iflow/internal/shared/hint"
)

// exporters send the three signals to one place. None retries, so that a collector
// which is not there is reported at once and costs nothing at the exit.
type exporters struct {
	traces  sdktrace.SpanExporter
	metrics sdkmetric.Exporter
	logs    sdklog.Exporter
	// resource is what the place needs to be told.
	resource []attribute.KeyValue
	// release is called once they have been shut down.
	release func() error
}

func nothing() error { return nil }

func newExporters(opts Options) (exporters, error) {
	switch {
	case opts.File != "":
		return toFile(opts.File, opts.Workspace)
	case opts.GoogleProject != "":
		return toGoogle(opts.GoogleProject, opts.Client)
	}
	address := strings.TrimSpace(opts.Endpoint)
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	base, err := url.Parse(address)
	switch {
	case err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https":
		return exporters{}, hint.Errorf("telemetry.otlpEndpoint: not an http:// or https:// address").Try("write one such as http://localhost:4317")
	case base.User != nil:
		return exporters{}, hint.Errorf("telemetry.otlpEndpoint: it holds a user name").Try("put credentials in OTEL_EXPORTER_OTLP_HEADERS")
	case opts.HTTP:
		path := strings.TrimRight(base.Path, "/")
		for _, signal := range []string{"/v1/traces", "/v1/metrics", "/v1/logs"} {
			path = strings.TrimSuffix(path, signal)
		}
		return overHTTP(base.Scheme+"://"+base.Host+path, opts.Client)
	}
	return overGRPC(base.Scheme + "://" + base.Host)
}

func overGRPC(address string) (exporters, error) {
	ctx := context.Background()
	traces, errT := otlptracegrpc.New(ctx, otlptracegrpc.WithEndpointURL(address), otlptracegrpc.WithRetry(otlptracegrpc.RetryConfig{}))
	metrics, errM := otlpmetricgrpc.New(ctx, otlpmetricgrpc.WithEndpointURL(address), otlpmetricgrpc.WithRetry(otlpmetricgrpc.RetryConfig{}))
	logs, errL := otlploggrpc.New(ctx, otlploggrpc.WithEndpointURL(address), otlploggrpc.WithRetry(otlploggrpc.RetryConfig{}))
	return exporters{traces: traces, metrics: metrics, logs: logs, release: nothing}, errors.Join(errT, errM, errL)
}

func overHTTP(base string, client *http.Client) (exporters, error) {
	ctx := context.Background()
	traces, errT := otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(base+"/v1/traces"),
		otlptracehttp.WithHTTPClient(client), otlptracehttp.WithRetry(otlptracehttp.RetryConfig{}))
	metrics, errM := otlpmetrichttp.New(ctx, otlpmetrichttp.WithEndpointURL(base+"/v1/metrics"),
		otlpmetrichttp.WithHTTPClient(client), otlpmetrichttp.WithRetry(otlpmetrichttp.RetryConfig{}))
	logs, errL := otlploghttp.New(ctx, otlploghttp.WithEndpointURL(base+"/v1/logs"),
		otlploghttp.WithHTTPClient(client), otlploghttp.WithRetry(otlploghttp.RetryConfig{}))
	return exporters{traces: traces, metrics: metrics, logs: logs, release: nothing}, errors.Join(errT, errM, errL)
}
