//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"iflow/hack/scripted"
	"iflow/internal/host/task/roster"
)

// shellThenDone is the script of a task that runs one command.
func shellThenDone(command string) []scripted.Step {
	return []scripted.Step{scripted.Shell(command), scripted.Say("All done.")}
}

// taskFile writes one outside the project, with a line for each name.
func (w *world) taskFile(names ...string) string {
	var lines strings.Builder
	for _, name := range names {
		fmt.Fprintf(&lines, `{"name": %q, "prompt": "do %s."}`+"\n", name, name)
	}
	return w.write(filepath.Join(w.root, "tasks.jsonl"), lines.String())
}

func (w *world) tasks() map[string]roster.Entry {
	w.t.Helper()
	var entries []roster.Entry
	must(w.t, json.Unmarshal([]byte(w.run("task", "list", "--json").exits(0).stdout), &entries))
	byName := map[string]roster.Entry{}
	for _, e := range entries {
		byName[e.Name] = e
	}
	return byName
}
