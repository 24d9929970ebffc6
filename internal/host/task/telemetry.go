package task

import (
	"cmp"
	"maps"
	"os"
	"slices"

	"iflow/internal/host/model"
	"iflow/internal/host/telemetry"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
)

// startTelemetry returns nil if it is off. A run goes on without it if it cannot be had.
func (t *Task) startTelemetry() *telemetry.Recorder {
	if s := t.Config().Records; !s.Telemetry || s.NoTelemetry {
		return nil
	}
	var recorder *telemetry.Recorder
	options, err := t.telemetryOptions()
	if err == nil {
		recorder, err = telemetry.Start(options)
	}
	if err != nil {
		t.notices.Warn("there is no telemetry: " + err.Error())
	}
	return recorder
}

func (t *Task) telemetryOptions() (options telemetry.Options, err error) {
	cfg := t.Config()
	s := cfg.Records
	options = telemetry.Options{Endpoint: s.OTLPEndpoint, HTTP: s.OTLPProtocol == "http", Workspace: cfg.Reach(),
		LogPrompts: s.LogPrompts, Redact: cfg.Redact, Version: t.opts.Version, Warn: t.notices.Warn}
	switch {
	case s.TelemetryFile != "":
		options.File = paths.From(cfg.Dir, paths.ExpandHome(s.TelemetryFile, cfg.UserHome))
	case s.TelemetryTarget == "gcp" && !s.UseCollector:
		// Only the real environment, like the credentials, since the project pays for it.
		if options.GoogleProject = cmp.Or(os.Getenv("OTLP_GOOGLE_CLOUD_PROJECT"), os.Getenv("GOOGLE_CLOUD_PROJECT")); options.GoogleProject == "" {
			target, _ := cfg.Get("telemetry.target") // the key is our own
			return options, hint.Errorf("%s: gcp needs a project", target.Origin).
				Try("set GOOGLE_CLOUD_PROJECT, or telemetry.useCollector to send to your own collector")
		}
	}
	options.Client, err = model.NewHTTPClient(cfg.Model.Proxy)
	return options, err
}

func (t *Task) recordSetup(model string) {
	cfg := t.Config()
	setup := telemetry.Setup{Model: model, ApprovalMode: cfg.Approval.Mode.String(), Sandboxed: !cfg.Sandbox.Choice.Off}
	setup.Servers = slices.DeleteFunc(slices.Sorted(maps.Keys(cfg.Addons.MCPServers)), func(name string) bool { return cfg.ServerOff(name) != "" })
	for _, e := range cfg.ActiveExtensions() {
		setup.Extensions = append(setup.Extensions, e.Name)
	}
	t.recorder.Begin(setup)
}

// RecordCommand tells telemetry of a slash command that the interface has served itself.
func (t *Task) RecordCommand(name string) { t.recorder.Command(name) }
