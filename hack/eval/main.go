// Eval has the configured model do twenty small coding tasks through iflow, and
// prints how it fared. Tests that the model never sees decide what is solved.
//
//	go run ./hack/eval [-run PATTERN] [-turns N] [-timeout TIME] [-v] [-- FLAGS]
//
// Flags after -- go to iflow. The sandbox, which the settings or IFLOW_SANDBOX choose,
// needs go, python3, node, rustc and javac. The tasks, their tests and their reference
// solutions were written by a model.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"iflow/hack/tempproject"
)

func main() {
	e := evaluation{log: io.Discard}
	only := regexp.MustCompile("")
	flag.TextVar(only, "run", only, "Do only the tasks whose names match this `pattern`.")
	flag.IntVar(&e.turns, "turns", 20, "The most replies that the model gets for a task.")
	flag.DurationVar(&e.timeout, "timeout", 10*time.Minute, "The most time that the model gets for a task.")
	verbose := flag.Bool("v", false, "Show iflow's report, the model's answer and the tests' output.")
	flag.Parse()
	if e.flags = flag.Args(); *verbose {
		e.log = os.Stderr
	}
	if err := run(e, only); err != nil {
		fmt.Fprintln(os.Stderr, "eval:", err)
		os.Exit(1)
	}
}

func run(e evaluation, only *regexp.Regexp) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	tasks, err := loadTasks()
	if err != nil {
		return err
	}
	if tasks = slices.DeleteFunc(tasks, func(t task) bool { return !only.MatchString(t.name) }); len(tasks) == 0 {
		return fmt.Errorf("no task matches %q\nhint: their names are those of the files in hack/eval/tasks", only)
	}
	// The path is in the prompt. A fixed one keeps runs alike and the server's cache warm.
	root := filepath.Join(os.TempDir(), "iflow-eval")
	if err := os.Mkdir(root, 0o755); err != nil {
		return fmt.Errorf("%w\nhint: wait for the other evaluation, or remove that folder if there is none", err)
	}
	if e.project, err = tempproject.New(root); err != nil {
		return err
	}
	defer e.project.Remove()
	return e.report(ctx, os.Stdout, tasks)
}
