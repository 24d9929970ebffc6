// Package sample is a small Go module with a failing test, and a scripted
// conversation that repairs it. The demo and the tests share them.
package sample

import (
	_ "embed" // for the project

	"github.com/rogpeppe/go-internal/txtar"

	"iflow/hack/scripted"
)

// Prompt asks for the repair.
const Prompt = "fix the failing test"

//go:embed project.txtar
var project []byte

// Files returns the module.
func Files() *txtar.Archive { return txtar.Parse(project) }

// Repair returns the model's side. Each step insists on the real result of the
// one before.
func Repair() []scripted.Step {
	return []scripted.Step{
		scripted.Shell("go test ./..."),
		scripted.Tool("grep_search", `{"pattern": "func Median"}`).Expecting(`even count: got 3, want 2\.5`),
		scripted.Tool("read_file", `{"file_path": "stats.go"}`).Expecting(`stats\.go`),
		scripted.Tool("replace", `{
			"file_path": "stats.go",
			"instruction": "Average the two middle values of an even count.",
			"old_string": "\treturn sorted[len(sorted)/2]",
			"new_string": "\treturn (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2"
		}`).Expecting(`sort\.Float64s`),
		scripted.Shell("go test ./... | tee test.log"),
		scripted.Say("Median took the upper of the two middle values. It now averages them, and the tests pass.").Expecting(`(?m)^ok\s+stats`),
	}
}
