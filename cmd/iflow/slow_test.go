//go:build linux && slow

package main

// These tests install Debian's packages into images and compile iflow from
// nothing, which takes minutes. Run them with: hack/test -tags slow -run Slow

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"iflow/hack/scripted"
)

func TestSlowDefaultImage(t *testing.T) {
	for _, g := range []target{docker.asUser(), podman} {
		t.Run(g.String(), func(t *testing.T) {
			w := newWorld(t, g)
			w.setenv("GEMINI_SANDBOX_IMAGE=", "BUILD_SANDBOX_FLAGS=--network=host --build-arg BASE="+os.Getenv("IFLOW_TEST_IMAGE"))
			defer w.run("sandbox", "prune", "--all")
			repairSample(w)
			w.inside("for tool in git curl rg jq make cc python node npm go; do command -v $tool || exit 1; done").exits(0)

			w.useProjectImage()
			w.write(".gemini/sandbox.Dockerfile", "FROM gemini-cli-sandbox\nRUN apt-get update && apt-get install -y bc\nUSER node\n")
			w.write("package.json", `{"scripts": {"test": "echo 6*7 | bc"}}`)
			w.model(scripted.Shell("npm test"), scripted.Say("{{result}}"))
			w.run("-p", "npm test").exits(0).prints("^42$")
		})
	}
}

func goEnv(t *testing.T, name string) string {
	value, err := exec.Command("go", "env", name).Output()
	must(t, err)
	return strings.TrimSpace(string(value))
}

func TestSlowCompose(t *testing.T) {
	w := newWorld(t, docker.asUser())
	file, err := filepath.Abs("../../docker-compose.yml")
	must(t, err)
	compose := fmt.Sprintf("%s -f %s ", needProgram(t, "docker-compose"), file)

	// The host's Go and its module cache stand in for the registry and the proxy.
	builder := newWorld(t, docker)
	modules := httptest.NewServer(http.FileServer(http.Dir(filepath.Join(goEnv(t, "GOMODCACHE"), "cache", "download"))))
	defer modules.Close()
	builder.setenv("BASE="+os.Getenv("IFLOW_TEST_IMAGE"), "GO_IMAGE=local-go", "GOPROXY="+modules.URL, "BUILD_NETWORK=host")
	builder.host(fmt.Sprintf(`cp -R %s go && printf 'FROM %%s\nCOPY go /go\nENV PATH=/go/bin:$PATH\n' "$BASE" > Dockerfile && docker build -q -t local-go .`, goEnv(t, "GOROOT")))
	defer builder.host("docker rmi local-go iflow-cli iflow-cli-sandbox")
	builder.host(compose + "build")

	// Compose takes no quotes in a path.
	w.host("mv \"$PWD\" ../project")
	w.project = filepath.Join(w.root, "project")
	w.setenv("GEMINI_SANDBOX_IMAGE=", "DOCKER_SOCKET="+strings.TrimPrefix(os.Getenv("DOCKER_HOST"), "unix://"))
	w.model(scripted.Shell("echo $SANDBOX; id -u; touch made; env | grep -c sk-test; ls /var/run/docker.sock"), scripted.Say("{{result}}"))
	w.launch(w.command("sh", "-c", compose+"run --rm iflow --yolo -p look")).wait().exits(0).
		prints(fmt.Sprintf(`^iflow-cli-sandbox-\w+\n%d\n0\nls: .*No such file`, w.uid)).says("added: made")
}
