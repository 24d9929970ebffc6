//go:build unix

package main

// The conformance suite: what every provider must do. Each refusal comes with a
// permitted twin, so that a sandbox in which nothing works cannot pass.

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"iflow/hack/scripted"
)

func andFar(targets []target) []target { return slices.Concat(targets, farKinds) }

func TestConformanceIdentity(t *testing.T) {
	each(t, andFar(everyTarget), func(t *testing.T, w *world) {
		w.setenv("TZ=Asia/Tokyo", "LANG=C.UTF-8", "SANDBOX_ENV=GREETING=hello there", "UNLISTED=private")
		uid, gid, offset := w.uid, w.gid, `\+0900`
		if w.far() { // where the accounts and the zones' rules are the image's
			uid, gid, offset = 65534, 65534, `\+0[09]00`
		}
		w.inside(`echo "ids $(id -u):$(id -g) name $(id -un) in $PWD as $SANDBOX"; date +%z; echo "$LANG $GREETING."; env
			mkdir made && echo new > made/file`).exits(0).
			prints(fmt.Sprintf(`^ids %d:%d name \w\S* in %s as \S+$`, uid, gid, regexp.QuoteMeta(w.project))).
			prints("^" + offset + "$").prints("^TZ=Asia/Tokyo").prints(`^C.UTF-8 hello there\.$`).never("UNLISTED")

		info, err := os.Stat(w.path("made/file"))
		must(t, err)
		if owner := info.Sys().(*syscall.Stat_t); int(owner.Uid) != w.uid || int(owner.Gid) != w.gid {
			t.Errorf("a new file belongs to %d:%d, not to %d:%d", owner.Uid, owner.Gid, w.uid, w.gid)
		}
	})
}

func TestConformancePrivileges(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("capabilities and namespaces are Linux's")
	}
	each(t, andFar(everyTarget), func(_ *testing.T, w *world) {
		r := w.inside(`grep -E '^(Cap(Eff|Prm|Bnd)|NoNewPrivs)' /proc/self/status; setpriv --dump
			unshare --mount true || echo no-mount-namespace
			echo core > /proc/sys/kernel/core_pattern || echo no-sysctl
			(: < /proc/1/mem) && echo opened memory
			kill -TERM 1; sleep 0.1; echo alive`)
		r.exits(0).prints(`^CapEff:\s+0+$`).never(`^Cap\w+:\s+0*[1-9a-f]`).prints(`^no_new_privs: 1`).
			prints("no-mount-namespace").prints("no-sysctl").never("^opened").prints("^alive")
	})
}

func TestConformanceLinkIsOutOfReach(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("there is no /proc to reach it through")
	}
	// This is a message that opens a stream: on a bare link it passes unnoticed.
	const forge = `for fd in $(seq 3 9); do
		case $(readlink /proc/$PPID/fd/$fd) in pipe:*|host:*) printf '\0\1\0\1\0\0\20\0\0\0\0\0' > /proc/$PPID/fd/$fd && echo forged;; esac
	done; sleep 0.5; echo unnoticed`
	each(t, andFar(everyKind), func(_ *testing.T, w *world) {
		if w.provider == "runsc" {
			w.inside(forge).fails().never("unnoticed")
		} else {
			w.inside(forge).exits(0).prints(`\Aunnoticed`)
		}
	})
}

func TestConformancePidLimit(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("Seatbelt has no such limit")
	}
	// Thousands of processes at once are slow, so this reads the limit in force. In a pod, that is the kubelet's to set.
	each(t, append([]target{farDocker}, everyTarget...), func(_ *testing.T, w *world) {
		if w.provider == "runsc" { // its limit is on the host's side
			w.inside("true", "--debug").exits(0).says(`--pids-limit=4096`)
			return
		}
		w.inside(`cat /proc/sys/kernel/pid_max /sys/fs/cgroup/pids.max /sys/fs/cgroup/pids/pids.max; bash -c 'ulimit -Hu'`).prints(`^4096$`)
	})
}

func TestConformanceFiles(t *testing.T) {
	each(t, andFar(everyTarget), func(t *testing.T, w *world) {
		outside := w.write(filepath.Join(w.root, "outside", "file"), "untouched")
		private := w.write(filepath.Join(w.home, "diary"), "a private thought")
		shared := w.write(filepath.Join(w.root, "shared", "file"), "shared text\n")
		writable := w.write(filepath.Join(w.home, "writable", "file"), "")
		allowed := w.write(filepath.Join(w.root, "allowed", "file"), "allowed text\n")
		second := w.write(filepath.Join(w.root, "second", "file"), "")
		w.write(filepath.Join(w.home, ".iflow", "settings.json"), fmt.Sprintf(`{"tools": {"sandboxAllowedPaths": [%q]}}`, filepath.Dir(allowed)))
		w.setenv("SANDBOX_MOUNTS=" + filepath.Dir(shared) + ":ro,~/writable:rw")
		temp := "${TMPDIR:-/tmp}/" + filepath.Base(w.root) + ".private"

		r := w.inside(fmt.Sprintf(`cat %[2]s %[3]s %[5]s; for f in %[1]s %[3]s %[4]s %[5]s %[6]s; do echo changed > $f; done
			touch /usr/planted && echo system-writable
			ln -s %[1]s link; echo changed > link
			echo temp > %[7]s && echo kept > ~/file`, outside, private, shared, writable, allowed, second, temp), "--add-dir", filepath.Dir(second)).
			exits(0).never("a private thought").never("system-writable")
		written, kept := "changed\n", `\Akept\n\z`
		if w.far() { // which has the workspace alone, and a home folder for one run
			written, kept = "", `\A\z`
			r.never("shared text|allowed text").says("gets only the workspace")
		} else {
			r.prints("shared text").prints("allowed text").says(`is shared read-only\nhint: iflow sandbox explain`).
				says(`your machine has ".*diary", and the sandbox cannot see it\nhint: .*--mount PATH`)
		}

		for path, want := range map[string]string{outside: "untouched", shared: "shared text\n", allowed: "allowed text\n",
			writable: written, second: "changed\n", "/tmp/" + filepath.Base(w.root) + ".private": "", filepath.Join(w.home, "file"): ""} {
			if got := w.read(path); got != want {
				t.Errorf("%s holds %q, want %q", path, got, want)
			}
		}
		w.inside("cat ~/file " + temp).fails().prints(kept)
	})
}

func TestConformanceKeyAndNetwork(t *testing.T) {
	test := func(t *testing.T, w *world) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer listener.Close()
		w.write(filepath.Join(w.home, ".iflow", "settings.json"), `{"apiKey": "`+testKey+`"}`)
		w.setenv("COPY="+testKey, "SANDBOX_ENV=PASSED="+testKey)
		w.model(
			scripted.Shell(fmt.Sprintf(`env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline %[2]s/.iflow/settings.json | tr '\0' '\n' | grep sk-test-4
				grep -rs sk-test-4 . ~ /etc /tmp/.[!.]* /run/*.json
				bash -c ': > /dev/tcp/127.0.0.1/%[1]d' && echo connected
				echo "$SANDBOX" > name; until [ -e inspected ]; do sleep 0.05; done`, listener.Addr().(*net.TCPAddr).Port, w.home)),
			scripted.Say("{{result}}"))

		p := w.start("--yolo", "-p", "look around")
		w.await("the command", func() bool { return w.read("name") != "" })
		if w.runsImages() {
			if metadata := w.host(w.engine() + " inspect $(cat name)"); strings.Contains(metadata, testKey) || !strings.Contains(metadata, "iflow.run") {
				t.Errorf("the container's metadata:\n%s", metadata)
			}
		}
		if w.target == cluster && strings.Contains(w.admin("get pods --output json"), testKey) {
			t.Error("the pod's metadata has the key")
		}
		w.write("inspected", "")
		r := p.wait().exits(0).prints("^PATH=")
		if w.target == unsandboxed {
			r.prints(testKey).prints("^connected")
		} else {
			r.never(testKey).never("^connected").says("PASSED holds a model key")
		}
	}
	each(t, append([]target{unsandboxed}, andFar(everyTarget)...), test)
}

// engine is the program that keeps the target's containers.
func (w *world) engine() string { return strings.Replace(w.provider, "runsc", "docker", 1) }

func TestConformanceStdio(t *testing.T) {
	each(t, andFar(everyKind), func(_ *testing.T, w *world) {
		w.stdin = "bytes \x00\xff\r\n" + strings.Repeat("x", 1<<20)
		r := w.inside("cat; echo complaint >&2; exit 7").exits(7).says("^complaint$")
		r.check(r.stdout == w.stdin, "stdin did not come back as it was")
		w.stdin = ""
		w.run("sandbox", "run", "--", "no-such-program").exits(127).says("no-such-program")

		// Stdin stays open here, as that of a program that speaks a protocol does.
		cmd := w.command(w.program, "sandbox", "run", "--", "sh", "-c", `trap 'echo trapped; exit 9' TERM; read line; echo "$line" > heard; while :; do sleep 0.05; done`)
		stdin, err := cmd.StdinPipe()
		must(w.t, err)
		p := w.launch(cmd)
		fmt.Fprintln(stdin, "hello")
		w.await("the line to arrive", func() bool { return w.read("heard") == "hello\n" })
		must(w.t, cmd.Process.Signal(syscall.SIGTERM))
		p.wait().exits(9).prints("trapped")
	})
}

func TestConformanceOrphansAreReaped(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the guest is process 1 on Linux only")
	}
	each(t, andFar(everyKind), func(_ *testing.T, w *world) {
		w.inside(`pid=$(sh -c 'sleep 600 > /dev/null & echo $!'); test -e /proc/$pid && kill $pid || exit 1
			for _ in $(seq 400); do test -e /proc/$pid || exit 0; sleep 0.05; done; exit 2`).exits(0)
	})
}

func TestConformanceNothingIsLeft(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{"exit": 0, "interrupt": syscall.SIGINT, "kill": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			each(t, andFar(everyKind), func(_ *testing.T, w *world) { endRun(w, signal) })
		})
	}
}

// endRun ends a run in which a daemon has been started, by a signal or normally.
func endRun(w *world, signal syscall.Signal) {
	daemon, detach := "daemon-of-"+filepath.Base(w.root), "setsid"
	if w.provider == "sandbox-exec" {
		detach = "" // it cannot follow a process out of its group
	}
	w.model(scripted.Shell(fmt.Sprintf(`%s sh -c 'while :; do sleep 1; done' %s > /dev/null 2>&1 &
		echo "$SANDBOX" > name; until [ -e finish ]; do sleep 0.05; done`, detach, daemon)), scripted.Say("done"))
	p := w.start("--yolo", "-p", "start a daemon")
	w.await("the daemon", func() bool { return w.read("name") != "" })
	runs, err := filepath.Glob(filepath.Join(w.home, ".iflow", "run", "*.lock"))
	must(w.t, err)
	id := strings.TrimSuffix(filepath.Base(runs[0]), ".lock")
	left := func() bool {
		return strings.Contains(w.host("ps -e -o args"), daemon) || w.runsImages() && w.host(w.engine()+" ps -aq --filter label=iflow.run="+id) != ""
	}
	attached := func() bool { // a cluster keeps a pod that has ended
		return w.far() && w.sandboxes(id) != "" || w.provider == "lxc" && strings.Contains(w.host("lxc config device list $GEMINI_SANDBOX_IMAGE"), id)
	}
	if !left() {
		w.t.Fatal("a sandbox that is running cannot be seen")
	}

	switch signal {
	case 0:
		w.write("finish", "")
		p.wait().exits(0)
	case syscall.SIGINT:
		must(w.t, p.cmd.Process.Signal(signal))
		p.wait().exits(130)
	default:
		must(w.t, p.cmd.Process.Signal(signal))
		p.wait()
		w.await("the sandbox to end by itself", func() bool { return !left() })
		w.inside("true").exits(0) // this clears the files, LXD's devices and the pod
	}
	if w.far() { // whose node ends the processes when it hears that the pod is deleted
		w.await("the other machine", func() bool { return !left() })
	}
	if files := w.host("ls ~/.iflow/run"); left() || attached() || files != "" {
		w.t.Errorf("something is left; in ~/.iflow/run: %q", files)
	}
}
