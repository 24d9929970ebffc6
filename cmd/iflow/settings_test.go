//go:build unix

package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"iflow/hack/scripted"
)

// The keys are those of the complete example in iFlow CLI's manual, with stand-ins
// for the programs and the services.
func TestCompleteSettingsOfTheManual(t *testing.T) {
	each(t, []target{docker}, func(t *testing.T, w *world) {
		w.script("bin/get_tools", "#!/bin/sh\necho '[{\"name\": \"greet\"}]'")
		w.script("bin/call_tool", "#!/bin/sh\necho \"$1 from $SANDBOX\"")
		w.script("bin/mcp_server.py", shellServer)
		w.write("mcp_server.js", "TOOLS=another\n"+shellServer)
		w.script(".iflow/bin/node", "#!/bin/sh\nexec sh \"$@\"\n")
		w.write(".iflow/sandbox.bashrc", "PATH='"+w.path(".iflow/bin")+"':$PATH\n")
		w.model(
			scripted.Tool("discovered_tool_greet", `{}`),
			scripted.Tool("whoami", `{}`).Expecting(`^greet from \S`),
			scripted.Tool("another", `{}`).Expecting("^whoami in"),
			scripted.Shell("seq 1000").Expecting(`with \[--verbose\]`),
			scripted.Say("finished").Expecting(scripted.Summary),
		)
		address := strings.TrimPrefix(w.env[len(w.env)-3], "IFLOW_BASE_URL=")
		w.env = w.env[:len(w.env)-3]
		w.unsetenv("GEMINI_SANDBOX")
		collector := newCollector(t)
		w.write(".iflow/settings.json", fmt.Sprintf(`{
			"selectedAuthType": "iflow", "baseUrl": %q, "apiKey": %q, "searchApiKey": %[2]q, "modelName": %q,
			"sandbox": "docker", "theme": "GitHub", "hideTips": false, "hideBanner": false, "usageStatisticsEnabled": true,
			"toolDiscoveryCommand": "bin/get_tools", "toolCallCommand": "bin/call_tool",
			"mcpServers": {"mainServer": {"command": "bin/mcp_server.py"}, "anotherServer": {"command": "node", "args": ["mcp_server.js", "--verbose"]}},
			"telemetry": {"enabled": true, "target": "local", "otlpEndpoint": %q, "logPrompts": true},
			"maxSessionTurns": 10, "summarizeToolOutput": {"run_shell_command": {"tokenBudget": 100}}}`,
			address, testKey, scripted.Model, collector.grpcAddress))

		w.exported("--yolo", "-p", "go").exits(0).prints("finished").says("docker sandbox").never("not a setting")
		collector.received(t).prints("mcp_servers=anotherServer,mainServer").prints("function_name=mcp_mainServer_whoami").never(testKey)
	})
}

func TestSettingsOfTheTerminal(t *testing.T) {
	t.Parallel()
	w := newWorld(t, local)
	const logo, memory = "█▀▀", `\d[KMG]iB`
	w.write("notes/deep.txt", "")
	w.write("deer.txt", "")
	w.write("IFLOW.md", "First rule.\n")
	kit := filepath.Join(w.home, ".iflow", "extensions", "kit")
	w.write(filepath.Join(kit, "iflow-extension.json"), `{"name": "kit", "version": "1.2"}`)
	w.write(filepath.Join(kit, "commands", "ship.md"), "Ship {{args}}")
	model := w.model(scripted.Say("Shipped."))

	s := w.converse("").sees(logo).lacks(memory).types("@dee").sees("@deer.txt").sees("@notes/deep.txt").presses("C-u")
	s.enters("/theme GitHub").rests().quits()
	w.run("config", "get", "theme").prints("^GitHub$")

	log := filepath.Join(w.root, "telemetry")
	w.write(".iflow/settings.json", fmt.Sprintf(`{"hideBanner": true, "fileFiltering": {"enableRecursiveFileSearch": false},
		"bugCommand": {"urlTemplate": "https://bugs.example/new?t={title}&i={info}"}, "telemetry": {"enabled": true, "outfile": %q}}`, log))
	s.enters("clear; iflow --show-memory-usage -i '/ship it'").sees("Shipped.").rests().sees(memory).lacks(logo)
	if !strings.Contains(lastRequest(model), "Ship it") {
		t.Error("the extension's command was not used")
	}
	s.types("@dee").sees("@deer.txt").lacks("deep.txt").presses("C-u")
	s.enters("/bug a&b").sees(`https://bugs.example/new\?t=a%26b&i=Version`)
	s.enters("/extensions list").sees("kit 1.2", "adds: /ship")
	s.enters("/tools ").sees("read_file")
	s.enters("/memory show").sees("First rule.")
	w.write("IFLOW.md", "Second rule.\n")
	s.enters("/memory refresh").sees("Context files").enters("/memory show").sees("Second rule.")

	used := func(command string) int { return strings.Count(w.read(log), `{"Type":"STRING","Value":"`+command+`"}`) }
	w.await("the commands in the telemetry", func() bool { return used("memory") == 3 })
	if used("ship") != 1 {
		t.Errorf("/ship is recorded %d times", used("ship"))
	}
	s.quits()
}
