//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"iflow/hack/scripted"
)

func invoking(agent string, prompts ...string) (step scripted.Step) {
	for _, prompt := range prompts {
		step.Calls = append(step.Calls, scripted.Call{Name: "invoke_agent", Args: fmt.Appendf(nil, `{"agent_name": %q, "prompt": %q}`, agent, prompt)})
	}
	return step
}

func reading(name string) scripted.Step {
	return scripted.Tool("read_file", fmt.Sprintf(`{"file_path": %q}`, name))
}

var echo = scripted.Say("{{result}}")

func toolsOffered(t testing.TB, request string) (names []string) {
	var body struct {
		Tools []struct{ Function struct{ Name string } }
	}
	must(t, json.Unmarshal([]byte(request), &body))
	for _, tool := range body.Tools {
		names = append(names, tool.Function.Name)
	}
	return names
}

func TestASubagentWorksInTheSameSandboxWithItsOwnHistory(t *testing.T) {
	each(t, seated, func(t *testing.T, w *world) {
		w.write(".env", "TOKEN=hush\n")
		c := w.cast(map[string][]scripted.Step{
			"": {scripted.Shell("echo left > /tmp/note"), invoking("general-purpose", "errand-one"), echo},
			"errand-one": {scripted.Shell("cat /tmp/note .env; rm README.md"), scripted.Say("I found: {{result}}"),
				scripted.Say("too far")}})
		w.run("--yolo", "-p", "a private request").exits(0).prints("I found: left").never("hush").says("> general: run_shell_command cat")
		child, parent := lastRequest(c.scripts["errand-one"]), lastRequest(c.scripts[""])
		if strings.Contains(child, "a private request") || strings.Contains(parent, "rm README.md") || slices.Contains(toolsOffered(t, child), "invoke_agent") {
			t.Errorf("want two histories, and no nesting:\n%s\n%s", child, parent)
		}
		w.run("undo", "--yes").exits(0)
		if !w.exists("README.md") {
			t.Error("undo has not taken the sub-agent's work back")
		}
	})
}

func TestTheHostHoldsASubagentToItsTools(t *testing.T) {
	each(t, localOnly, func(t *testing.T, w *world) {
		w.write(".claude/agents/historian.md", "---\nname: historian\ndescription: Reads the log.\ntools: Read, Bash(git log:*), KillShell\n---\nTell the history.\n")
		c := w.cast(map[string][]scripted.Step{
			"": {invoking("historian", "errand-one"), echo},
			"errand-one": {writing("written", "x"), scripted.Shell("touch touched").Expecting("not among what the agent historian may do"),
				scripted.Shell("git log --oneline; touch chained").Expecting("denied"), invoking("general", "deeper").Expecting("denied"),
				scripted.Shell("git log --oneline").Expecting("denied"), echo}})
		w.run("--yolo", "-p", "go", "-o", "stream-json").exits(0).prints(`"tool_name":"write_file","tool_id":"[^"]+/[^"]+".*"agent":"historian"`).prints(`"content":"\w+ first`)
		if w.exists("written") || w.exists("touched") || w.exists("chained") {
			t.Error("it has changed a file")
		}
		want := []string{"read_file", "run_shell_command", "list_background_processes", "read_background_output"}
		if got := toolsOffered(t, lastRequest(c.scripts["errand-one"])); !slices.Equal(got, want) {
			t.Errorf("it is offered %q", got)
		}
	})
}

func TestSubagentsShareThePolicyAndTheBudget(t *testing.T) {
	each(t, localOnly, func(_ *testing.T, w *world) {
		w.cast(map[string][]scripted.Step{"": {invoking("general", "errand-one"), echo}, "errand-one": {writing("made", "x"), echo}})
		w.run("-p", "go").exits(0).prints("denied")
		w.run("--yolo", "-p", "go").exits(0).prints("made: created")

		rule := w.write(filepath.Join(w.root, "rule.toml"), "[[rule]]\ntoolName = 'write_file'\nsubagent = 'general'\ndecision = 'deny'\npriority = 1\n")
		w.run("--yolo", "--policy", rule, "-p", "go").exits(0).prints("forbids it")
		w.write(".iflow/settings.json", `{"excludeTools": ["invoke_agent(general)"]}`)
		w.run("--yolo", "-p", "go").exits(0).prints("forbids it").never("> general")

		w.write(".iflow/settings.json", `{"modelPrice": {"input": 1000, "output": 1000}}`)
		w.run("--yolo", "--max-cost", "0.01", "-p", "go").exits(53).says("cost limit").never("> general")
		w.run("--yolo", "--max-cost", "100", "-p", "go", "-o", "json").exits(0).prints(`"totalRequests": 4`)
	})
}

func TestASubagentThatDoesNotFinishSaysWhatItDid(t *testing.T) {
	each(t, localOnly, func(_ *testing.T, w *world) {
		w.write(".gemini/agents/brief.md", "---\nname: brief\ndescription: Stops soon.\nmax_turns: 1\n---\nWork.\n")
		w.cast(map[string][]scripted.Step{"errand-one": {writing("half", "x"), scripted.Say("never")},
			"": {invoking("nobody", "errand-one"), invoking("brief", "errand-one").Expecting("must be one of: brief, explorer, general"), echo}})
		w.run("--yolo", "-p", "go").exits(0).prints(`(?s)brief was stopped: it had not finished after turn 1.*half: created`)
	})
}

var fourErrands = []string{"errand-a", "errand-b", "errand-c", "errand-d"}

func (w *world) errands(agent string, prompts []string) *cast {
	scripts := map[string][]scripted.Step{"": {invoking(agent, prompts...), scripted.Say("All are back.").Expecting(`(?s)^(A project\.\s*)+$`)}}
	for _, prompt := range prompts {
		scripts[prompt] = []scripted.Step{reading("README.md"), echo}
	}
	return w.cast(scripts)
}

func TestOnlySubagentsThatReadRunSideBySide(t *testing.T) {
	each(t, localOnly, func(t *testing.T, w *world) {
		// No explorer gets a reply until all four have asked.
		var arrived sync.WaitGroup
		var seen sync.Map
		arrived.Add(len(fourErrands))
		w.errands("explorer", fourErrands).before(func(prompt string) {
			if _, again := seen.LoadOrStore(prompt, true); !again {
				arrived.Done()
			}
			arrived.Wait()
		})
		w.run("--yolo", "-p", "go").exits(0).prints("All are back")

		order := make(chan string, 2*len(fourErrands))
		w.errands("general", fourErrands).before(func(prompt string) { order <- prompt })
		w.run("--yolo", "-p", "go").exits(0).prints("All are back")
		for i := range cap(order) {
			if got := <-order; got != fourErrands[i/2] {
				t.Fatalf("request %d is for %s", i, got)
			}
		}
	})
}

// A secret that appears makes the sandbox stale, and every sub-agent goes on in the next one without having read it.
func TestSubagentsOutliveAStaleSandbox(t *testing.T) {
	each(t, localOnly, func(t *testing.T, w *world) {
		w.write(".env", "TOKEN=old\n")
		scripts := map[string][]scripted.Step{"": {invoking("explorer", fourErrands...), scripted.Say("All are back.").Expecting(`(?s)^(Read\.\s*){4}$`)}}
		for _, prompt := range fourErrands {
			scripts[prompt] = []scripted.Step{reading(".env"), reading("README.md"), scripted.Say("Read.").Expecting("A project")}
		}
		c := w.cast(scripts)
		var once sync.Once
		c.before(func(string) { once.Do(func() { w.host("echo TOKEN=hush > new && mv new .env") }) })
		w.run("--yolo", "-p", "go").exits(0).prints("All are back").says("the sandbox was restarted")
		for _, prompt := range fourErrands {
			if strings.Contains(lastRequest(c.scripts[prompt]), "hush") {
				t.Errorf("%s has read the secret", prompt)
			}
		}
	})
}

func TestAHookSendsASubagentsAnswerBack(t *testing.T) {
	each(t, localOnly, func(_ *testing.T, w *world) {
		w.write(".iflow/settings.json", `{"hooks": {"SubagentStop": [{"matcher": "explorer", "hooks": [{"command":
			"grep -q 'stop_hook_active.:true' || echo '{\"decision\": \"block\", \"reason\": \"look again\"}'"}]}]}}`)
		w.cast(map[string][]scripted.Step{"": {invoking("explorer", "errand-one"), echo}, "errand-one": {scripted.Say("Hasty."), scripted.Say("Thorough.")}})
		w.run("--yolo", "-p", "go").exits(0).prints(`^Thorough\.`).says("look again")
	})
}

func TestTerminalShowsSubagentsAndCancelsThem(t *testing.T) {
	each(t, localOnly, func(t *testing.T, w *world) {
		c := w.cast(map[string][]scripted.Step{
			"":         {invoking("explorer", "errand-a", "errand-b"), invoking("general", "errand-c"), scripted.Say("Noted.")},
			"errand-a": {reading("README.md"), echo},
			"errand-b": {scripted.Tool("grep_search", `{"pattern": "project"}`), echo},
			"errand-c": {writing("made", "new\n"), scripted.Shell("echo begun$((1+1)); sleep 600")}})
		proceed := make(chan struct{})
		c.before(func(prompt string) {
			if len(c.scripts[prompt].Requests()) == 1 {
				<-proceed
			}
		})
		s := w.converse("-i look")
		s.sees("Agent explorer: errand-a", "1 call · Read README.md").sees("Agent explorer: errand-b", "1 call · Search project")
		s.shows(t)
		close(proceed)
		s.isAsked("Allow this edit?", "made", "The sub-agent general has made the call").picks("Allow once")
		s.isAsked("Allow this command?").picks("Allow once")
		s.sees("✓ general: Write made", "Agent general: errand-c", "general: Run echo", "│ begun2").shows(t).presses("Escape").sees("Cancelled").rests()
		s.enters("/agents").sees("explorer", "Tools: read_file", "general", "Tools: all").shows(t)
		s.enters("what happened").sees("Noted.").quits()
		if !regexp.MustCompile(`general was stopped.*made: created`).MatchString(lastRequest(c.scripts[""])) {
			t.Errorf("the model is not told what the sub-agent did:\n%s", lastRequest(c.scripts[""]))
		}
	})
}

// BenchmarkSubagents compares four explorers with one, on a model that takes a second for each of their replies.
func BenchmarkSubagents(b *testing.B) {
	w := newWorld(b, local)
	var took [2]time.Duration
	for b.Loop() {
		for i, prompts := range [][]string{fourErrands[:1], fourErrands} {
			w.errands("explorer", prompts).before(func(string) { time.Sleep(time.Second) })
			start := time.Now()
			w.run("--yolo", "-p", "go").exits(0)
			took[i] += time.Since(start)
		}
	}
	b.ReportMetric(float64(took[1])/float64(took[0]), "four/one")
}
