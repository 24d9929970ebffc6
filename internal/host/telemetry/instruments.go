package telemetry

import (
	"errors"

	"go.opentelemetry.io/otel/metric"
)

// prefix begins the name of every event and metric.
const prefix = "iflow_cli."

type instruments struct {
	sessions, toolCalls, requests, tokens, fileOperations metric.Int64Counter
	toolLatency, requestLatency                           metric.Int64Histogram
}

func newInstruments(meter metric.Meter) (_ instruments, errs error) {
	counter := func(name, description string) metric.Int64Counter {
		c, err := meter.Int64Counter(prefix+name, metric.WithDescription(description))
		errs = errors.Join(errs, err)
		return c
	}
	latency := func(name, description string) metric.Int64Histogram {
		h, err := meter.Int64Histogram(prefix+name, metric.WithDescription(description), metric.WithUnit("ms"),
			metric.WithExplicitBucketBoundaries(10, 30, 100, 300, 1e3, 3e3, 1e4, 3e4, 1e5, 3e5))
		errs = errors.Join(errs, err)
		return h
	}
	all := instruments{
		sessions:       counter("session.count", "Runs."),
		toolCalls:      counter("tool.call.count", "Tool calls."),
		requests:       counter("api.request.count", "Requests to the model."),
		tokens:         counter("token.usage", "Tokens."),
		fileOperations: counter("file.operation.count", "Files read, written and edited by the file tools."),
		toolLatency:    latency("tool.call.latency", "The time of a tool call, with any wait for approval."),
		requestLatency: latency("api.request.latency", "The time of a request to the model, with its retries."),
	}
	return all, errs
}
