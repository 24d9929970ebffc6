//go:build linux && slow

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// TestSlowInstalls makes a release of the last commit, installs it in each way, and
// has an ordinary user do the main job with it.
func TestSlowInstalls(t *testing.T) {
	needProgram(t, "goreleaser")
	checkout, err := filepath.Abs("../..")
	must(t, err)
	dir := filepath.Join(filepath.Dir(binary), "installs")
	must(t, os.Mkdir(dir, 0o755))
	install := exec.Command("sh", "-ec", `
		git clone -q "file://$0" clone; cd clone; git rev-parse --short=12 HEAD >&3
		goreleaser release --snapshot --clean --parallelism 1
		(cd dist && sha256sum --check checksums.txt)
		env -u CGO_ENABLED GOBIN="$PWD/../go" go install -buildvcs=true ./cmd/iflow
		cd ..; mkdir archive deb
		tar -xzf clone/dist/*_linux_$1.tar.gz -C archive --strip-components 1
		dpkg --root "$PWD/deb" --force-script-chrootless --install clone/dist/*_$1.deb
		rm -rf clone`, checkout, runtime.GOARCH)
	head, err := os.Create(filepath.Join(dir, "head"))
	must(t, err)
	defer head.Close()
	install.Dir, install.ExtraFiles = dir, []*os.File{head}
	if out, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, name := range []string{"archive/iflow-guest-linux-arm64", "archive/iflow.1.gz", "archive/completions/iflow.zsh",
		"archive/THIRD-PARTY-NOTICES", "deb/usr/share/doc/iflow/copyright", "deb/usr/share/iflow/apparmor-profile",
		"deb/usr/libexec/iflow/iflow-guest-linux-arm64", "deb/usr/share/man/man1/iflow.1.gz", "deb/usr/share/bash-completion/completions/iflow"} {
		_, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
	}

	for _, program := range []string{"archive/iflow", "deb/usr/bin/iflow", "go/iflow"} {
		for _, g := range []target{local.asUser(), docker.asUser()} {
			t.Run(program+"/"+g.String(), func(t *testing.T) {
				w := newWorld(t, g)
				w.program = filepath.Join(dir, program)
				w.run("--version").exits(0).prints(`^v\S+, commit ` + strings.TrimSpace(w.read(head.Name())) + "$")
				w.lendGo()
				repairSample(w)
			})
		}
	}
}
