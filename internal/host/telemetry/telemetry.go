// Package telemetry exports what a run does as OpenTelemetry traces, metrics and
// logs, under iFlow CLI's names. It runs on the host, and only where the user has
// turned it on. [Start] is the place to begin.
package telemetry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/google/uuid"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/log"
	"go.opentelemetry.io/otel/metric"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/errgroup"
)

const (
	// scopeVersion is the version of the names and attributes.
	scope, scopeVersion = "iflow", "1"
	batchInterval       = time.Second
	metricInterval      = 10 * time.Second
	// patience is how long Close waits, which leaves a margin within a second.
	patience = 800 * time.Millisecond
	// maxText bounds each attribute.
	maxText = 16 << 10
)

// Options say where telemetry goes: to File if that is set, else to Google Cloud
// if GoogleProject is, else to Endpoint. Client, Redact and Warn are required.
type Options struct {
	File string
	// Workspace are the folders in which an agent may have put something in File's place.
	Workspace     []string
	GoogleProject string
	Endpoint      string
	// HTTP chooses OTLP over HTTP for Endpoint, in place of gRPC.
	HTTP bool
	// Client makes the HTTP requests.
	Client *http.Client

	// LogPrompts admits prompts, and the text that may quote them.
	LogPrompts bool
	Version    string
	// Redact removes the keys from text.
	Redact func(string) string
	// Warn is told of the first failure to export, from any goroutine.
	Warn func(string)
}

// Recorder takes the events of one run. Its methods may be called concurrently,
// and do not wait for the collector. A nil Recorder records nothing.
type Recorder struct {
	opts     Options
	tracer   trace.Tracer
	logger   log.Logger
	counts   instruments
	shutdown []func(context.Context) error
	release  func() error
	warning  sync.Once

	mu      sync.Mutex
	session string
	prompt  trace.Span // the one in hand, if any
}

// Start prepares the export, and connects to nothing yet. The caller must close the recorder.
func Start(opts Options) (*Recorder, error) {
	// The library would print a variable that it cannot read, and one holds the collector's key.
	complain := sync.OnceFunc(func() {
		opts.Warn("an OTEL_ variable is not valid, and is ignored\nhint: write headers as name=value,name=value, with % as %25")
	})
	otel.SetLogger(funcr.New(func(string, string) { complain() }, funcr.Options{}))
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(error) { complain() }))
	to, err := newExporters(opts)
	if err != nil {
		return nil, err
	}
	r := &Recorder{opts: opts, release: to.release}
	self := resource.NewSchemaless(slices.Concat(to.resource, []attribute.KeyValue{attribute.String("service.name", "iflow"),
		attribute.String("service.version", opts.Version), attribute.String("service.instance.id", uuid.NewString())})...)

	traces := sdktrace.NewTracerProvider(sdktrace.WithResource(self), sdktrace.WithBatcher(to.traces, sdktrace.WithBatchTimeout(batchInterval)))
	logs := sdklog.NewLoggerProvider(sdklog.WithResource(self),
		sdklog.WithProcessor(sdklog.NewBatchProcessor(to.logs, sdklog.WithExportInterval(batchInterval))))
	metrics := sdkmetric.NewMeterProvider(sdkmetric.WithResource(self),
		sdkmetric.WithReader(sdkmetric.NewPeriodicReader(to.metrics, sdkmetric.WithInterval(metricInterval))))
	r.shutdown = []func(context.Context) error{traces.Shutdown, logs.Shutdown, metrics.Shutdown}

	otel.SetLogger(logr.Discard())
	otel.SetErrorHandler(otel.ErrorHandlerFunc(r.fail))

	r.tracer = traces.Tracer(scope, trace.WithInstrumentationVersion(scopeVersion))
	r.logger = logs.Logger(scope, log.WithInstrumentationVersion(scopeVersion))
	if r.counts, err = newInstruments(metrics.Meter(scope, metric.WithInstrumentationVersion(scopeVersion))); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Close sends what is left. Whatever the collector does, it returns within a second.
func (r *Recorder) Close() {
	if r == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var flushing errgroup.Group
	for _, shutdown := range r.shutdown {
		flushing.Go(func() error { return shutdown(ctx) })
	}
	done := make(chan error, 1)
	go func() { done <- errors.Join(flushing.Wait(), r.release()) }()
	select {
	case err := <-done:
		r.fail(err)
	case <-ctx.Done():
		r.fail(ctx.Err())
	}
	r.warning.Do(func() {}) // it is too late for any
}

func (r *Recorder) fail(err error) {
	if err == nil {
		return
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("the collector did not answer in time")
	}
	hint := "check that a collector listens at telemetry.otlpEndpoint, and speaks telemetry.otlpProtocol"
	switch {
	case r.opts.File != "":
		hint = "check telemetry.outfile"
	case r.opts.GoogleProject != "":
		hint = "check Google's application default credentials, and that the project has the Telemetry API enabled"
	}
	cause, _, _ := strings.Cut(r.opts.Redact(err.Error()), "\n")
	r.warning.Do(func() { r.opts.Warn(fmt.Sprintf("some telemetry was lost: %.300s\nhint: %s", cause, hint)) })
}

// text is the only way in which a string becomes an attribute.
func (r *Recorder) text(key, value string) attribute.KeyValue {
	value = r.opts.Redact(value)
	return attribute.String(key, strings.ToValidUTF8(value[:min(len(value), maxText)], "\uFFFD"))
}

// private returns an attribute that may hold the user's words, if those are logged.
func (r *Recorder) private(key, value string) []attribute.KeyValue {
	if !r.opts.LogPrompts {
		return nil
	}
	return []attribute.KeyValue{r.text(key, value)}
}
