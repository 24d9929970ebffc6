//go:build unix && slow

package main

import (
	"slices"
	"strings"
	"testing"

	"iflow/hack/scripted"
)

// Aider has no tools. It makes the edits that an answer spells out, and commits them.
func TestSlowWrappedAider(t *testing.T) {
	each(t, wrapTargets, func(t *testing.T, w *world) {
		w.needAgent("aider")
		w.vendor().Answer = "README.md\n```\n<<<<<<< SEARCH\nA project.\n=======\nEdited.\n>>>>>>> REPLACE\n```\n"
		first := w.host("git rev-parse HEAD")
		w.run("wrap", "aider", "--", "README.md", "-m", "go").exits(0).says("modified: README.md").says("branch main moved")
		w.run("undo", "--yes").exits(0)
		if left := w.host("git status --porcelain --ignored; git rev-parse HEAD"); left != first {
			t.Errorf("the undo has left %s", left)
		}
	})
}

func TestSlowWrappedAgentsResume(t *testing.T) {
	for name, resume := range map[string]string{
		"claude": "-c -p", "codex": "exec resume --last", "gemini": "-m gemini-2.5-flash -r latest -p", "qwen": "-c -p", "opencode": "run -c", "aider": "--restore-chat-history -m",
	} {
		t.Run(name, func(t *testing.T) {
			each(t, []target{local}, func(t *testing.T, w *world) {
				w.needAgent(name)
				w.vendor()
				w.run(slices.Concat([]string{"wrap", name, "--"}, withoutTerminal[name], []string{"the first prompt"})...).exits(0)
				later := w.vendor()
				w.run(slices.Concat([]string{"wrap", name, "--"}, strings.Fields(resume), []string{"again"})...).exits(0)
				if !slices.ContainsFunc(later.Requests(), func(r scripted.VendorRequest) bool { return strings.Contains(r.Body, "the first prompt") }) {
					t.Error("the conversation is gone")
				}
			})
		})
	}
}

func TestSlowWrappedAgentsUseEachVendor(t *testing.T) {
	for args, path := range map[string]string{
		"opencode -- run -m anthropic/claude-sonnet-4-5": "/v1/messages", "opencode -- run -m google/gemini-2.5-flash": ":streamGenerateContent",
		"aider -- --model gpt-4o -m": "/v1/chat/completions", "aider -- --model gemini/gemini-2.5-flash -m": ":streamGenerateContent",
	} {
		t.Run(args, func(t *testing.T) {
			each(t, []target{local}, func(t *testing.T, w *world) {
				w.needAgent(strings.Fields(args)[0])
				vendor := w.vendor()
				w.run(strings.Fields("wrap " + args + " go")...).exits(0).prints("All is done")
				if got := vendor.Requests()[0].Path; !strings.HasSuffix(got, path) {
					t.Errorf("it has asked for %s", got)
				}
			})
		})
	}
}
