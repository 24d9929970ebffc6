//go:build unix

package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	logspb "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	metricspb "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	tracepb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"iflow/hack/scripted"
)

// collector receives OTLP on the loopback, and keeps a line for each event, span and metric.
type collector struct {
	grpcAddress, httpAddress string

	mu    sync.Mutex
	lines strings.Builder
	raw   []byte
}

// These are the three services, which all name their method Export.
type (
	logsService struct {
		logspb.UnimplementedLogsServiceServer
		*collector
	}
	metricsService struct {
		metricspb.UnimplementedMetricsServiceServer
		*collector
	}
	traceService struct {
		tracepb.UnimplementedTraceServiceServer
		*collector
	}
)

func newCollector(t *testing.T) *collector {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	c, server, mux := &collector{}, grpc.NewServer(), http.NewServeMux()
	logs, metrics, traces := logsService{collector: c}, metricsService{collector: c}, traceService{collector: c}
	logspb.RegisterLogsServiceServer(server, logs)
	metricspb.RegisterMetricsServiceServer(server, metrics)
	tracepb.RegisterTraceServiceServer(server, traces)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	mux.Handle("POST /otlp/v1/logs", overHTTP(logs.Export))
	mux.Handle("POST /otlp/v1/metrics", overHTTP(metrics.Export))
	mux.Handle("POST /otlp/v1/traces", overHTTP(traces.Export))
	web := httptest.NewServer(mux)
	t.Cleanup(web.Close)
	c.grpcAddress, c.httpAddress = "http://"+listener.Addr().String(), web.URL+"/otlp/"
	return c
}

func overHTTP[Request, Response any](export func(context.Context, *Request) (Response, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request := new(Request)
		body, _ := io.ReadAll(r.Body)
		if err := proto.Unmarshal(body, any(request).(proto.Message)); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		_, _ = export(r.Context(), request)
	}
}

func (s logsService) Export(_ context.Context, r *logspb.ExportLogsServiceRequest) (*logspb.ExportLogsServiceResponse, error) {
	defer s.receive(r)()
	for _, record := range r.GetResourceLogs()[0].GetScopeLogs()[0].GetLogRecords() {
		s.note("event "+record.GetEventName(), record.GetAttributes())
	}
	return &logspb.ExportLogsServiceResponse{}, nil
}

func (s metricsService) Export(_ context.Context, r *metricspb.ExportMetricsServiceRequest) (*metricspb.ExportMetricsServiceResponse, error) {
	defer s.receive(r)()
	for _, m := range r.GetResourceMetrics()[0].GetScopeMetrics()[0].GetMetrics() {
		for _, point := range m.GetSum().GetDataPoints() {
			s.note(fmt.Sprintf("sum %s %d", m.GetName(), point.GetAsInt()), point.GetAttributes())
		}
		for _, point := range m.GetHistogram().GetDataPoints() {
			s.note(fmt.Sprintf("histogram %s %d", m.GetName(), point.GetCount()), point.GetAttributes())
		}
	}
	return &metricspb.ExportMetricsServiceResponse{}, nil
}

func (s traceService) Export(_ context.Context, r *tracepb.ExportTraceServiceRequest) (*tracepb.ExportTraceServiceResponse, error) {
	defer s.receive(r)()
	for _, span := range r.GetResourceSpans()[0].GetScopeSpans()[0].GetSpans() {
		s.note(fmt.Sprintf("span %s, child=%t", span.GetName(), len(span.GetParentSpanId()) > 0), span.GetAttributes())
	}
	return &tracepb.ExportTraceServiceResponse{}, nil
}

func (c *collector) receive(request proto.Message) (done func()) {
	c.mu.Lock()
	c.raw, _ = proto.MarshalOptions{}.MarshalAppend(c.raw, request)
	return c.mu.Unlock
}

func (c *collector) note(line string, attributes []*commonpb.KeyValue) {
	for _, a := range attributes {
		value := a.GetValue().GetStringValue()
		if n, ok := a.GetValue().GetValue().(*commonpb.AnyValue_IntValue); ok {
			value = fmt.Sprint(n.IntValue)
		}
		line += " " + a.GetKey() + "=" + value
	}
	c.lines.WriteString(line + "\n")
}

// received has the lines as its stdout, and every byte as its stderr.
func (c *collector) received(t testing.TB) result {
	c.mu.Lock()
	defer c.mu.Unlock()
	return result{t: t, stdout: c.lines.String(), stderr: string(c.raw)}
}

// exported runs iflow again if the machine was too busy for the export to end in its time.
func (w *world) exported(args ...string) (r result) {
	for range 10 {
		if r = w.run(args...); !strings.Contains(r.stderr, "some telemetry was lost") {
			break
		}
	}
	return r.never("telemetry")
}

func TestTelemetry(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"grpc", "http"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, local)
			w.write(".iflow/commands/ask.toml", `prompt = "{{args}}"`)
			export := func(status int, flags ...string) result {
				c := newCollector(t)
				address := map[string]string{"grpc": c.grpcAddress, "http": c.httpAddress}[protocol]
				w.exported(append(flags, "--telemetry-target=local", "--telemetry-otlp-protocol", protocol, "--telemetry-otlp-endpoint", address,
					"-p", "/ask about rhubarb "+testKey)...).exits(status)
				return c.received(t).never(testKey)
			}
			w.model(scripted.Tool("read_file", `{"file_path": "README.md"}`), scripted.Tool("write_file", `{"file_path": "rhubarb", "content": ""}`),
				scripted.Tool("rhubarb", `{}`), scripted.Say("no rhubarb"))

			export(0).never(".")
			export(0, "--telemetry").
				prints(`^event iflow_cli.config .*model=scripted approval_mode=default`).
				prints(`^event iflow_cli.slash_command .*command=ask$`).
				prints(`^event iflow_cli.user_prompt .*prompt=/ask about rhubarb \[redacted\] session.id=\S{36} prompt_length=43`).
				prints(`^event iflow_cli.api_request`).prints(`^event iflow_cli.api_response .*input_token_count=[1-9]`).
				prints(`^event iflow_cli.tool_call .*function_name=write_file .*decision=reject function_args=.*rhubarb.*error_type=policy_violation`).
				prints(`^span prompt, child=false`).prints(`^span chat scripted, child=true`).prints(`^span execute_tool read_file, child=true`).
				prints(`^sum iflow_cli.session.count 1 `).prints(`^sum iflow_cli.api.request.count 4 `).prints(`^sum iflow_cli.token.usage [1-9].*type=output`).
				prints(`^sum iflow_cli.tool.call.count 1 decision=auto_accept function_name=read_file`).
				prints(`^sum iflow_cli.file.operation.count 1 operation=read`).
				prints(`^histogram iflow_cli.tool.call.latency 1 `).prints(`^histogram iflow_cli.api.request.latency 4 `)
			export(0, "--telemetry", "--telemetry-log-prompts=false").prints(`user_prompt .*prompt_length=43`).prints("function_name=unknown").never("rhubarb")

			refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				http.Error(w, "no rhubarb for "+testKey, http.StatusUnauthorized)
			}))
			defer refusing.Close()
			w.setenv("IFLOW_BASE_URL="+refusing.URL, "GEMINI_TELEMETRY_ENABLED=true")
			export(41).prints(`api_error .*error_type=unauthorized error=.*rhubarb`)
			export(41, "--telemetry-log-prompts=false").prints("api_error").never("rhubarb")
			w.setenv("IFLOW_DISABLE_TELEMETRY=true")
			export(41, "--telemetry").never(".")
		})
	}
}

func TestRunGoesOnWithoutItsCollector(t *testing.T) {
	t.Parallel()
	w := newWorld(t, local)
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	w.model(scripted.Say("done"))
	w.setenv("IFLOW_TELEMETRY_OTLP_ENDPOINT=" + silent.Addr().String())
	w.run("--telemetry", "-p", "go").exits(0).prints("done").says("some telemetry was lost")
	w.run("--telemetry", "--telemetry-target=gcp", "-p", "go").exits(0).prints("done").says("gcp needs a project")
	w.exported("--telemetry", "--telemetry-outfile=.gemini/otel.log", "--yolo", "-p", "go").exits(0).never("quarantine")
	if !strings.Contains(w.read(".gemini/otel.log"), "iflow_cli.api_response") {
		t.Error("the file lacks the events")
	}
}

func TestABrokenHeaderIsNotPrinted(t *testing.T) {
	t.Parallel()
	w := newWorld(t, local)
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer collector.Close()
	w.model(scripted.Say("Hello"))
	w.setenv("OTEL_EXPORTER_OTLP_HEADERS=Authorization: Bearer hush")
	w.run("--telemetry", "--telemetry-otlp-protocol=http", "--telemetry-otlp-endpoint", collector.URL, "-p", "go").
		exits(0).says("an OTEL_ variable is not valid").never("hush")
}
