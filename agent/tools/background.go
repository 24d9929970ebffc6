package tools

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"iflow/agent/tools/internal/shell"
	"iflow/agent/tools/internal/text"
	"iflow/internal/shared/chat"
)

const (
	// backgroundBytes is how much of a background job's output is kept.
	backgroundBytes = 64 << 10
	defaultLogLines = 100
	// maxJobs is how many jobs are remembered before finished ones make way.
	maxJobs = 100
)

type backgroundJob struct {
	command string
	process *shell.Process
	out     *shell.Output
}

// backgroundJobs is the jobs in the order in which they were started.
type backgroundJobs struct {
	mu   sync.Mutex
	jobs []backgroundJob
}

func (b *backgroundJobs) add(job backgroundJob) {
	b.mu.Lock()
	defer b.mu.Unlock()
	finished := slices.IndexFunc(b.jobs, func(j backgroundJob) bool { return !j.process.Running() })
	if len(b.jobs) >= maxJobs && finished >= 0 {
		b.jobs = slices.Delete(b.jobs, finished, finished+1)
	}
	b.jobs = append(b.jobs, job)
}

func (b *backgroundJobs) list() []backgroundJob {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.jobs)
}

type listBackgroundProcesses struct{}

func (listBackgroundProcesses) subject() string { return "" }

func (listBackgroundProcesses) run(_ context.Context, s *Set) (chat.Result, error) {
	var out strings.Builder
	for _, job := range s.background.list() {
		fmt.Fprintf(&out, "%d [%s] %.200s\n", job.process.PID(), job.process.Status(), strings.Join(strings.Fields(job.command), " "))
	}
	return chat.Result{Text: cmp.Or(out.String(), "There are no background processes.")}, nil
}

type readBackgroundOutput struct {
	PID   int `name:"pid" required:"true" doc:"The pid that run_shell_command reported."`
	Lines int `name:"lines" min:"1" doc:"How many of the latest lines to return. Default: 100."`
}

func (r readBackgroundOutput) subject() string { return strconv.Itoa(r.PID) }

func (r readBackgroundOutput) run(_ context.Context, s *Set) (chat.Result, error) {
	for _, job := range slices.Backward(s.background.list()) { // a pid may have been reused
		if job.process.PID() == r.PID {
			status := job.process.Status() // first, so that a final status comes with the whole output
			out := lastLines(job.out.String(), cmp.Or(r.Lines, defaultLogLines))
			return chat.Result{Text: withStatus(out, status)}, nil
		}
	}
	return chat.Result{}, fmt.Errorf("no background process has pid %d; list_background_processes shows those that there are", r.PID)
}

func lastLines(s string, n int) string {
	lines := text.Lines(s)
	if earlier := len(lines) - n; earlier > 0 {
		return fmt.Sprintf("[%s not shown.]\n%s", count(earlier, "earlier line"), strings.Join(lines[earlier:], ""))
	}
	return s
}
