//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"

	"iflow/hack/scripted"
	"iflow/internal/host/task/roster"
)

// cast is a model with a script for each task, which it knows by the prompt "do NAME.".
type cast struct {
	scripts map[string]*scripted.Server

	mu sync.Mutex
	// stalled is the tasks whose requests get no answer once they have a call's result, and whether one has come.
	stalled map[string]bool
}

func (w *world) cast(scripts map[string][]scripted.Step) *cast {
	c := &cast{scripts: map[string]*scripted.Server{}, stalled: map[string]bool{}}
	for name, steps := range scripts {
		c.scripts[name] = scripted.New(steps...)
	}
	server := httptest.NewServer(c)
	w.t.Cleanup(server.Close)
	w.t.Cleanup(func() { w.run("task", "stop", "--all").exits(0) })
	w.setenv("IFLOW_BASE_URL="+server.URL+"/v1", "IFLOW_API_KEY="+testKey, "IFLOW_MODEL_NAME="+scripted.Model)
	return c
}

func (c *cast) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a torn one fits no script
	r.Body = io.NopCloser(bytes.NewReader(body))
	for name, script := range c.scripts {
		if !bytes.Contains(body, []byte("do "+name+".")) {
			continue
		}
		c.mu.Lock()
		_, stalls := c.stalled[name]
		if stalls = stalls && bytes.Contains(body, []byte(`"tool_call_id"`)); stalls {
			c.stalled[name] = true
		}
		if c.mu.Unlock(); stalls {
			<-r.Context().Done()
		} else {
			script.ServeHTTP(w, r)
		}
		return
	}
	scripted.New().ServeHTTP(w, r)
}

// stall holds some tasks after their first call, and lets all others go.
func (c *cast) stall(names ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.stalled)
	for _, name := range names {
		c.stalled[name] = false
	}
}

func (c *cast) holds(name string) func() bool {
	return func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.stalled[name]
	}
}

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
