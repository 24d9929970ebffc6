//go:build unix

package tools_test

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"iflow/internal/shared/chat"
)

// reaching returns a call of each tool that takes a path, for a directory that
// has a file named "f" with the word "text" in it.
func reaching(dir string) map[string]args {
	return map[string]args{
		"read_file":         {"file_path": dir + "/f"},
		"write_file":        {"file_path": dir + "/new/file", "content": "x"},
		"replace":           swap(dir+"/f", "text", "text"+rand.Text()),
		"list_directory":    {"dir_path": dir},
		"glob":              {"pattern": "*", "dir_path": dir},
		"grep_search":       {"pattern": "text", "dir_path": dir},
		"read_many_files":   {"include": dir + "/f"},
		"run_shell_command": {"command": "true", "dir_path": dir},
	}
}

func (p project) reaches(dir string) {
	p.Helper()
	for tool, a := range reaching(dir) {
		p.ok(tool, a)
	}
}

func (p project) cannotReach(dir, why string) {
	p.Helper()
	for tool, a := range reaching(dir) {
		p.fails(tool, a, why)
	}
}

func TestSymlinksStayInTheWorkspace(t *testing.T) {
	for _, sandboxed := range []bool{false, true} {
		outside := newProject(t, files{"f": "text"})
		p := openProject(t, chat.Setting{Dir: plant(t, files{"real/f": "text"}), Sandboxed: sandboxed})
		for link, target := range map[string]string{
			"in": "real", "abs": p.path("real"), "loop": "loop",
			"out": outside.dir, "up": "../" + filepath.Base(outside.dir), "file": outside.path("f"), "dangling": outside.path("new"),
		} {
			must(t, os.Symlink(target, p.path(link)))
		}
		p.reaches("in")
		p.reaches("abs")
		p.cannotReach("out", "a symlink leads outside")
		p.cannotReach("up", "a symlink leads outside")
		p.cannotReach("loop", "links")
		p.fails("write_file", args{"file_path": "dangling", "content": "x"}, "a symlink leads outside")
		p.gives("grep_search", args{"pattern": "text", "names_only": true}, "real/f\n")
		p.fails("read_many_files", args{"include": "fi*"}, "a symlink leads outside")
		outside.gives("list_directory", nil, "f (4 bytes)")
	}
}

func TestOutsidePathsNeedASandbox(t *testing.T) {
	dir, outside := t.TempDir(), plant(t, files{"f": "text"})
	p := openProject(t, chat.Setting{Dir: dir})
	p.cannotReach(outside, "outside the workspace")
	p.cannotReach("../"+filepath.Base(outside), "outside the workspace")
	p.fails("glob", args{"pattern": outside + "/*"}, "outside the workspace")
	openProject(t, chat.Setting{Dir: dir, OtherDirs: []string{outside}}).reaches(outside)
	openProject(t, chat.Setting{Dir: dir, Sandboxed: true}).reaches(outside)
}

func TestKernelFileSystemsAreOutOfReach(t *testing.T) {
	outside := plant(t, files{"f": "text"})
	must(t, os.Symlink("/dev", outside+"/link"))
	p := openProject(t, chat.Setting{Dir: t.TempDir(), Sandboxed: true})
	for _, dir := range []string{"/proc/nosuch", "/sys/nosuch", "/dev/null", "/tmp/../dev/null", outside + "/link/null"} {
		p.fails("read_file", args{"file_path": dir}, "do not open /proc")
		p.fails("list_directory", args{"dir_path": dir}, "do not open /proc")
	}
	p.mentions(p.ok("glob", args{"pattern": "dev/nul?", "dir_path": "/"}).Text, "No file matches")
	p.reaches(outside)
}

func TestFIFOsAreNotOpened(t *testing.T) {
	p := newProject(t, files{"f": "text"})
	must(t, syscall.Mkfifo(p.path("fifo"), 0o666))
	p.fails("read_file", args{"file_path": "fifo"}, "not a regular file")
	p.fails("write_file", args{"file_path": "fifo", "content": "x"}, "not a regular file")
	p.fails("grep_search", args{"pattern": "x", "dir_path": "fifo"}, "not a regular file")
	p.fails("list_directory", args{"dir_path": "fifo"}, "not a directory")
	p.gives("grep_search", args{"pattern": "text"}, "f:1:text\n")
	p.mentions(p.ok("read_many_files", args{"include": "*"}).Text, "--- f ---", "fifo: not a regular file")
}

func TestEditKeepsLinkModeAndOwner(t *testing.T) {
	p := newProject(t, files{"real/script": "old"})
	must(t, os.Symlink("real/script", p.path("link")))
	owner := os.Getuid()
	if owner == 0 && os.Chown(p.path("real/script"), 1234, 1234) == nil {
		owner = 1234
	}
	must(t, os.Chmod(p.path("real/script"), 0o751))
	p.ok("replace", swap("link", "old", "new"))
	p.holds("real/script", "new")
	if target, err := os.Readlink(p.path("link")); target != "real/script" {
		t.Errorf("the link is now %q, %v", target, err)
	}
	info, err := os.Stat(p.path("link"))
	must(t, err)
	if uid := int(info.Sys().(*syscall.Stat_t).Uid); info.Mode() != fs.FileMode(0o751) || uid != owner {
		t.Errorf("mode %v, owner %d", info.Mode(), uid)
	}
}

func TestEditRespectsReadOnlyFiles(t *testing.T) {
	p := newProject(t, files{"f": "old"})
	must(t, os.Chmod(p.path("f"), 0o444))
	p.fails("replace", swap("f", "old", "new"), "permission denied", "chmod")
	p.holds("f", "old")
	must(t, os.Chmod(p.path("f"), 0o644))
	p.ok("replace", swap("f", "old", "new"))
}

func TestReaderNeverSeesHalfAnEdit(t *testing.T) {
	versions := []string{strings.Repeat("a", 1<<16), strings.Repeat("b", 1<<16)}
	p := newProject(t, files{"f": versions[0]})
	written := make(chan struct{})
	go func() {
		defer close(written)
		for i := range 50 {
			if result := p.callWith(t.Context(), "write_file", args{"file_path": "f", "content": versions[i%2]}); result.Failure != "" {
				t.Error(result.Text)
			}
		}
	}()
	for {
		select {
		case <-written:
			return
		default:
			if data, _ := os.ReadFile(p.path("f")); string(data) != versions[0] && string(data) != versions[1] {
				t.Errorf("read %d bytes", len(data))
			}
		}
	}
}

func TestSearchNamesWhatItCannotRead(t *testing.T) {
	if os.Getuid() == 0 {
		t.Skip("root can read everything")
	}
	p := newProject(t, files{"open": "x", "shut": "x"})
	must(t, os.Chmod(p.path("shut"), 0))
	must(t, os.Mkdir(p.path("dir"), 0))
	p.gives("grep_search", args{"pattern": "x"}, "open:1:x\nPassed over:\ndir: permission denied\nshut: permission denied")
}

func TestPatchKeepsModesAndSymlinks(t *testing.T) {
	p := newProject(t, files{"script": "a\n", "target": "a\n", "locked": "a\n"})
	must(t, os.Chmod(p.path("script"), 0o750))
	must(t, os.Chmod(p.path("locked"), 0o444))
	must(t, os.Symlink("target", p.path("link")))
	p.fails("apply_patch", patchOf("*** Delete File: link"), "symlink")
	p.fails("apply_patch", patchOf("*** Update File: link", "*** Move to: other"), "symlink")
	p.fails("apply_patch", patchOf("*** Delete File: locked"), "read-only")
	p.ok("apply_patch", patchOf("*** Update File: script", "*** Move to: moved", "*** Update File: link", "-a", "+b", "*** Update File: target", "+c"))
	p.holdsOnly(files{"moved": "a\n", "link": "b\nc\n", "target": "b\nc\n", "locked": "a\n"})
	if info, err := os.Stat(p.path("moved")); err != nil || info.Mode() != 0o750 {
		t.Errorf("the moved file: %v, %v", info, err)
	}
}
