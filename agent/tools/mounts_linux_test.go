package tools_test

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"iflow/internal/shared/chat"
)

// inMountNamespace reports whether the test may make mounts. If not, it has
// run the test again in a namespace of its own, where it may.
func inMountNamespace(t *testing.T) bool {
	const marker = "IFLOW_TEST_MOUNT_NAMESPACE"
	if os.Getenv(marker) != "" {
		return true
	}
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), marker+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	switch out, err := cmd.CombinedOutput(); {
	case cmd.Process == nil, strings.Contains(string(out), "--- SKIP"):
		t.Skipf("cannot mount in a user namespace: %v\n%s", err, out)
	case err != nil:
		t.Errorf("%v\n%s", err, out)
	}
	return false
}

func TestFileSystemErrors(t *testing.T) {
	if !inMountNamespace(t) {
		return
	}
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=64k"); err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { must(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	p := openProject(t, chat.Setting{Dir: dir})
	write := func(content string) args { return args{"file_path": "f", "content": content} }
	p.ok("write_file", write("old"))

	if result := p.fails("write_file", write(strings.Repeat("x", 1<<17)), "f: no space left on device"); result.Failure != chat.DiskFull {
		t.Errorf("failure is %s", result.Failure)
	}
	p.holds("f", "old")

	must(t, syscall.Mount(p.path("f"), p.path("f"), "", syscall.MS_BIND, ""))
	p.fails("write_file", write("new"), "busy", "a mount of its own")
	p.holds("f", "old")
	must(t, syscall.Unmount(p.path("f"), 0))

	must(t, syscall.Mount("", dir, "", syscall.MS_REMOUNT|syscall.MS_BIND|syscall.MS_RDONLY, ""))
	p.fails("write_file", write("new"), "f: read-only file system")
	p.fails("write_file", args{"file_path": "new/g", "content": "x"}, "new/g: read-only file system")
	p.holds("f", "old")
}
