//go:build linux

package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"iflow/hack/scripted"
)

// load is what some processes take of the machine. Memory is proportional, in bytes.
type load struct{ processes, memory, descriptors, inotify int }

// batch runs a file of tasks, each of which makes one call. The model holds each wave of them
// after that call until all of the wave are there, and the machine is looked at then.
func (b *bench) batch() (err error) {
	tasks, parallel, project := b.tasks, b.parallel, b.taskProject
	if project == "" {
		if project, err = b.project("sources", `for dir in $(seq 10); do mkdir $dir; for file in $(seq 20); do seq $dir$file 3000 > $dir/$file; done; done`); err != nil {
			return err
		}
	}
	var lines strings.Builder
	for i := range tasks {
		fmt.Fprintf(&lines, `{"name": "task-%d", "prompt": "count"}`+"\n", i)
	}
	home := filepath.Join(b.scratch, "batch")
	cmd := command(project, home, b.native.program, "task", "start", "--yolo", "--from=-", "--parallel", strconv.Itoa(parallel), "--check", "test -s calls.txt")
	cmd.Stdin = strings.NewReader(lines.String())

	var host, guests load
	gate := &waves{size: parallel, left: tasks, next: scripted.New(scripted.Shell("echo 1 >> calls.txt"), scripted.Say(answer)), full: func() {
		if now := loadOf(cmd.Process.Pid); now.memory > host.memory {
			host, guests = now, loadBelow(cmd.Process.Pid)
		}
	}}
	server := httptest.NewServer(gate)
	defer server.Close()
	for _, entry := range b.native.env {
		cmd.Env = append(cmd.Env, strings.ReplaceAll(entry, "$MODEL", server.URL))
	}
	o, err := measure(cmd)
	if err == nil && strings.Count(o.output, " passed ") != tasks {
		err = errors.New("not every task has passed:\n" + o.output)
	}
	if err != nil {
		return err
	}
	stored, err := kilobytes(home)
	copied, otherErr := kilobytes(project)
	if err = errors.Join(err, otherErr); err != nil {
		return err
	}
	each := func(n int) float64 { return float64(n) / float64(min(parallel, tasks)) }
	fmt.Printf("%d tasks, %d at a time, in a project of %.0f kB: %s\n\n", tasks, parallel, copied, o.time.Round(100*time.Millisecond))
	fmt.Println("| For each task | The host's process | Its guests |\n|---|---|---|")
	fmt.Printf("| Proportional memory | %.1f MB | %.1f MB |\n", each(host.memory)/1e6, each(guests.memory)/1e6)
	fmt.Printf("| Processes | %.2f | %.1f |\n", each(host.processes), each(guests.processes))
	fmt.Printf("| Descriptors | %.1f | %.1f |\n", each(host.descriptors), each(guests.descriptors))
	fmt.Printf("| inotify instances | %.1f | %.1f |\n", each(host.inotify), each(guests.inotify))
	fmt.Printf("| Disk | %.0f kB | |\n", stored/float64(tasks))
	fmt.Printf("| Processor time, guests included | %s | |\n", ((cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()) / time.Duration(tasks)).Round(time.Millisecond))
	fmt.Printf("\nThe most that the host's process held at once: %.0f MB.\n", float64(o.memory)/1e6)
	return nil
}

func kilobytes(dir string) (size float64, err error) {
	used, err := measure(command(dir, dir, "du", "-sk"))
	if err == nil {
		_, err = fmt.Sscan(used.output, &size)
	}
	return size, err
}

// waves lets the requests that follow a call through in groups.
type waves struct {
	size int
	next http.Handler
	// full is called while a group is held.
	full func()

	mu      sync.Mutex
	left    int
	waiting []chan struct{}
}

func (g *waves) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply := httptest.NewRecorder()
	g.next.ServeHTTP(reply, r)
	if !strings.Contains(reply.Body.String(), "tool_calls") && r.Method == http.MethodPost {
		<-g.join()
	}
	w.Header().Set("Content-Type", reply.Header().Get("Content-Type"))
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w) // then the task fails
}

func (g *waves) join() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	own := make(chan struct{})
	if g.left, g.waiting = g.left-1, append(g.waiting, own); len(g.waiting) == g.size || g.left == 0 {
		g.full()
		for _, held := range g.waiting {
			close(held)
		}
		g.waiting = nil
	}
	return own
}

// loadOf passes over what cannot be read, as of a process that has just ended.
func loadOf(pid int) load {
	l, dir := load{processes: 1}, fmt.Sprint("/proc/", pid)
	rollup, _ := os.ReadFile(dir + "/smaps_rollup")
	_, pss, _ := strings.Cut(string(rollup), "\nPss:")
	_, _ = fmt.Sscan(pss, &l.memory)
	l.memory <<= 10
	files, _ := filepath.Glob(dir + "/fd/*")
	for _, file := range files {
		if target, _ := os.Readlink(file); target == "anon_inode:inotify" {
			l.inotify++
		}
	}
	l.descriptors = len(files)
	return l
}

// loadBelow adds up a process's descendants.
func loadBelow(pid int) (sum load) {
	lists, _ := filepath.Glob(fmt.Sprint("/proc/", pid, "/task/*/children"))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for word := range strings.FieldsSeq(string(children)) {
			child, _ := strconv.Atoi(word)
			for _, l := range []load{loadOf(child), loadBelow(child)} {
				sum = load{sum.processes + l.processes, sum.memory + l.memory, sum.descriptors + l.descriptors, sum.inotify + l.inotify}
			}
		}
	}
	return sum
}
