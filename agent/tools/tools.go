// Package tools is what the model can do: read, search and edit files, and run
// commands.
//
// A call takes two steps, so that the host can judge it in between:
// [Set.Prepare] understands it and [Job.Run] carries it out. Each tool is a
// struct of its parameters, in a file named after it, beside the Markdown that
// describes it to the model.
//
// Other modules can use [Spellings] and [Target]. The rest is for iflow alone, since
// it takes internal types.
package tools

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"syscall"

	"iflow/agent/tools/internal/shell"
	"iflow/agent/tools/internal/web"
	"iflow/agent/tools/internal/workspace"
	"iflow/internal/shared/chat"
)

// maxResultBytes bounds the text of every result. Each tool stops earlier and
// says how to see the rest.
const maxResultBytes = 256 << 10

// Set is the built-in tools and the processes that they have left running.
// Its methods may be called concurrently.
type Set struct {
	tools      []tool
	tuning     chat.Tuning
	model      chat.ModelTraits
	workspace  *workspace.Workspace
	shell      *shell.Shell
	background backgroundJobs
	web        *web.Client
	// editing is held from an edit's read to its write.
	editing sync.Mutex
}

// New returns the built-in tools. Commands get env as their environment.
func New(setting chat.Setting, env []string) *Set {
	return &Set{
		tools:     builtins(),
		tuning:    setting.Tuning,
		model:     setting.Model,
		workspace: workspace.New(setting),
		shell:     shell.New(env, setting.ShellInit),
		web:       web.New(env, setting.Sandboxed),
	}
}

// Declarations describes the tools to the model. The order and the bytes never
// vary, so that providers' prompt caches hit.
func (s *Set) Declarations() []chat.Tool {
	var declarations []chat.Tool
	for _, t := range s.tools {
		if t.suits(s.model) {
			declarations = append(declarations, t.declaration())
		}
	}
	return declarations
}

// Prepare understands a call without acting on it. If it cannot, it returns a
// nil Job and the Result to send to the model.
func (s *Set) Prepare(call chat.Call) (*Job, chat.Result) {
	var names []string
	for _, t := range s.tools {
		if !t.answersTo(call.Name) {
			if t.suits(s.model) {
				names = append(names, t.name)
			}
			continue
		}
		req, err := t.parse(call.Args)
		if err != nil {
			return nil, badArgs(call.ID, t.name, err)
		}
		action := chat.Action{CallID: call.ID, Tool: t.name, Effect: t.effect, Subject: req.subject()}
		return &Job{Action: action, set: s, request: req}, chat.Result{}
	}
	return nil, chat.Result{CallID: call.ID, Failure: chat.UnknownTool, Text: fmt.Sprintf(
		"There is no tool named %.80q. The built-in tools are: %s.", call.Name, strings.Join(names, ", "))}
}

func badArgs(callID, tool string, cause error) chat.Result {
	return chat.Result{CallID: callID, Failure: chat.BadArgs, Text: bound(fmt.Sprintf(
		"%s was not run: %v. Correct the arguments and call it again.", tool, cause))}
}

// Close ends every background job and its process group, and whatever
// foreground commands left running. A second call is harmless.
func (s *Set) Close() { s.shell.Close() }

// Job is a call that has been understood and may be run.
type Job struct {
	// Action is what to ask the host's permission for.
	Action chat.Action
	// Show, if set, gets the end of a command's output now and then, during Run.
	Show func(tail string)

	set     *Set
	request request
}

// Run carries out the call. Whatever goes wrong is in the Result, for the model
// to read. Jobs whose effect is [chat.Reads] may run concurrently.
func (j *Job) Run(ctx context.Context) chat.Result {
	var result chat.Result
	err := ctx.Err()
	if command, ok := j.request.(runShellCommand); ok && err == nil {
		result, err = command.runShowing(ctx, j.set, j.Show)
	} else if err == nil {
		result, err = j.request.run(ctx, j.set)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w%s", err, j.set.nearestFiles(ctx, j.Action.Subject))
	}
	return j.conclude(result, err)
}

func (j *Job) conclude(result chat.Result, err error) chat.Result {
	if err != nil {
		result.Failure = classify(err)
		result.Text = joinLines(result.Text, "Error: "+err.Error())
	}
	result.CallID, result.Text = j.Action.CallID, bound(result.Text)
	return result
}

func classify(err error) chat.Failure {
	switch {
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return chat.Cancelled
	case errors.Is(err, syscall.ENOSPC):
		return chat.DiskFull
	}
	return chat.Failed
}

// bound makes any text fit to send.
func bound(s string) string {
	if len(s) > maxResultBytes {
		s = s[:maxResultBytes] + "\n[The rest is cut off.]"
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

// joinLines starts b on a line of its own after a.
func joinLines(a, b string) string {
	if a == "" || b == "" || strings.HasSuffix(a, "\n") {
		return a + b
	}
	return a + "\n" + b
}

// count writes a number with its noun: "1 file", "2 files".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
