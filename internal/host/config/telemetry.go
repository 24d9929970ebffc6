package config

import (
	"cmp"

	"iflow/internal/host/model"
	"iflow/internal/host/telemetry"
	"iflow/internal/shared/hint"
)

// Telemetry returns where telemetry goes, or nil if it is off.
func (c *Config) Telemetry() (*telemetry.Options, error) {
	s := c.Records
	if !s.Telemetry || s.NoTelemetry {
		return nil, nil
	}
	client, err := model.NewHTTPClient(c.Model.Proxy)
	if err != nil {
		return nil, err
	}
	opts := &telemetry.Options{Endpoint: s.OTLPEndpoint, HTTP: s.OTLPProtocol == "http", Client: client,
		Workspace: c.Workspace(), LogPrompts: s.LogPrompts, Redact: c.Redact}
	switch {
	case s.TelemetryFile != "":
		opts.File = c.absolute([]string{s.TelemetryFile})[0]
	case s.TelemetryTarget == "gcp" && !s.UseCollector:
		// Only the real environment, like the credentials, since the project pays for it.
		opts.GoogleProject = cmp.Or(c.environment["OTLP_GOOGLE_CLOUD_PROJECT"], c.environment["GOOGLE_CLOUD_PROJECT"])
		if opts.GoogleProject == "" {
			return nil, hint.Errorf("%s: gcp needs a project", c.origin("telemetry.target")).
				Try("set GOOGLE_CLOUD_PROJECT, or telemetry.useCollector to send to your own collector")
		}
	}
	return opts, nil
}
