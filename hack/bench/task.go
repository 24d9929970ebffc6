//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// outcome is what one run of a program took.
type outcome struct {
	began time.Time
	time  time.Duration
	// memory is the most that it, or a process that it waited for, held at once, in bytes.
	memory int64
	output string
	// model is what the scripted model saw.
	model *model
}

// command prepares a program that sees nothing of the user's but the way to the engines.
func command(dir, home, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + home}
	for _, name := range []string{"PATH", "DOCKER_HOST", "CONTAINERS_CONF", "CONTAINERS_REGISTRIES_CONF", "CONTAINERS_STORAGE_CONF"} {
		if value, set := os.LookupEnv(name); set {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	return cmd
}

func measure(cmd *exec.Cmd) (outcome, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return outcome{}, fmt.Errorf("%s: %w\n%s%s", cmd, err, &stdout, &stderr)
	}
	return outcome{began: start, time: time.Since(start), memory: cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10, output: stdout.String()}, nil
}

// home is the agent's own, and lasts for the whole benchmark.
func (b *bench) home(a agent) string {
	return filepath.Join(b.scratch, "homes", filepath.Base(a.program))
}

// converse has an agent make some calls in a project.
func (b *bench) converse(a agent, project string, calls []call) (outcome, error) {
	m := &model{calls: calls, marker: `"name":"` + a.tool + `"`}
	server := httptest.NewServer(m)
	defer server.Close()
	fill := strings.NewReplacer("$MODEL", server.URL).Replace
	settings := filepath.Join(b.home(a), a.file)
	if err := errors.Join(os.MkdirAll(filepath.Dir(settings), 0o700), os.WriteFile(settings, []byte(fill(a.settings)), 0o600)); err != nil {
		return outcome{}, err
	}
	cmd := command(project, b.home(a), a.program, a.args...)
	for _, entry := range a.env {
		cmd.Env = append(cmd.Env, fill(entry))
	}
	o, err := measure(cmd)
	if o.model = m; err == nil && (m.last == nil || !strings.Contains(o.output, answer)) {
		err = fmt.Errorf("%s stopped after %d of %d calls:\n%s", a.name, len(m.arrivals)-1, len(calls), o.output)
	}
	return o, err
}

// count has an agent run n commands, and checks that each has left its line.
func (b *bench) count(a agent, project string, n int) (outcome, error) {
	var calls []call
	var want strings.Builder
	for i := range n {
		fmt.Fprintln(&want, i)
		calls = append(calls, call{fmt.Sprint("call_", i), a.tool, fmt.Sprintf(a.toolArgs, quote(fmt.Sprintf("echo %d >> calls.txt", i)))})
	}
	file := filepath.Join(project, "calls.txt")
	defer os.Remove(file)
	o, err := b.converse(a, project, calls)
	if got, _ := os.ReadFile(file); err == nil && string(got) != want.String() {
		err = fmt.Errorf("%s did not do the work: calls.txt holds %.100q", a.name, got)
	}
	return o, err
}

// project makes a git repository of what a script writes.
func (b *bench) project(name, script string) (string, error) {
	dir := filepath.Join(b.scratch, name)
	if err := os.Mkdir(dir, 0o755); err != nil {
		return "", err
	}
	const commit = "git init -q; git add -A; git -c user.name=Bench -c user.email=bench@example.invalid -c gc.auto=0 commit -qm first; git gc -q; sync"
	_, err := measure(command(dir, b.scratch, "sh", "-ec", script+";"+commit))
	return dir, err
}
