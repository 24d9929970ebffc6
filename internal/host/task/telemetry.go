package task

import (
	"maps"
	"slices"
	"strings"

	"iflow/internal/host/telemetry"
)

// startTelemetry returns nil if it is off. A run goes on without it if it cannot be had.
func startTelemetry(opts Options) (recorder *telemetry.Recorder) {
	options, err := opts.Config.Telemetry()
	if options != nil {
		options.Version, options.Warn = strings.TrimPrefix(opts.UserAgent, "iflow/"), opts.Warn
		recorder, err = telemetry.Start(*options)
	}
	if err != nil {
		opts.Warn("there is no telemetry: " + err.Error())
	}
	return recorder
}

func (r *Run) recordSetup(model string) {
	cfg := r.opts.Config
	setup := telemetry.Setup{Model: model, ApprovalMode: cfg.Approval.Mode.String(), Sandboxed: !cfg.Sandbox.Choice.Off}
	setup.Servers = slices.DeleteFunc(slices.Sorted(maps.Keys(cfg.Addons.MCPServers)), func(name string) bool { return cfg.ServerOff(name) != "" })
	for _, e := range cfg.ActiveExtensions() {
		setup.Extensions = append(setup.Extensions, e.Name)
	}
	r.recorder.Begin(setup)
}

// RecordCommand tells telemetry of a slash command that the interface has served itself.
func (r *Run) RecordCommand(name string) { r.recorder.Command(name) }
