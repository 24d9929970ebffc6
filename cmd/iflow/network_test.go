//go:build unix

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"iflow/hack/scripted"
)

// fetchAll is a script in which each tool says whether it got what it asked for.
func fetchAll(host string) string {
	return `cd "$(mktemp -d)"; base=http://` + host + `
		try() { if "$@"; then echo "$1 worked"; else echo "$1 failed"; fi; } 2>&1
		export GOPROXY=$base GOSUMDB=off GOTOOLCHAIN=local GOMODCACHE=$PWD/go GOFLAGS=-modcacherw
		try curl -sS --fail-with-body $base/page
		try git clone -q $base/repo.git
		try go mod download example.test/pad@v1.0.0
		try npm install pad --registry $base --cache npm --prefix . --fetch-retries 0 --no-audit --no-fund --no-update-notifier
		try test -f repo/README.md -a -f go/example.test/pad@v1.0.0/go.mod -a -f node_modules/pad/package.json
	`
}

func TestNetworkRealTools(t *testing.T) {
	each(t, sized([]target{local, docker.asUser(), {"runsc", true}}, everyKind), func(_ *testing.T, w *world) {
		tools, d := w.lend("curl", "git", "go", "node", "npm"), w.depot()

		// The proxy is how a made-up name comes to lead to the loopback. The
		// address itself is reached as a forwarded port.
		script := tools + fetchAll("depot.test") + fetchAll(d.address)

		refused := w.inside(script+"curl -sS $base", "--proxy", d.address).never("worked").
			says(`^hint: run iflow with --allow-host depot.test$`).says(`^  refused: depot.test:80 \(\d+\)$`).says("--forward-port")
		refused.prints(`(?s)` + strings.Join([]string{"", "curl failed", "git failed", "go failed", "npm failed"}, `.*?--allow-host depot.test.*?`))

		w.inside(script, "--proxy", d.address, "--allow-host", "depot.test", "--allow-host", d.address).exits(0).
			prints(`(?s)(test worked.*){2}`).never("failed|refused").says(`^  reached: .*depot.test:80 \(\d+\)`)
	})
}

func TestNetworkFollowsTheHostsMirrorAndAuthority(t *testing.T) {
	each(t, []target{local, docker}, func(_ *testing.T, w *world) {
		tools, d := w.lend("curl", "node", "npm"), w.depot()
		w.write(filepath.Join(w.home, ".npmrc"), "registry=http://me:hunter2@"+d.address+"/\n")
		w.inside(tools+`npm install pad --no-audit --no-update-notifier && env && grep -r . "$HOME/.config"`, "--proxy", d.address, "--allow-host", "@npm").
			exits(0).prints("added 1 package").never("hunter2")

		secure := func() result {
			return w.inside(tools+`curl -sS https://example.com/page && curl -sS -x "$SOCKS_PROXY" https://example.com/page`,
				"--proxy", d.address, "--allow-host", "example.com:443")
		}
		secure().fails().says("certificate")
		w.setenv("NODE_EXTRA_CA_CERTS=" + d.authority)
		secure().exits(0).prints("the page\nthe page")
	})
}

func TestNetworkOpenAccessStopsAtTheHost(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		d := w.depot()
		w.write(filepath.Join(w.home, ".iflow", "settings.json"), `{"tools": {"sandboxNetworkAccess": true}}`)
		script := w.lend("curl") + "curl -sS --fail-with-body --noproxy '' http://" + d.address + "/page"
		w.inside(script).fails().prints("must be named exactly").prints("--allow-host " + d.address)
		w.inside(script, "--allow-host", "127.0.0.1").exits(0).prints("the page")

		log := w.host("cat ../home/.iflow/tmp/*/network.jsonl")
		if !matches(`"allowed":false.*\n.*"allowed":true,"rule":"127.0.0.1","source":"--allow-host"`, log) {
			w.t.Errorf("the log:\n%s", log)
		}
	})
}

func TestNetworkTellsTheModel(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.lend("curl")
		w.model(scripted.Shell("curl -s https://depot.test/"),
			scripted.Say("I was told.").Expecting(`\[sandbox\] .*depot.test:443.*\nhint: .*--allow-host depot.test`))
		w.run("--yolo", "-o", "json", "-p", "fetch").exits(0).prints("I was told").prints(`"remedy": ?"--allow-host depot.test"`)
	})
}

func TestNetworkForwardsRedis(t *testing.T) {
	each(t, sized(everyKind, everyTarget), func(t *testing.T, w *world) {
		port := sparePort(t)
		server := w.launch(w.command(needProgram(t, "redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""))
		defer server.wait()
		defer func() { must(t, server.cmd.Process.Kill()) }()
		w.await("Redis", func() bool { return w.command("redis-cli", "-p", port, "set", "greeting", "hello").Run() == nil })

		script := `redis_cli() { redis-cli "$@"; }; ` + w.lend("redis-cli") + "redis_cli -p " + port + " get greeting"
		w.inside(script).never("hello").says("has a server on port " + port + ".*\nhint: .*--forward-port PORT")
		w.inside(script, "--forward-port", port).exits(0).prints("^hello$")
	})
}

func TestNetworkPublishesAndOffersPorts(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("Seatbelt's loopback is the host's")
	}
	each(t, everyKind, func(t *testing.T, w *world) {
		published, other := sparePort(t), sparePort(t)
		w.setenv("SANDBOX_PORTS=" + published)
		w.write("server.js", `for (const port of process.argv.slice(2))
			require("http").createServer((q, a) => a.end("inside", () => q.url == "/quit" && process.exit())).listen(port, "127.0.0.1")`)
		// Its stderr goes to a file, which can be read while it runs.
		sandbox := w.launch(w.command("sh", "-c", `exec "$0" sandbox run -- sh -c "$1" 2>../stderr`, w.program, w.lend("node")+"node server.js "+published+" "+other))
		get := func(port, path string) string {
			response, err := http.Get("http://127.0.0.1:" + port + path)
			if err != nil {
				return ""
			}
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			return string(body)
		}
		w.await("the published port", func() bool { return get(published, "/") == "inside" })
		w.await("the offer", func() bool { return strings.Contains(w.read("../stderr"), "SANDBOX_PORTS="+other) })
		if get(other, "/") != "" || strings.Contains(w.read("../stderr"), published) {
			t.Errorf("want only the one port published, and only the other offered:\n%s", w.read("../stderr"))
		}
		get(published, "/quit")
		sandbox.wait().exits(0)
	})
}

func TestNetworkOnTheHostsLoopbackNeedsAPassword(t *testing.T) {
	each(t, []target{docker}, func(_ *testing.T, w *world) {
		d := w.depot()
		w.setenv("SANDBOX_FLAGS=--network=host")
		w.inside(w.lend("curl")+`curl -sS http://depot.test/page; curl -sS -x "${http_proxy#*@}" http://depot.test/page`,
			"--proxy", d.address, "--allow-host", "depot.test").prints(`\Athe page\n.*needs the password`)
	})
}

func TestNetworkSettingsAreCheckedAndExplained(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.inside("touch ran", "--allow-host", "https://a.test").exits(52).says(`--allow-host: "https://a.test"`)
		w.inside("touch ran", "--forward-port", "99999").exits(52).says(`--forward-port: "99999"`)
		w.setenv("SANDBOX_PORTS=3000,x")
		if w.inside("touch ran").exits(52).says(`SANDBOX_PORTS: "x"`); w.exists("ran") {
			w.t.Error("the command ran")
		}
		w.setenv("SANDBOX_PORTS=3000")
		w.run("--allow-host", "@npm", "--forward-port", "5432", "sandbox", "explain").exits(0).
			prints(`registry.npmjs.org \(public addresses\) +--allow-host @npm`).
			prints(`localhost:5432 \(forwarded\) +--forward-port`).prints(`localhost:3000 +SANDBOX_PORTS`)
	})
}

// BenchmarkDownload has the agent start a download in the background and go on
// talking to the model. It reports the rate as the server sees it, and the turns
// of the model that were taken meanwhile.
func BenchmarkDownload(b *testing.B) {
	for _, g := range []target{local, docker, podman, {"runsc", true}, {"lxc", false}} {
		for _, way := range []struct{ name, flags string }{{"connect", "--proxytunnel"}, {"http", ""}, {"socks", `-x "$SOCKS_PROXY"`}} {
			b.Run(g.provider+"/"+way.name, func(b *testing.B) {
				var m meter
				for b.Loop() {
					m.download(newWorld(b, g), way.flags)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(float64(b.N)*downloadSize/1e6/m.elapsed.Seconds(), "MB/s")
				b.ReportMetric(float64(m.turns.Load())/float64(b.N), "turns")
			})
		}
	}
}

const downloadSize = 2 << 30

type meter struct {
	elapsed time.Duration
	turns   atomic.Int32
}

func (m *meter) download(w *world, curlFlags string) {
	started, finished := make(chan struct{}), make(chan struct{})
	files := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		close(started)
		defer close(finished)
		defer func(begun time.Time) { m.elapsed += time.Since(begun) }(time.Now())
		out.Header().Set("Content-Length", fmt.Sprint(downloadSize))
		block := make([]byte, 1<<20)
		for range downloadSize / len(block) {
			_, _ = out.Write(block) // curl counts what arrives
		}
	}))
	defer files.Close()

	w.write("fetch.sh", w.lend("curl")+"curl -sS -o /dev/null -w '%{size_download}' "+curlFlags+" "+files.URL+" >size")
	steps := []scripted.Step{scripted.Tool("run_shell_command", `{"command": "sh fetch.sh", "is_background": true}`)}
	for i := range 20 {
		step := scripted.Shell(fmt.Sprint("echo ", i))
		step.Text = strings.Repeat("Still here.\n", 50)
		steps = append(steps, step)
	}
	model := scripted.New(append(steps, scripted.Shell("until test -s size; do sleep 0.2; done; cat size"), scripted.Say("Done.").Expecting(fmt.Sprint(downloadSize)))...)
	counted := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if len(model.Requests()) > 0 {
			select {
			case <-started:
			case <-r.Context().Done():
			}
			select {
			case <-finished:
			default:
				m.turns.Add(1)
			}
		}
		model.ServeHTTP(out, r)
	}))
	defer counted.Close()
	w.setenv("IFLOW_BASE_URL="+counted.URL+"/v1", "IFLOW_API_KEY="+testKey, "IFLOW_MODEL_NAME="+scripted.Model)
	w.run("--yolo", "--allow-host", "127.0.0.1", "-p", "download").exits(0).prints("Done")
	<-finished
}
