package telemetry

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/log"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"iflow/internal/host/model"
	"iflow/internal/host/session"
	"iflow/internal/shared/chat"
)

// Setup is how a run is configured.
type Setup struct {
	Model, ApprovalMode string
	Sandboxed           bool
	Servers, Extensions []string
}

// Conversation names the one that the events from now on belong to.
func (r *Recorder) Conversation(id string) {
	if r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.session = id
	}
}

// Begin records the start of the run.
func (r *Recorder) Begin(s Setup) {
	if r == nil {
		return
	}
	ctx, conversation := r.current()
	r.counts.sessions.Add(ctx, 1, metric.WithAttributes(conversation))
	r.emit(ctx, "config", conversation, r.text("model", s.Model), r.text("approval_mode", s.ApprovalMode),
		attribute.Bool("sandbox_enabled", s.Sandboxed), attribute.Bool("log_user_prompts_enabled", r.opts.LogPrompts),
		r.text("mcp_servers", strings.Join(s.Servers, ",")), r.text("extensions", strings.Join(s.Extensions, ",")))
}

// Command records the use of a slash command, without its arguments.
func (r *Recorder) Command(name string) {
	if r != nil {
		ctx, conversation := r.current()
		r.emit(ctx, "slash_command", conversation, r.text("command", name))
	}
}

// Prompt begins the trace of the work on a prompt, which may be empty.
func (r *Recorder) Prompt(text string) (end func(error)) {
	if r == nil {
		return func(error) {}
	}
	_, conversation := r.current()
	ctx, span := r.tracer.Start(context.Background(), "prompt", trace.WithAttributes(conversation))
	r.setPrompt(span)
	if text != "" {
		r.emit(ctx, "user_prompt", append(r.private("prompt", text), conversation, attribute.Int("prompt_length", utf8.RuneCountInString(text)))...)
	}
	return func(err error) {
		r.setPrompt(nil)
		finish(span, errorType(err))
	}
}

// Observe returns emit, with the tool calls recorded on their way.
func (r *Recorder) Observe(emit func(session.Event)) func(session.Event) {
	if r == nil {
		return emit
	}
	return func(event session.Event) {
		own := event
		if sub, ok := event.(session.Subagent); ok {
			own = sub.Event
		}
		if call, ok := own.(session.ToolFinished); ok {
			r.toolCall(call)
		}
		if emit != nil {
			emit(event)
		}
	}
}

var fileOperations = map[string]string{"read_file": "read", "read_many_files": "read", "write_file": "create", "replace": "update", "apply_patch": "update"}

func (r *Recorder) toolCall(call session.ToolFinished) {
	ctx, conversation := r.current()
	// A name that no tool has is the model's own text, and would make a series of its own.
	name, failure := r.text("function_name", cmp.Or(call.Tool, "unknown")), call.Result.Failure
	outcome := []attribute.KeyValue{conversation, name, attribute.Bool("success", failure == ""), r.text("decision", string(call.Decision))}
	r.counts.toolCalls.Add(ctx, 1, metric.WithAttributes(outcome...))
	r.counts.toolLatency.Record(ctx, call.Duration.Milliseconds(), metric.WithAttributes(outcome...))
	if operation := fileOperations[call.Tool]; operation != "" && failure == "" {
		r.counts.fileOperations.Add(ctx, 1, metric.WithAttributes(conversation, r.text("operation", operation)))
	}

	ctx, span := r.tracer.Start(ctx, "execute_tool "+name.Value.AsString(), trace.WithTimestamp(time.Now().Add(-call.Duration)), trace.WithAttributes(outcome...))
	details := slices.Concat(outcome, r.private("function_args", call.Call.Args), []attribute.KeyValue{milliseconds(call.Duration)})
	if failure != "" {
		details = append(append(details, r.text("error_type", string(failure))), r.private("error", call.Result.Text)...)
	}
	r.emit(ctx, "tool_call", details...)
	finish(span, string(failure))
}

// Model returns m, with its requests recorded.
func (r *Recorder) Model(m session.Model, name string) session.Model {
	if r == nil {
		return m
	}
	return recordedModel{r, m, name}
}

type recordedModel struct {
	*Recorder
	inner session.Model
	name  string
}

func (m recordedModel) Complete(work context.Context, req model.Request) (model.Response, error) {
	ctx, conversation := m.current()
	name := m.text("model", m.name)
	ctx, span := m.tracer.Start(ctx, "chat "+name.Value.AsString(), trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(conversation, name))
	m.emit(ctx, "api_request", conversation, name)
	start := time.Now()
	res, err := m.inner.Complete(work, req)
	took, failure := time.Since(start), errorType(err)
	defer finish(span, failure)

	m.counts.requests.Add(ctx, 1, metric.WithAttributes(conversation, name, m.text("error_type", failure)))
	m.counts.requestLatency.Record(ctx, took.Milliseconds(), metric.WithAttributes(conversation, name))
	details := []attribute.KeyValue{conversation, name, milliseconds(took), attribute.Int("attempts", res.Attempts)}
	if err != nil {
		m.emit(ctx, "api_error", append(append(details, m.text("error_type", failure)), m.private("error", err.Error())...)...)
		return res, err
	}
	for _, tokens := range []struct {
		kind, key string
		n         int
	}{
		{"input", "input_token_count", res.Usage.Prompt}, {"output", "output_token_count", res.Usage.Completion},
		{"cache", "cached_content_token_count", res.Usage.Cached}, {"thought", "thoughts_token_count", res.Usage.Reasoning},
	} {
		m.counts.tokens.Add(ctx, int64(tokens.n), metric.WithAttributes(conversation, name, m.text("type", tokens.kind)))
		details = append(details, attribute.Int(tokens.key, tokens.n))
	}
	m.emit(ctx, "api_response", details...)
	return res, nil
}

// errorType sorts an error without quoting it.
func errorType(err error) string {
	switch {
	case err == nil:
		return ""
	case errors.Is(err, context.Canceled):
		return string(chat.Cancelled)
	case errors.Is(err, model.ErrAuth):
		return "unauthorized"
	case errors.Is(err, model.ErrTooLong):
		return "too_long"
	}
	return "failed"
}

func finish(span trace.Span, failure string) {
	if failure != "" {
		span.SetStatus(codes.Error, failure)
	}
	span.End()
}

func milliseconds(d time.Duration) attribute.KeyValue {
	return attribute.Int64("duration_ms", d.Milliseconds())
}

// current returns a context that holds the prompt's span, and the conversation's name.
func (r *Recorder) current() (context.Context, attribute.KeyValue) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return trace.ContextWithSpan(context.Background(), r.prompt), r.text("session.id", r.session)
}

func (r *Recorder) setPrompt(span trace.Span) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.prompt = span
}

func (r *Recorder) emit(ctx context.Context, event string, attributes ...attribute.KeyValue) {
	var record log.Record
	record.SetTimestamp(time.Now())
	record.SetSeverity(log.SeverityInfo)
	record.SetEventName(prefix + event)
	record.SetBody(attribute.StringValue(prefix + event))
	record.AddAttributes(attribute.String("event.name", prefix+event)) // where the peers' dashboards look
	record.AddAttributes(attributes...)
	r.logger.Emit(ctx, record)
}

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
