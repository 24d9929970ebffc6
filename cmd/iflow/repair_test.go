//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"iflow/hack/sample"
)

// goCache is shared by the sandboxes of one user, which would otherwise each
// compile the standard library.
var goCache = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(filepath.Dir(binary), "gocache")
	if err := os.Mkdir(dir, 0o777); err != nil {
		return "", err
	}
	return dir, os.Chmod(dir, 0o777)
})

func TestRepairsAGoModule(t *testing.T) {
	each(t, sized([]target{local.asUser(), docker}, []target{local, local.asUser(), docker, docker.asUser()}), func(_ *testing.T, w *world) {
		w.lendGo()
		repairSample(w)
	})
}

// lendGo lets the sandbox compile with the host's Go.
func (w *world) lendGo() {
	cache, err := goCache()
	must(w.t, err)
	own := filepath.Dir(w.write(filepath.Join(cache, w.host("id -u"), "marker"), ""))
	must(w.t, os.Chown(own, w.uid, w.gid))
	shared, env := own+":rw", "GOCACHE="+own
	if w.runsImages() { // the test image has no Go, so it borrows the host's
		root, err := exec.Command("go", "env", "GOROOT").Output()
		must(w.t, err)
		shared, env = shared+","+strings.TrimSpace(string(root))+":/opt/go", env+",PATH=/opt/go/bin:/usr/bin:/bin"
	}
	w.setenv("SANDBOX_MOUNTS="+shared, "SANDBOX_ENV=CGO_ENABLED=0,"+env)
}

func repairSample(w *world) {
	for _, file := range sample.Files().Files {
		w.write(file.Name, string(file.Data))
	}
	w.model(sample.Repair()...)
	w.run("--yolo", "-p", sample.Prompt).exits(0).prints(`\AMedian took .* the tests pass\.\n\z`).
		says(`2 files changed\n  added: test.log\n  modified: stats.go$`)
	for _, name := range []string{"stats.go", "test.log"} {
		info, err := os.Stat(w.path(name))
		must(w.t, err)
		if owner := int(info.Sys().(*syscall.Stat_t).Uid); owner != w.uid {
			w.t.Errorf("%s belongs to %d, not to %d", name, owner, w.uid)
		}
	}
}
