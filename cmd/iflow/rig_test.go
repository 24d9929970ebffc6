//go:build unix

package main

// These tests drive the built binary against real engines, with a scripted model.
// This file is the rig: a target is a provider and a user, and a world is a fresh
// home folder and project for one test. hack/engines supplies the engines.

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"iflow/hack/scripted"
)

// testKey is the model key of every world.
const testKey = "sk-test-4f9c1d7e2b8a6053"

// binary is iflow, linked statically and installed outside the checkout.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "iflow-bin-")
	if err == nil {
		binary = filepath.Join(dir, "iflow")
		env := []string{"CGO_ENABLED=0"}
		if os.Getenv("IFLOW_TEST_RACE") != "" { // a race then makes it exit with status 66
			env = []string{"CGO_ENABLED=1", "GOFLAGS=-race"}
		}
		err = errors.Join(os.Chmod(dir, 0o755), build(binary, env...))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(dir)
	m.Run()
}

func build(to string, env ...string) error {
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", to, ".")
	cmd.Env = append(os.Environ(), env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building iflow: %w\n%s", err, out)
	}
	return nil
}

// sized chooses between the size of a test in CI and its full one.
func sized[T any](quick, full T) T {
	if os.Getenv("IFLOW_TEST_FULL") != "" {
		return full
	}
	return quick
}

// skipMissing skips a test for lack of something, which in CI is a failure.
func skipMissing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("IFLOW_TEST_REQUIRE_ALL") != "" {
		t.Fatalf("this needs %s", what)
	}
	t.Skipf("this needs %s", what)
}

func needProgram(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		skipMissing(t, name)
	}
	return path
}

// target is a provider, and whether an ordinary user runs it in place of the
// one who runs the tests.
type target struct {
	provider string
	ordinary bool
}

var (
	// local needs nothing installed.
	local        = target{provider: map[string]string{"linux": "native", "darwin": "sandbox-exec"}[runtime.GOOS]}
	docker       = target{provider: "docker"}
	podman       = target{provider: "podman"}
	unsandboxed  = target{provider: "false"}
	everyTarget  = []target{local, local.asUser(), docker, docker.asUser(), podman, podman.asUser(), {"runsc", true}, {"lxc", false}, {"lxc", true}}
	everyKind    = []target{local, docker.asUser(), podman.asUser(), {"runsc", true}, {"lxc", true}}
	imageEngines = []target{docker, podman}
)

func (g target) asUser() target { return target{g.provider, true} }

func (g target) String() string {
	if g.ordinary {
		return g.provider + "-as-user"
	}
	return g.provider
}

func (g target) runsImages() bool {
	return g.provider == "docker" || g.provider == "podman" || g.provider == "runsc"
}

// each runs a test on some targets, each in a world of its own.
func each(t *testing.T, targets []target, test func(t *testing.T, w *world)) {
	t.Parallel()
	for _, g := range targets {
		t.Run(g.String(), func(t *testing.T) {
			t.Parallel()
			test(t, newWorld(t, g))
		})
	}
}

// world is a home folder and a trusted project that is a git repository.
type world struct {
	t testing.TB
	target
	// root holds home and project, and is outside the sandbox.
	root, home, project string
	uid, gid            int
	env                 []string
	// program is the iflow to run, and stdin is what it reads.
	program, stdin string
}

func newWorld(t testing.TB, g target) *world {
	t.Helper()
	root, err := os.MkdirTemp("", "iflow-")
	must(t, err)
	root, err = filepath.EvalSymlinks(root)
	must(t, err)
	t.Cleanup(func() {
		_ = exec.Command("chmod", "-R", "u+rwX", root).Run() // RemoveAll reports what matters
		must(t, os.RemoveAll(root))
	})
	// The odd name is there to be passed on intact.
	w := &world{t: t, target: g, root: root, home: filepath.Join(root, "home"), project: filepath.Join(root, `my "project", ü`),
		uid: os.Getuid(), gid: os.Getgid(), program: binary}
	w.setenv("PATH="+os.Getenv("PATH"), "HOME="+w.home, "GEMINI_SANDBOX="+g.provider, "GEMINI_CLI_TRUST_WORKSPACE=true",
		"IFLOW_CLI_SYSTEM_SETTINGS_PATH="+filepath.Join(root, "system.json"), "GEMINI_CLI_SYSTEM_SETTINGS_PATH="+filepath.Join(root, "system.json"))
	w.becomeUser()
	w.write(filepath.Join(w.home, ".gitconfig"), "[user]\n\tname = Test\n\temail = test@example.invalid\n[init]\n\tdefaultBranch = main\n")
	w.write("README.md", "A project.\n")
	w.connectEngine()
	w.host("git init -q && git add -A && git commit -qm first")
	return w
}

func (w *world) becomeUser() {
	if !w.ordinary {
		return
	}
	account, err := user.Lookup(os.Getenv("IFLOW_TEST_USER"))
	if err != nil || os.Getuid() != 0 {
		skipMissing(w.t, "root and a second user; see hack/engines")
	}
	w.uid, _ = strconv.Atoi(account.Uid)
	w.gid, _ = strconv.Atoi(account.Gid)
}

const emptyStore = "no-images.conf"

// noEngines returns the variables under which Docker and LXD are absent and Podman has an empty store
// in dir. Commands such as "sandbox prune" would otherwise go to the machine's own engines.
func noEngines(dir string) ([]string, error) {
	storage := filepath.Join(dir, emptyStore)
	return []string{"DOCKER_HOST=unix://" + filepath.Join(dir, "absent.sock"), "CONTAINERS_STORAGE_CONF=" + storage, "LXD_DIR=" + filepath.Join(dir, "absent"), "INCUS_DIR=" + filepath.Join(dir, "absent")},
		os.WriteFile(storage, fmt.Appendf(nil, "[storage]\ndriver = 'vfs'\ngraphroot = '%s/no-images'\nrunroot = '%[1]s/no-containers'\n", dir), 0o644)
}

// engineVariables lead to a provider's engine.
var engineVariables = map[string][]string{
	"docker": {"DOCKER_HOST"},
	"runsc":  {"DOCKER_HOST"},
	"lxc":    {"LXD_DIR", "INCUS_DIR"},
	"podman": {"CONTAINERS_CONF", "CONTAINERS_REGISTRIES_CONF", "CONTAINERS_STORAGE_CONF", "XDG_DATA_HOME", "XDG_RUNTIME_DIR"},
}

// connectEngine gives a world its provider's engine alone, and that only if IFLOW_TEST_IMAGE says that one is meant.
func (w *world) connectEngine() {
	absent, err := noEngines(w.root)
	must(w.t, errors.Join(err, os.Chown(filepath.Join(w.root, emptyStore), w.uid, w.gid)))
	w.setenv(absent...)
	if w.provider == local.provider || w.target == unsandboxed {
		return
	}
	if w.far() {
		w.connectFar()
		return
	}
	image := os.Getenv("IFLOW_TEST_IMAGE")
	if w.provider == "lxc" {
		image = os.Getenv("IFLOW_TEST_LXC")
	}
	if image == "" {
		skipMissing(w.t, w.provider+"; see hack/engines")
	}
	needProgram(w.t, w.provider)
	w.setenv("GEMINI_SANDBOX_IMAGE=" + image)
	for _, name := range engineVariables[w.provider] {
		w.unsetenv(name)
		if value := os.Getenv(name); value != "" {
			w.setenv(name + "=" + value)
		}
	}
	if dir := os.Getenv("IFLOW_TEST_USER_DIR"); w.target == podman.asUser() {
		w.unsetenv("CONTAINERS_STORAGE_CONF")
		w.setenv("XDG_DATA_HOME="+dir+"/data", "XDG_RUNTIME_DIR="+dir+"/run")
	}
}

func (w *world) setenv(entries ...string) { w.env = append(w.env, entries...) }

func (w *world) unsetenv(name string) {
	w.env = slices.DeleteFunc(slices.Clone(w.env), func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
}

// path takes a relative name to be in the project.
func (w *world) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(w.project, name)
}

// write makes a file that belongs to the world's user, and returns its path.
func (w *world) write(name, content string) string {
	w.t.Helper()
	path := w.path(name)
	must(w.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(w.t, os.WriteFile(path, []byte(content), 0o644))
	for owned := path; strings.HasPrefix(owned, w.root); owned = filepath.Dir(owned) {
		must(w.t, os.Lchown(owned, w.uid, w.gid))
	}
	return path
}

// read returns a file's content, or nothing if it does not exist.
func (w *world) read(name string) string {
	w.t.Helper()
	content, err := os.ReadFile(w.path(name))
	if !errors.Is(err, fs.ErrNotExist) {
		must(w.t, err)
	}
	return string(content)
}

func (w *world) exists(name string) bool {
	_, err := os.Lstat(w.path(name))
	return err == nil
}

// model starts a scripted model on the host's loopback, and points iflow at it.
func (w *world) model(steps ...scripted.Step) *scripted.Server {
	model := scripted.New(steps...)
	server := httptest.NewServer(model)
	w.t.Cleanup(server.Close)
	w.setenv("IFLOW_BASE_URL="+server.URL+"/v1", "IFLOW_API_KEY="+testKey, "IFLOW_MODEL_NAME="+scripted.Model)
	return model
}

// command prepares a program to run in the project, as the world's user.
func (w *world) command(program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 8*time.Minute)
	w.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = w.project, w.env, time.Second
	if w.stdin != "" {
		cmd.Stdin = strings.NewReader(w.stdin)
	}
	if w.ordinary {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(w.uid), Gid: uint32(w.gid)}}
	}
	return cmd
}

// process is a program that has been started.
type process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr bytes.Buffer
}

func (w *world) launch(cmd *exec.Cmd) *process {
	w.t.Helper()
	p := &process{t: w.t, cmd: cmd}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	must(w.t, cmd.Start())
	return p
}

// progress is a line that a step prints only when the machine makes it slow, so a result has none.
var progress = regexp.MustCompile(`iflow: \w+ing( .*)?…\n`)

func (p *process) wait() result {
	_ = p.cmd.Wait() // the status tells
	return result{p.t, p.stdout.String(), progress.ReplaceAllString(p.stderr.String(), ""), p.cmd.ProcessState.ExitCode()}
}

// start starts iflow, and run waits for it too.
func (w *world) start(args ...string) *process { return w.launch(w.command(w.program, args...)) }
func (w *world) run(args ...string) result     { return w.start(args...).wait() }

// inside runs a shell script in the sandbox, with flags for iflow.
func (w *world) inside(script string, flags ...string) result {
	return w.run(append(flags, "sandbox", "run", "--", "sh", "-c", script)...)
}

// host runs a shell script on the host, which must succeed, and returns its output.
func (w *world) host(script string) string {
	w.t.Helper()
	return strings.TrimSpace(w.launch(w.command("sh", "-c", script)).wait().exits(0).stdout)
}

// await waits until something has happened.
func (w *world) await(what string, happened func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// result is how a program ended. Its methods assert, with regular expressions in
// which ^ and $ match at each line.
type result struct {
	t              testing.TB
	stdout, stderr string
	status         int
}

func (r result) check(ok bool, format string, args ...any) result {
	r.t.Helper()
	if !ok {
		r.t.Fatalf("%s\nstatus: %d\nstdout:\n%s\nstderr:\n%s", fmt.Sprintf(format, args...), r.status, r.stdout, r.stderr)
	}
	return r
}

func matches(pattern, text string) bool {
	return regexp.MustCompile("(?m)" + pattern).MatchString(text)
}

func (r result) exits(status int) result {
	r.t.Helper()
	return r.check(r.status == status, "want status %d", status)
}

func (r result) fails() result {
	r.t.Helper()
	return r.check(r.status != 0 && r.status != 44, "want a failure in a sandbox that works")
}

func (r result) prints(pattern string) result {
	r.t.Helper()
	return r.check(matches(pattern, r.stdout), "want %q on stdout", pattern)
}

func (r result) says(pattern string) result {
	r.t.Helper()
	return r.check(matches(pattern, r.stderr), "want %q on stderr", pattern)
}

func (r result) never(pattern string) result {
	r.t.Helper()
	return r.check(!matches(pattern, r.stdout+r.stderr), "want no %q in the output", pattern)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
