package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strconv"
	"time"

	"iflow/hack/tempproject"
)

// gradingTime stops code that never ends, and leaves room for a cold compiler cache.
const gradingTime = 5 * time.Minute

// evaluation does its tasks one after another in the same folder, so that they
// share the sandbox's compiler caches.
type evaluation struct {
	project *tempproject.Project
	turns   int
	timeout time.Duration
	flags   []string
	log     io.Writer
}

// document is what the evaluation needs of iflow's JSON output.
type document struct {
	Response string
	Stats    struct {
		Models map[string]struct {
			API    struct{ TotalRequests, TotalErrors int }
			Tokens struct{ Prompt, Cached, Candidates, Thoughts int }
		}
		Tools struct{ TotalCalls, TotalFail int }
		Cost  *float64
	}
	Error struct {
		Message string
		Code    int
	}
}

// attempt has the model do a task, and grades what it leaves, however its run ended.
// An error means that the set-up is at fault, not the model.
func (e evaluation) attempt(ctx context.Context, t task) (score, error) {
	fmt.Fprintf(e.log, "\n== %s: %s\n", t.name, t.prompt)
	if err := e.project.Fill(t.files); err != nil {
		return score{}, err
	}
	if out, err := e.inSandbox(ctx, t.trial()).CombinedOutput(); err != nil {
		return score{}, fmt.Errorf("cannot run %s in the sandbox: %w\n%shint: choose a sandbox that has it, or leave its tasks out with -run", t.program(), err, out)
	}
	doc, err := e.ask(ctx, t.prompt)
	if err != nil {
		return score{}, err
	}
	s := tally(doc)
	if s.turns == 0 && doc.Error.Code != exitCancelled {
		return s, fmt.Errorf("the model never answered: %s", doc.Error.Message)
	}
	solved, err := e.grade(ctx, t)
	if solved {
		s.solved = 1
	}
	return s, err
}

func (e evaluation) ask(ctx context.Context, prompt string) (doc document, err error) {
	limited, cancel := context.WithTimeout(ctx, e.timeout)
	defer cancel()
	cmd := e.project.Command(limited, slices.Concat(e.flags, []string{"--yolo", "--max-turns", strconv.Itoa(e.turns), "--output-format", "json", "-p", prompt})...)
	var stderr bytes.Buffer
	cmd.Stderr = io.MultiWriter(&stderr, e.log)
	out, runErr := cmd.Output()
	if err := json.Unmarshal(out, &doc); err != nil {
		return doc, fmt.Errorf("iflow printed no result: %w\n%s", errors.Join(runErr, err), &stderr)
	}
	fmt.Fprintln(e.log, doc.Response)
	return doc, ctx.Err()
}

// grade adds the hidden tests and runs them. The code is the model's, so it too
// runs in the sandbox.
func (e evaluation) grade(ctx context.Context, t task) (bool, error) {
	if err := e.project.Add(t.hidden); err != nil {
		return false, err
	}
	limited, cancel := context.WithTimeout(ctx, gradingTime)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := e.inSandbox(limited, t.check)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	fmt.Fprint(e.log, &stdout, &stderr)
	if cmd.ProcessState == nil || cmd.ProcessState.ExitCode() == exitNoSandbox {
		return false, fmt.Errorf("the tests could not be run: %w\n%s", err, &stderr)
	}
	return err == nil && bytes.HasSuffix(stdout.Bytes(), []byte(passed+"\n")), ctx.Err()
}

func (e evaluation) inSandbox(ctx context.Context, script string) *exec.Cmd {
	return e.project.Command(ctx, "sandbox", "run", "--", "sh", "-c", script)
}
