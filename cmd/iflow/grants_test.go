//go:build linux

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"iflow/hack/scripted"
)

// needy gives a world a hidden file, a folder outside the project and a server on the
// host. It returns the server's port, and a script that needs all three.
func (w *world) needy() (port, script string) {
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) { fmt.Fprintln(out, "the service") }))
	w.t.Cleanup(server.Close)
	port = server.URL[strings.LastIndexByte(server.URL, ':')+1:]
	w.write(".env", "DATABASE_URL=the-address\n")
	w.write(".env.production", "OTHER=another-secret\n")
	w.write("../data/file", "the data\n")
	w.write("check", `. ./.env; echo "${DATABASE_URL:-DATABASE_URL is not set}"; cat ../data/file .env.production 2>&1
		bash -c 'exec 3<>/dev/tcp/127.0.0.1/`+port+` && printf "GET / HTTP/1.0\r\n\r\n" >&3 && tail -1 <&3' 2>&1`)
	return port, "sh check"
}

func (r result) hasAllItNeeds() result {
	r.t.Helper()
	return r.exits(0).prints("the-address").prints("the data").prints("the service").never("another-secret")
}

func TestGrantsByFlagSettingAndMemory(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		port, script := w.needy()
		script = "echo $GIVEN $PASSED; " + script
		w.setenv("PASSED=outside")
		flags := []string{"--reveal", ".env", "--mount", "../data", "--forward-port", port, "--env", "GIVEN=a,b", "--env", "PASSED"}
		w.inside(script).fails().never("the-address|the data|the service|outside$")
		w.inside(script, flags...).hasAllItNeeds().prints("^a,b outside")

		settings := w.write(".iflow/settings.json", `{"tools": {"sandboxRevealedPaths": [".env"], "sandboxMounts": ["../data"], "sandboxForwardedPorts": [`+port+`], "sandboxEnv": ["PASSED"]}}`)
		w.run("trust").prints(`passes: tools.sandboxEnv = \["PASSED"\]`).prints("allows: tools.sandboxRevealedPaths")
		w.inside(script).hasAllItNeeds().prints("^outside")
		w.setenv("GEMINI_CLI_TRUST_WORKSPACE=")
		w.inside(script, "--skip-trust").fails().never("the-address|the data|the service")
		w.host("rm '" + settings + "'")

		w.run("sandbox", "remember").exits(42)
		w.run("sandbox", "remember", "--mount", "absent").exits(44)
		w.run("sandbox", "remember", "--env", "A B=c").exits(44).says("not the name of a variable")
		w.run(append([]string{"sandbox", "remember"}, flags...)...).exits(0).never("a,b")
		w.inside(script).hasAllItNeeds().prints("^a,b outside")
		w.run("sandbox", "explain").prints("^Remembered for this project\n.*mount .*data +iflow sandbox forget .*data").never("a,b|absent")

		w.host("mv ../data ../moved")
		w.run("sandbox", "forget", port, "other").exits(42).prints("forgotten: " + port)
		w.inside(script).fails().prints("the-address").never("the service").says(`remembered for this project: ".*data": .*no such file`)
		w.run("sandbox", "forget").exits(0)
		w.inside(script).never("the-address|remembered")
	})
}

func TestPublishByFlagAndMemory(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		taken, _ := w.needy()
		w.inside("true", "--publish", taken).exits(44).says("--publish: port " + taken + " cannot be published")
		w.run("sandbox", "remember", "--publish", taken).exits(0)
		w.inside("true").exits(0).says("remembered for this project: port " + taken + " cannot be published")
	})
}

func TestFailuresAreCheckedAgainstTheHost(t *testing.T) {
	each(t, []target{local, docker}, func(_ *testing.T, w *world) {
		port, script := w.needy()
		w.write(w.home+"/.ssh/id_rsa", "a key")
		w.script("../bin/only-here", "#!/bin/sh\n")
		w.setenv("PATH=" + w.root + "/bin:/usr/bin:/bin")
		w.model(scripted.Shell(script), scripted.Say("{{result}}"))
		for _, r := range []result{w.inside(script), w.run("--yolo", "-p", "test")} {
			r.says(`DATABASE_URL is set in ".env", which is hidden\nhint: .*--reveal`).says(`your machine has ".*data/file", and the sandbox cannot see it\nhint: .*--mount`).
				says("your machine has a server on port " + port + ".*\nhint: .*--forward-port")
		}
		w.model(scripted.Shell(script), scripted.Say("{{result}}"))
		w.run("--yolo", "-p", "test").prints(`\[sandbox\] your machine has a server`)

		r := w.inside(fmt.Sprintf(`nowhere; cat ../absent %s/.ssh/id_rsa; bash -c ': > /dev/tcp/127.0.0.1/1'; echo OTHER_URL is not set >&2; only-here`, w.home))
		if r.never(`warning: .*(nowhere|absent|port 1\b|OTHER_URL|has ".*id_rsa)`); w.runsImages() {
			r.says(`your machine has "only-here", but the sandbox takes its programs from .*\nhint: install it in`)
		} else {
			r.exits(0)
		}
	})
}

func TestTerminalAsksOnceAndRemembers(t *testing.T) {
	for _, workspace := range []string{"direct", "staged"} {
		t.Run(workspace, func(t *testing.T) {
			each(t, localOnly, func(_ *testing.T, w *world) {
				port, script := w.needy()
				w.model(scripted.Shell(script), scripted.Shell(script).Expecting("can now read"), scripted.Say("It has {{result}}"))
				s := w.converse("--yolo --workspace=" + workspace + " -i test")
				s.isAsked("Show a hidden file?", `\.env`).picks("Always allow")
				s.isAsked("Share a path?", "data/file").picks("Allow for this run")
				s.isAsked("Forward a port?", port).picks("Always allow")
				s.sees(`It has the-address\s+the data\s+the service`).rests()
				w.inside(script).prints("the-address").prints("the service").never("the data|another-secret")

				s.enters("/sandbox env ADDED=later").sees("Provider").rests().enters("!echo $ADDED-on").sees("later-on").rests()
				s.enters("/sandbox remember").sees("Remembered for this project: 4").rests()
				w.inside(script + "; echo $ADDED").hasAllItNeeds().prints("^later")

				// The answer was about one file, and not about whatever takes its name.
				w.inside("mv .env moved && ln -s .env.production .env").exits(0)
				w.inside("cat .env").never("another-secret")

				s.enters("/sandbox forget").sees("Provider").rests().quits()
				w.run("sandbox", "explain").never("Remembered")
			})
		})
	}
}

func TestASandboxCannotRedirectARememberedMount(t *testing.T) {
	each(t, []target{local}, func(_ *testing.T, w *world) {
		w.host("mkdir -p ../cache/sub ../private; echo shared > ../cache/sub/f; echo hunter2 > ../private/f")
		w.run("sandbox", "remember", "--mount", "../cache:/cache:rw", "--mount", "../cache/sub:/sub").exits(0)
		w.inside("cat /sub/f; mv /cache/sub /cache/old; ln -s ../private /cache/sub").exits(0).prints("shared")
		w.inside("cat /sub/f").fails().never("hunter2").says("a symlink leads outside")
		w.run("sandbox", "forget", "../cache/sub:/sub").exits(0)
		w.inside("true").never("symlink")
	})
}
