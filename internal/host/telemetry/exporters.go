package telemetry

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploggrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploghttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/exporters/stdout/stdoutlog"
	"go.opentelemetry.io/otel/exporters/stdout/stdoutmetric"
	"go.opentelemetry.io/otel/exporters/stdout/stdouttrace"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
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

// toFile appends a line of JSON for each record. Each is one write, so several runs can share a file.
func toFile(path string, workspace []string) (exporters, error) {
	file, err := openFile(path, workspace)
	if err != nil {
		return exporters{}, hint.Errorf("telemetry.outfile: %w", err).Try("name a regular file that you can write")
	}
	traces, errT := stdouttrace.New(stdouttrace.WithWriter(file))
	metrics, errM := stdoutmetric.New(stdoutmetric.WithWriter(file))
	logs, errL := stdoutlog.New(stdoutlog.WithWriter(file))
	return exporters{traces: traces, metrics: metrics, logs: logs, release: file.Close}, errors.Join(errT, errM, errL)
}

// openFile follows no symlink that an agent could have made: the host would be
// writing the agent's words wherever that leads.
func openFile(path string, workspace []string) (*os.File, error) {
	for part := path; part != filepath.Dir(part); part = filepath.Dir(part) {
		info, err := os.Lstat(part)
		if err == nil && info.Mode()&^fs.ModeDir&fs.ModeType != 0 && paths.WithinAny(paths.Real(filepath.Dir(part)), workspace) {
			return nil, fmt.Errorf("%s lies in the workspace, and is neither a regular file nor a folder", part)
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
}

const (
	// googleEndpoint is fixed, so that no setting can send Google's token elsewhere.
	googleEndpoint = "https://telemetry.googleapis.com"
	googleScope    = "https://www.googleapis.com/auth/cloud-platform"
	// googleRegion stands in for the user's, since Cloud Monitoring requires a location.
	googleRegion = "us-central1"
)

// toGoogle uses Google Cloud's Telemetry API, with the application default credentials.
func toGoogle(project string, client *http.Client) (exporters, error) {
	// Finding them may mean asking a metadata server, so it is left to the first export.
	credentials := sync.OnceValues(func() (*google.Credentials, error) {
		return google.FindDefaultCredentials(context.WithValue(context.Background(), oauth2.HTTPClient, client), googleScope)
	})
	signing := *client
	signing.Transport = googleTransport{project, credentials, client.Transport}
	to, err := overHTTP(googleEndpoint, &signing)
	to.resource = []attribute.KeyValue{attribute.String("gcp.project_id", project)}
	if _, given := resource.Environment().Set().Value("cloud.region"); !given {
		to.resource = append(to.resource, attribute.String("cloud.region", googleRegion))
	}
	return to, err
}

type googleTransport struct {
	project     string
	credentials func() (*google.Credentials, error)
	base        http.RoundTripper
}

func (t googleTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	credentials, err := t.credentials()
	if err != nil {
		_ = req.Body.Close() // as a RoundTripper must
		return nil, err
	}
	signed := req.Clone(req.Context())
	// OTEL_EXPORTER_OTLP_HEADERS is meant for another collector, and may hold its key.
	signed.Header = http.Header{"X-Goog-User-Project": {t.project}}
	for _, name := range []string{"Content-Type", "Content-Encoding", "User-Agent"} {
		signed.Header[name] = req.Header[name]
	}
	return (&oauth2.Transport{Source: credentials.TokenSource, Base: t.base}).RoundTrip(signed)
}
