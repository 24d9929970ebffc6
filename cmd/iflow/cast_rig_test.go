//go:build unix

package main

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"

	"iflow/hack/scripted"
)

// cast is a model with several scripts. It knows a task's by the prompt "do NAME.", and a
// sub-agent's by its prompt, which is the name. The script "" answers all else.
type cast struct {
	scripts map[string]*scripted.Server
	hook    atomic.Pointer[func(name string)]

	mu sync.Mutex
	// stalled is the scripts whose requests get no answer once they have a call's result, and whether one has come.
	stalled map[string]bool
}

func (w *world) cast(scripts map[string][]scripted.Step) *cast {
	c := &cast{scripts: map[string]*scripted.Server{}, stalled: map[string]bool{}}
	for name, steps := range scripts {
		c.scripts[name] = scripted.New(steps...)
	}
	server := httptest.NewServer(c)
	w.t.Cleanup(server.Close)
	if scripts[""] == nil { // they are for tasks, which may outlive the test
		w.t.Cleanup(func() { w.run("task", "stop", "--all").exits(0) })
	}
	w.setenv("IFLOW_BASE_URL="+server.URL+"/v1", "IFLOW_API_KEY="+testKey, "IFLOW_MODEL_NAME="+scripted.Model)
	return c
}

func (c *cast) scriptFor(body []byte) string {
	has := func(text string) bool { return bytes.Contains(body, []byte(text)) }
	for name := range c.scripts {
		if name != "" && (has("do "+name+".") || has("You are a sub-agent") && has(name)) {
			return name
		}
	}
	return ""
}

func (c *cast) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a torn one fits no script
	r.Body = io.NopCloser(bytes.NewReader(body))
	name := c.scriptFor(body)
	if hook := c.hook.Load(); name != "" && hook != nil {
		(*hook)(name)
	}
	c.mu.Lock()
	_, stalls := c.stalled[name]
	if stalls = stalls && bytes.Contains(body, []byte(`"tool_call_id"`)); stalls {
		c.stalled[name] = true
	}
	if c.mu.Unlock(); stalls {
		<-r.Context().Done()
	} else {
		cmp.Or(c.scripts[name], scripted.New()).ServeHTTP(w, r)
	}
}

// before has a function called for each request of a task or a sub-agent.
func (c *cast) before(hook func(name string)) { c.hook.Store(&hook) }

// stall holds some scripts after their first call, and lets all others go.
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
