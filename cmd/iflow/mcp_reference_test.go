//go:build unix

package main

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"iflow/hack/scripted"
)

// referenceServer returns the script of one of the protocol's own servers.
func referenceServer(t *testing.T, name string) (installed, script string) {
	t.Helper()
	needProgram(t, "node")
	installed = os.Getenv("IFLOW_TEST_MCP")
	script = filepath.Join(installed, "node_modules", "@modelcontextprotocol", name, "dist", "index.js")
	if _, err := os.Stat(script); err != nil {
		skipMissing(t, name+" under IFLOW_TEST_MCP; see .ci/run")
	}
	return installed, script
}

func TestReferenceServersInTheSandbox(t *testing.T) {
	t.Parallel()
	installed, everything := referenceServer(t, "server-everything")
	_, filesystem := referenceServer(t, "server-filesystem")
	w := newWorld(t, local)
	w.write(".iflow/settings.json", fmt.Sprintf(`{"tools": {"sandboxAllowedPaths": [%q]}, "mcpServers": {
		"everything": {"command": "node", "args": [%q], "timeout": 60000},
		"fs": {"command": "node", "args": [%q, "."], "timeout": 60000}}}`, installed, everything, filesystem))
	model := w.model(
		scripted.Tool("get-sum", `{"a": 2, "b": 3}`),
		scripted.Tool("get-tiny-image", `{}`).Expecting("is 5"),
		scripted.Tool("list_mcp_resources", `{}`).Expecting(`\[Image 1\]`),
		scripted.Tool("read_mcp_resource", `{"uri": "demo://resource/dynamic/text/7"}`).Expecting("demo://resource"),
		scripted.Tool("fs__write_file", `{"path": "note.txt", "content": "hello"}`).Expecting("Resource 7"),
		scripted.Say("finished").Expecting("Successfully wrote"),
	)
	w.run("--yolo", "-p", "/everything:args-prompt 'New Haven' --state=CT").exits(0).prints("finished").says("added: note.txt").never("warning")
	requests := model.Requests()
	for _, want := range []string{"New Haven, CT", "data:image/png;base64,"} {
		if !bytes.Contains(requests[len(requests)-1].Body, []byte(want)) {
			t.Errorf("the model did not get %q", want)
		}
	}
}

// loopbackOnly makes the server, which would listen everywhere on a fixed port,
// take a free one on the loopback and write its number to a file.
const loopbackOnly = `const {Server} = require("net"), listen = Server.prototype.listen;
Server.prototype.listen = function () {
	return listen.call(this, 0, "127.0.0.1", () => require("fs").writeFileSync(process.env.PORT_FILE, "" + this.address().port));
};`

func TestReferenceServerOverHTTP(t *testing.T) {
	t.Parallel()
	_, everything := referenceServer(t, "server-everything")
	for transport, path := range map[string]string{"streamableHttp": "/mcp", "sse": "/sse"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, local)
			portFile := filepath.Join(w.root, "port")
			cmd := w.command("node", "--require", w.write(filepath.Join(w.root, "loopback.cjs"), loopbackOnly), everything, transport)
			cmd.Env = append(cmd.Environ(), "PORT_FILE="+portFile)
			server := w.launch(cmd)
			defer server.wait()
			defer cmd.Process.Kill() //nolint:errcheck // wait tells
			w.await("the server", func() bool { return w.read(portFile) != "" })

			behind := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "127.0.0.1:" + w.read(portFile)})
			front := httptest.NewServer(http.HandlerFunc(func(res http.ResponseWriter, req *http.Request) {
				if req.Header.Get("Authorization") != "Bearer token-7f3a" {
					res.WriteHeader(http.StatusUnauthorized)
					return
				}
				behind.ServeHTTP(res, req)
			}))
			defer front.Close()

			w.servers(fmt.Sprintf(`"stranger": {"url": %q}, "remote": {"url": %[1]q, "timeout": 60000, "headers": {"Authorization": "Bearer $TOKEN"}}`, front.URL+path))
			w.setenv("TOKEN=token-7f3a")
			w.model(
				scripted.Tool("echo", `{"message": "from afar"}`),
				scripted.Shell("cat /proc/[0-9]*/environ 2>&- | grep -c token-7f3a").Expecting("Echo: from afar"),
				scripted.Say("finished").Expecting("^0\n"),
			)
			w.run("--yolo", "-p", "go").exits(0).prints("finished").says(`stranger: it refuses the credentials\nhint: sign in with iflow mcp auth stranger`)
		})
	}
}
