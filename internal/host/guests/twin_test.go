package guests

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestATwinIsFromTheSameCommit(t *testing.T) {
	dir := t.TempDir()
	build := exec.Command("sh", "-c", `echo 'module twin' > go.mod; echo 'package main; func main() {}' > main.go; echo 'iflow*' > .gitignore
		git init -q && git add . && git -c user.name=Test -c user.email=test@example.invalid commit -qm one && go build -buildvcs=true -o "$0" && git rev-parse HEAD`, leanName(runtime.GOARCH))
	build.Dir = dir
	out, err := build.Output()
	if err != nil {
		t.Fatal(err)
	}
	commit := strings.TrimSpace(string(out))
	for own, want := range map[string]bool{commit + "false": true, commit + "true": false, "another": false, "": false} {
		if got := twinOf(filepath.Join(dir, "iflow"), own); (got != "") != want {
			t.Errorf("for %q: got %q", own, got)
		}
	}
}
