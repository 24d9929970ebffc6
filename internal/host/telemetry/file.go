package telemetry

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"go.opentelemetry.io/otel/exporters/stdout/stdoutlog"
	"go.opentelemetry.io/otel/exporters/stdout/stdoutmetric"
	"go.opentelemetry.io/otel/exporters/stdout/stdouttrace"

	"iflow/internal/shared/hint"
	"iflow/internal/shared/paths"
)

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
