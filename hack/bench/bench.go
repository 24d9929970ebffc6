//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"time"
)

// further is the number of calls over which the cost of one is taken.
const further = 50

type bench struct {
	scratch, peers string
	rounds, long   int
	copies         int
	small, large   string // projects
	native         agent
	staged         bool
	// tasks, if positive, is the size of a batch in taskProject.
	tasks, parallel int
	taskProject     string
}

// trial is one thing to time.
type trial func() (outcome, error)

// race takes turns among some trials, after a round to warm up, and returns each one's outcomes.
func race(rounds int, trials ...trial) ([]outcomes, error) {
	all := make([]outcomes, len(trials))
	for round := range rounds + 1 {
		for i, try := range trials {
			o, err := try()
			if err != nil {
				return nil, err
			}
			if round > 0 {
				all[i] = append(all[i], o)
			}
		}
	}
	return all, nil
}

func (b *bench) counting(a agent, project string, n int) trial {
	return func() (outcome, error) { return b.count(a, project, n) }
}

func (b *bench) running(project, program string, args ...string) trial {
	return func() (outcome, error) { return measure(command(project, b.scratch, program, args...)) }
}

func (b *bench) run() (err error) {
	if b.native = b.iflow("native"); b.tasks > 0 {
		return b.batch()
	}
	rivals, err := b.rivals()
	if err != nil {
		return err
	}
	if b.small, err = b.project("small", "echo A project. > README.md"); err != nil {
		return err
	}
	if b.large, err = b.project("large", `cp -R "$(go env GOROOT)/." .; chmod -R u+w .`); err != nil {
		return err
	}
	if b.staged {
		return b.stages()
	}
	standings, err := b.compare(append([]agent{b.native}, rivals...))
	if err != nil {
		return err
	}
	printStandings(standings)
	fmt.Println("\n| Work | iflow | Beside | Its time | Ratio |\n|---|--:|---|--:|--:|")
	printRatios(standings)
	return errors.Join(b.engines(), b.search("a word", "ErrDeadlineExceeded", "src/os/error.go"),
		b.search("a pattern with no literal text", `[a-z]{30}\d`, "src/"), b.longConversation(), b.growth())
}

// compare puts all the agents through the same tasks.
func (b *bench) compare(agents []agent) ([]standing, error) {
	var versions, short, long, large []trial
	for _, a := range agents {
		versions = append(versions, b.running(b.small, a.program, "--version"))
		short, long = append(short, b.counting(a, b.small, 1)), append(long, b.counting(a, b.small, further))
		large = append(large, b.counting(a, b.large, 1))
	}
	standings := make([]standing, len(agents))
	for _, event := range []struct {
		trials []trial
		rounds int
		note   func(*standing, outcomes)
	}{
		{versions, b.rounds, func(s *standing, o outcomes) { s.version, s.start = strings.TrimSpace(o[0].output), o.time() }},
		{short, b.rounds, func(s *standing, o outcomes) { s.task = o.time() }},
		{long, (b.rounds + 2) / 3, func(s *standing, o outcomes) { s.call, s.memory = o.gap(), o.memory() }},
		{large, b.rounds, func(s *standing, o outcomes) { s.large = o.time() }},
	} {
		results, err := race(event.rounds, event.trials...)
		if err != nil {
			return nil, err
		}
		for i, result := range results {
			standings[i].name = agents[i].name
			event.note(&standings[i], result)
		}
	}
	return standings, nil
}

func (b *bench) engines() error {
	image := os.Getenv("IFLOW_TEST_IMAGE")
	if image == "" {
		return nil
	}
	for _, engine := range []string{"docker", "podman"} {
		results, err := race(2*b.rounds, b.counting(b.iflow(engine), b.small, 1), b.running(b.small, engine, "run", "--rm", "-i", "--network=none", image, "true"))
		if err != nil {
			return err
		}
		printRatio("One-call task, "+engine, results[0].time(), "its bare `run … true`", results[1].time())
	}
	return nil
}

// search times grep_search for a pattern, which must be found in a path that has holder in it.
func (b *bench) search(kind, pattern, holder string) error {
	grep := func() (outcome, error) {
		o, err := b.converse(b.native, b.large, []call{
			{"call_0", b.native.tool, `{"command":"true"}`}, // this waits for the first checkpoint
			{"call_1", "grep_search", fmt.Sprintf(`{"pattern":%q,"total_max_matches":5000}`, pattern)},
		})
		if err == nil && !bytes.Contains(o.model.last, []byte(holder)) {
			err = fmt.Errorf("grep_search did not find %s", holder)
		}
		if err == nil {
			o.time = o.model.gaps()[1]
		}
		return o, err
	}
	results, err := race(b.rounds, grep, b.running(b.large, "rg", "--ignore-case", "--line-number", pattern, "."))
	if err == nil {
		printRatio("`grep_search` for "+kind+" in the large project", results[0].time(), "ripgrep", results[1].time())
	}
	return err
}

// growth shows what a project's size adds to a task, beside git's look at the same files.
func (b *bench) growth() error {
	// Not hard links: a file that has one cannot be watched, so both projects would be read whole for each call.
	huge, err := b.project("huge", fmt.Sprintf(`for i in $(seq %d); do mkdir $i; cp -R ../large/* $i; done`, b.copies))
	if err != nil {
		return err
	}
	results, err := race(b.rounds, b.counting(b.native, b.small, 1), b.counting(b.native, b.large, 1), b.counting(b.native, huge, 1),
		b.running(b.large, "git", "status", "--short"), b.running(huge, "git", "status", "--short"))
	if err != nil {
		return err
	}
	byLarge, byHuge := results[1].time()-results[0].time(), results[2].time()-results[0].time()
	printRatio("What the large project adds to a task", byLarge, "`git status` there", results[3].time())
	printRatio(fmt.Sprintf("What %d copies of it add", b.copies), byHuge, "`git status` there", results[4].time())
	printRatio("The same", byHuge, "what one adds", byLarge)
	return nil
}

// longConversation shows how much of a late call's cost is the size of its request.
func (b *bench) longConversation() error {
	o, err := b.count(b.native, b.small, max(b.long, 2*further))
	if err != nil {
		return err
	}
	gaps, sizes := o.model.gaps(), o.model.sizes
	server := httptest.NewServer(&model{marker: "never"})
	defer server.Close()
	var request struct {
		Messages []struct {
			Role, Content string
			CallID        string `json:"tool_call_id,omitempty"`
			Calls         []struct {
				ID, Type string
				Function struct{ Name, Arguments string }
			} `json:"tool_calls,omitempty"`
		}
	}
	if err := json.Unmarshal(o.model.last, &request); err != nil {
		return err
	}
	post := func(messages int) trial {
		return func() (outcome, error) {
			start := time.Now()
			body, _ := json.Marshal(request.Messages[:messages]) // it is plain data
			reply, err := http.Post(server.URL+"/chat/completions", "application/json", bytes.NewReader(body))
			if err != nil {
				return outcome{}, err
			}
			defer reply.Body.Close()
			_, err = io.Copy(io.Discard, reply.Body)
			return outcome{time: time.Since(start)}, err
		}
	}
	posts, err := race(further, post(further), post(len(request.Messages)-further))
	if err != nil {
		return err
	}
	work := fmt.Sprintf("Call %d, with a request of %d kB and %d MB of memory", len(gaps), slices.Max(sizes)/1e3, o.memory/1e6)
	printRatio(work, median(gaps[len(gaps)-further:]), "an early call, plus encoding and sending the longer request", median(gaps[:further])+posts[1].time()-posts[0].time())
	return nil
}
