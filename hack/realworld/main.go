// Realworld runs the tests of real projects on the host and in the native sandbox, and
// prints a table of the results and times. It fails if any result differs.
//
//	go run ./hack/realworld -work DIR -iflow PATH [-only REGEXP] [-runs N]
//
// It needs Go, Node with npm and pnpm, Python with uv, Cargo, Maven and Chromium. Projects are
// fetched into DIR once, by their own languages' clients. The sandbox is allowed no host.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

func main() {
	work := flag.String("work", filepath.Join(os.TempDir(), "iflow-realworld"), "the folder for the projects, and for iflow's records")
	iflow := flag.String("iflow", "iflow", "the program to try")
	only := flag.String("only", "", "a pattern for the names of the projects")
	runs := flag.Int("runs", 5, "how often each is timed; 0 only prepares")
	flag.Parse()
	log.SetFlags(0)
	if err := run(*work, *iflow, *only, *runs); err != nil {
		log.Fatal(err)
	}
}

func run(work, iflow, only string, runs int) (failures error) {
	names, err := regexp.Compile(only)
	if err == nil {
		work, err = filepath.Abs(work)
	}
	if err := errors.Join(err, os.Setenv("IFLOW_CLI_HOME", filepath.Join(work, "home"))); err != nil {
		return err
	}
	fmt.Println("| Project | Is | Tests passed | Host | Direct | Ratio | Staged | Ratio |\n|---|---|--:|--:|--:|--:|--:|--:|")
	for _, p := range loadProjects(work, names) {
		err := p.prepare()
		if err == nil && runs > 0 {
			err = compare(p, iflow, runs)
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", p.name, err))
		}
	}
	return failures
}

// compare prints a project's row. The places take turns, after a round to warm them, and
// the fastest run of each counts, since other work on the machine can only add time.
func compare(p project, iflow string, runs int) error {
	trust := exec.Command(iflow, "trust", "add")
	trust.Dir = p.top
	if out, err := trust.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	inside := func(workspace string) []string {
		return []string{iflow, "--sandbox=native", "--workspace=" + workspace, "sandbox", "run", "--"}
	}
	places := [][]string{nil, inside("direct"), inside("staged")}
	times := make([][]time.Duration, len(places))
	var want outcome
	for round := range 1 + runs {
		for i, place := range places {
			got := p.test(place...)
			if round+i == 0 {
				want = got
			}
			if got.status != 0 || got.passed != want.passed {
				return fmt.Errorf("under %q, %d of %d tests passed and the status was %d:\n%s", place, got.passed, want.passed, got.status, got.output[max(0, len(got.output)-3000):])
			}
			if round > 0 {
				times[i] = append(times[i], got.took)
			}
		}
	}
	host, direct, staged := slices.Min(times[0]).Seconds(), slices.Min(times[1]).Seconds(), slices.Min(times[2]).Seconds()
	fmt.Printf("| %s | %s | %d | %.2f s | %.2f s | %.2f | %.2f s | %.2f |\n", p.name, p.what, want.passed, host, direct, direct/host, staged, staged/host)
	return nil
}
